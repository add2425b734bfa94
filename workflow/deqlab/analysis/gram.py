"""Gram-OOD (Sastry and Oore, 2020): per-class ranges of Gram statistics, and deviations from them."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import torch
from torch import Tensor

Definition = Literal["row_sums", "triangle"]
Reading = Literal["pooled", "per_step"]
READINGS: tuple[Reading, ...] = ("pooled", "per_step")
DENOMINATOR_FLOOR = 1e-6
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
    """Each class's minimum and maximum of every statistic, at each step.

    The `per_step` reading compares a step with its own range, and the `pooled` one with the range over all steps.
    `steps` are features (steps, batch, positions, channels). A class that was never predicted in training uses the
    range over all classes.
    """

    def __init__(self, definition: Definition, orders: int) -> None:
        self.definition, self.orders = definition, orders
        self.ranges: dict[int, tuple[Tensor, Tensor]] = {}

    def update(self, steps: Tensor, real: Tensor | None, classes: Tensor) -> None:
        if self._suit_the_kernel(steps):
            self._scan(steps, real, classes, widen=True)
            return
        for label, _, statistics in self._chunks(steps, real, classes):
            self._widen(label, statistics.amin(1), statistics.amax(1))

    def deviations(self, steps: Tensor, real: Tensor | None, classes: Tensor, reading: Reading = "pooled") -> Tensor:
        """Return (steps, batch): the summed relative distances of the entries outside their range."""
        return self.deviations_by_reading(steps, real, classes)[READINGS.index(reading)]

    def deviations_by_reading(self, steps: Tensor, real: Tensor | None, classes: Tensor) -> Tensor:
        """Return the deviations under each of `READINGS`, as (reading, steps, batch)."""
        if self._suit_the_kernel(steps):
            return self._scan(steps, real, classes, widen=False)
        result = steps.new_zeros(len(READINGS), *steps.shape[:2], dtype=torch.float64)
        repeats = steps.new_tensor(self._repeats(steps), dtype=torch.float64)
        for label, rows, statistics in self._chunks(steps, real, classes):
            for index, (low, high) in enumerate(self._readings(label, len(steps))):
                low, high = low[:, None], high[:, None]
                outside = (low - statistics).clamp_(min=0).div_(low.abs() + DENOMINATOR_FLOOR)
                outside += (statistics - high).clamp_(min=0).div_(high.abs() + DENOMINATOR_FLOOR)
                result[index][:, rows] = outside.unflatten(2, (len(repeats), -1)).sum(3) @ repeats
        return result

    def _repeats(self, steps: Tensor) -> list[int]:
        """Say for how many orders each computed one stands. A vector's triangle is fᵢfⱼ, or at even orders its size."""
        if self.definition == "triangle" and steps.shape[2] == 1:
            return [(self.orders + 1) // 2, self.orders // 2][: self.orders]
        return [1] * self.orders

    def _widen(self, label: int, low: Tensor, high: Tensor) -> None:
        old_low, old_high = self.ranges.get(label, (low, high))
        count = max(len(low), len(old_low))
        self.ranges[label] = (
            torch.minimum(_at_steps(low, count), _at_steps(old_low, count)),
            torch.maximum(_at_steps(high, count), _at_steps(old_high, count)),
        )

    def _readings(self, label: int, n_steps: int) -> list[tuple[Tensor, Tensor]]:
        """Return the lows and highs under each of `READINGS`: for all steps at once, and for each."""
        if label in self.ranges:
            low, high = self.ranges[label]
        else:
            longest = max(len(low) for low, _ in self.ranges.values())
            low = torch.stack([_at_steps(low, longest) for low, _ in self.ranges.values()]).amin(0)
            high = torch.stack([_at_steps(high, longest) for _, high in self.ranges.values()]).amax(0)
        return [(low.amin(0, True), high.amax(0, True)), (_at_steps(low, n_steps), _at_steps(high, n_steps))]

    def _suit_the_kernel(self, steps: Tensor) -> bool:
        is_covered = self.definition == "row_sums" or steps.shape[2] == 1
        return is_covered and steps.is_cpu and steps.dtype == torch.float32

    def _scan(self, steps: Tensor, real: Tensor | None, classes: Tensor, widen: bool) -> Tensor:
        """Do the work of `update` or of `deviations` without storing the statistics, which takes most of the time."""
        # Importing numba takes half a second, which GPU jobs need not pay.
        from deqlab.analysis.gram_kernel import load_kernel

        n_steps, batch, positions, channels = steps.shape
        if classes.shape != (batch,):
            raise ValueError(f"classify() must give one class for each of the {batch} examples")
        features, labels = np.ascontiguousarray(steps.numpy(force=True)), classes.numpy()
        mask = np.ones((batch, positions)) * (1 if real is None else real.numpy())
        repeats, is_triangle = np.array(self._repeats(steps), float), self.definition == "triangle"
        found = np.empty((len(repeats), channels * (channels + 1) // 2 if is_triangle else channels))
        work, result = np.empty((2, positions, channels)), np.empty((len(READINGS), n_steps, batch))
        for label in np.unique(labels).tolist():
            if widen:
                # The pooled range is the last row.
                low, high = (torch.full((n_steps + 1, found.size), end).double() for end in (torch.inf, -torch.inf))
            else:
                pooled, per_step = self._readings(label, n_steps)
                low, high = (torch.cat(ends) for ends in zip(per_step, pooled, strict=True))
            ranges = (end.numpy().reshape(-1, *found.shape) for end in (low, high))
            rows = np.flatnonzero(labels == label)
            load_kernel()(features, mask, rows, *ranges, repeats, is_triangle, widen, work, found, result)
            if widen:
                self._widen(label, low[:-1], high[:-1])
        return torch.from_numpy(result)

    def _chunks(self, steps: Tensor, real: Tensor | None, classes: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        """Yield a class, some of its rows, and their statistics (steps, rows, entries)."""
        n_steps, _, positions, channels = steps.shape
        per_sample = n_steps * channels * max(positions, channels if self.definition == "triangle" else 1)
        budget, orders = _CHUNK_ENTRIES if steps.is_cpu else 256 * _CHUNK_ENTRIES, len(self._repeats(steps))
        for label in classes.unique().tolist():
            for rows in (classes == label).nonzero()[:, 0].split(max(1, budget // per_sample)):
                mask = None if real is None else real[rows].repeat(n_steps, 1)
                statistics = gram_statistics(steps[:, rows].flatten(0, 1), mask, self.definition, orders)
                yield label, rows, statistics.view(n_steps, len(rows), -1)


def _at_steps(end: Tensor, count: int) -> Tensor:
    """Return `count` steps of a range's lows or highs. A network that has stopped keeps its last state."""
    return end if len(end) == count else end[torch.arange(count, device=end.device).clamp(max=len(end) - 1)]
