"""Gram-OOD (Sastry and Oore, 2020): per-class ranges of Gram statistics, and deviations from them."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import torch
from torch import Tensor

Definition = Literal["row_sums", "triangle"]
_DENOMINATOR_FLOOR = 1e-6
# Samples are taken in chunks of about this many statistics, which stay in the processor's cache.
_CHUNK_ENTRIES = 1 << 16


def gram_statistics(features: Tensor, real: Tensor | None, definition: Definition, orders: int) -> Tensor:
    """Return (batch, entries) in float64 for `features` F of shape (batch, positions, channels).

    For p = 1..orders, Gᵖ = FᵖᵀFᵖ over channels, averaged over the `real` positions. The entries are
    the signed p-th roots of its row sums, or of its upper triangle.
    """
    features = features.double() if real is None else features.double() * real[..., None]
    count = features.shape[1] if real is None else real.sum(1, keepdim=True)
    # Every entry is quadratic in F's scale, so scaling to 1 keeps high powers in range.
    scale = features.abs().amax((1, 2), keepdim=True).clamp(min=torch.finfo(torch.float32).tiny)
    unit, channels = features / scale, features.shape[2]
    power, entries = torch.ones_like(unit), []
    for order in range(1, orders + 1):
        power = power * unit
        if definition == "triangle":
            rows, columns = torch.triu_indices(channels, channels, device=features.device)
            entries.append(_signed_root((power.mT @ power)[:, rows, columns] / count, order))
        elif features.shape[1] == 1:
            # The root of fᵢᵖ·Σfⱼᵖ factorises, which saves a root per channel.
            entries.append((unit if order % 2 else unit.abs())[:, 0] * _signed_root(power.sum(2), order))
        else:
            entries.append(_signed_root((power * power.sum(2, keepdim=True)).sum(1) / count, order))
    return torch.cat(entries, 1).mul_(scale[:, 0].square())


def _signed_root(values: Tensor, order: int) -> Tensor:
    return values.sign() * values.abs() ** (1 / order)


class GramRanges:
    """Each class's minimum and maximum of every statistic, with all steps pooled as one layer.

    `steps` are features (steps, batch, positions, channels). A class that was never predicted in
    training uses the range over all classes.
    """

    def __init__(self, definition: Definition, orders: int) -> None:
        self.definition, self.orders = definition, orders
        self.ranges: dict[int, tuple[Tensor, Tensor]] = {}

    def update(self, steps: Tensor, real: Tensor | None, classes: Tensor) -> None:
        if self._suit_the_kernel(steps):
            self._scan(steps, real, classes, widen=True)
            return
        for label, _, statistics in self._chunks(steps, real, classes):
            low, high = statistics.amin((0, 1)), statistics.amax((0, 1))
            old_low, old_high = self.ranges.get(label, (low, high))
            self.ranges[label] = torch.minimum(low, old_low), torch.maximum(high, old_high)

    def deviations(self, steps: Tensor, real: Tensor | None, classes: Tensor) -> Tensor:
        """Return (steps, batch): the summed relative distances of the entries outside their range."""
        if self._suit_the_kernel(steps):
            return self._scan(steps, real, classes, widen=False)
        result = steps.new_zeros(steps.shape[:2], dtype=torch.float64)
        for label, rows, statistics in self._chunks(steps, real, classes):
            low, high = self.ranges.get(label) or self._pooled()
            below = (low - statistics).clamp_(min=0) @ (1 / (low.abs() + _DENOMINATOR_FLOOR))
            result[:, rows] = below + statistics.sub_(high).clamp_(min=0) @ (1 / (high.abs() + _DENOMINATOR_FLOOR))
        return result

    def _suit_the_kernel(self, steps: Tensor) -> bool:
        return self.definition == "row_sums" and steps.is_cpu and steps.dtype == torch.float32

    def _scan(self, steps: Tensor, real: Tensor | None, classes: Tensor, widen: bool) -> Tensor:
        """Do the work of `update` or of `deviations` without storing the statistics, which takes most of the time."""
        # Importing numba takes half a second, which GPU jobs need not pay.
        from deqlab.analysis.gram_kernel import load_kernel

        n_steps, batch, positions, channels = steps.shape
        if classes.shape != (batch,):
            raise ValueError(f"classify() must give one class for each of the {batch} examples")
        features, labels = np.ascontiguousarray(steps.numpy(force=True)), classes.numpy()
        mask = np.ones((batch, positions)) * (1 if real is None else real.numpy())
        work, result = np.empty((2, positions, channels)), np.empty((n_steps, batch))
        unbounded = torch.full((self.orders * channels,), torch.inf, dtype=torch.float64)
        for label in np.unique(labels).tolist():
            low, high = self.ranges.get(label) or ((unbounded, -unbounded) if widen else self._pooled())
            weights = (1 / (bound.abs() + _DENOMINATOR_FLOOR) for bound in (low, high))
            ranges = torch.stack([low, high, *weights, unbounded])
            rows, stacked = np.flatnonzero(labels == label), ranges.view(5, self.orders, channels).numpy()
            load_kernel()(features, mask, rows, stacked, widen, work, result)
            if widen:
                self.ranges[label] = ranges[0], ranges[1]
        return torch.from_numpy(result)

    def _pooled(self) -> tuple[Tensor, Tensor]:
        lows, highs = zip(*self.ranges.values(), strict=True)
        return torch.stack(lows).amin(0), torch.stack(highs).amax(0)

    def _chunks(self, steps: Tensor, real: Tensor | None, classes: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Yield a class, some of its rows, and their statistics (steps, rows, entries)."""
        n_steps, _, positions, channels = steps.shape
        per_sample = n_steps * channels * max(positions, channels if self.definition == "triangle" else 1)
        budget = _CHUNK_ENTRIES if steps.is_cpu else 256 * _CHUNK_ENTRIES
        for label in classes.unique().tolist():
            for rows in (classes == label).nonzero()[:, 0].split(max(1, budget // per_sample)):
                mask = None if real is None else real[rows].repeat(n_steps, 1)
                statistics = gram_statistics(steps[:, rows].flatten(0, 1), mask, self.definition, self.orders)
                yield label, rows, statistics.view(n_steps, len(rows), -1)
