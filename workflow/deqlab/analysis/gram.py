"""Gram-OOD (Sastry and Oore, 2020): per-class ranges of Gram statistics, and deviations from them."""

from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor

Definition = Literal["row_sums", "triangle"]
Reading = Literal["pooled", "per_step"]
READINGS: tuple[Reading, ...] = ("pooled", "per_step")
_DENOMINATOR_FLOOR = 1e-6
# Samples are taken in chunks of about this many numbers, which stay in the processor's cache.
_CHUNK_ENTRIES = 1 << 18


def gram_statistics(features: Tensor, real: Tensor | None, definition: Definition, orders: int) -> Tensor:
    """Return (batch, entries) in float64 for `features` F of shape (batch, positions, channels).

    For p = 1..orders, Gᵖ = FᵖᵀFᵖ over channels, averaged over the `real` positions. The entries are
    the signed p-th roots of its row sums, or of its upper triangle.
    """
    features = features.double() if real is None else features.double() * real[..., None]
    _, positions, channels = features.shape
    count = positions if real is None else real.sum(1, keepdim=True)
    # Every entry is quadratic in F's scale, so scaling to 1 keeps high powers in range.
    scale = features.abs().amax((1, 2), keepdim=True).clamp(min=torch.finfo(torch.float32).tiny)
    unit = features / scale
    power, sums = torch.ones_like(unit), []
    for _ in range(orders):
        power *= unit
        if definition == "triangle":
            rows, columns = torch.triu_indices(channels, channels, device=features.device)
            # On CUDA, torch gives a batched outer product to a Triton kernel, which needs a C compiler.
            gram = power.mT * power if positions == 1 else power.mT @ power
            sums.append(gram[:, rows, columns] / count)
        elif positions == 1:
            sums.append(power.sum(2))
        else:
            sums.append((power * power.sum(2, keepdim=True)).sum(1) / count)
    by_order = torch.stack(sums, 1)
    exponents = 1 / torch.arange(1, orders + 1, dtype=torch.float64, device=features.device)[:, None]
    roots = by_order.sign() * by_order.abs() ** exponents * scale.square()
    if definition == "row_sums" and positions == 1:
        # The root of fᵢᵖ·Σfⱼᵖ factorises, which saves a root per channel. At even orders fᵢ loses its sign.
        roots = roots * unit
        roots[:, 1::2].abs_()
    return roots.flatten(1)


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
        """Widen the ranges of the `classes` until they hold these examples."""
        for label in classes.unique().tolist():
            for _, statistics in self._chunks(steps, real, classes == label):
                low, high = statistics.amin(1), statistics.amax(1)
                old_low, old_high = self.ranges.get(label, (low, high))
                count = max(len(low), len(old_low))
                self.ranges[label] = (
                    torch.minimum(_at_steps(low, count), _at_steps(old_low, count)),
                    torch.maximum(_at_steps(high, count), _at_steps(old_high, count)),
                )

    def deviations(self, steps: Tensor, real: Tensor | None, classes: Tensor) -> Tensor:
        """Return the summed relative distances of the entries outside their range, as (`READINGS`, steps, batch)."""
        result = steps.new_zeros(len(READINGS), *steps.shape[:2], dtype=torch.float64)
        repeats = steps.new_tensor(self._repeats(steps), dtype=torch.float64)
        for label in classes.unique().tolist():
            ranges = self._ranges_by_reading(label, len(steps))
            for rows, statistics in self._chunks(steps, real, classes == label):
                for reading, (low, high) in enumerate(ranges):
                    nearest = statistics.clamp(low[:, None], high[:, None])
                    distances = (statistics - nearest).div_(nearest.abs_().add_(_DENOMINATOR_FLOOR)).abs_()
                    result[reading][:, rows] = distances.unflatten(2, (len(repeats), -1)).sum(3) @ repeats
        return result

    def _repeats(self, steps: Tensor) -> list[int]:
        """Return how many orders each computed one stands for. A vector's triangle is fᵢfⱼ, or |fᵢfⱼ| if even."""
        if self.definition == "triangle" and steps.shape[2] == 1:
            return [(self.orders + 1) // 2, self.orders // 2][: self.orders]
        return [1] * self.orders

    def _ranges_by_reading(self, label: int, n_steps: int) -> list[tuple[Tensor, Tensor]]:
        """Return the lows and highs under each of `READINGS`: for all steps at once, and for each."""
        if label in self.ranges:
            low, high = self.ranges[label]
        else:
            longest = max(len(low) for low, _ in self.ranges.values())
            low = torch.stack([_at_steps(low, longest) for low, _ in self.ranges.values()]).amin(0)
            high = torch.stack([_at_steps(high, longest) for _, high in self.ranges.values()]).amax(0)
        return [(low.amin(0, True), high.amax(0, True)), (_at_steps(low, n_steps), _at_steps(high, n_steps))]

    def _chunks(self, steps: Tensor, real: Tensor | None, selected: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the `selected` rows a few at a time, with their statistics (steps, rows, entries)."""
        n_steps, batch, positions, channels = steps.shape
        if selected.shape != (batch,):
            raise ValueError(f"classify() must give one class for each of the {batch} examples")
        orders = len(self._repeats(steps))
        per_sample = n_steps * channels * max(positions, channels if self.definition == "triangle" else orders)
        entries = _CHUNK_ENTRIES if steps.is_cpu else 64 * _CHUNK_ENTRIES
        for rows in selected.nonzero()[:, 0].split(max(1, entries // per_sample)):
            mask = None if real is None else real[rows].repeat(n_steps, 1)
            statistics = gram_statistics(steps[:, rows].flatten(0, 1), mask, self.definition, orders)
            yield rows, statistics.view(n_steps, len(rows), -1)


def _at_steps(end: Tensor, count: int) -> Tensor:
    """Return `count` steps of a range's lows or highs. A network that has stopped keeps its last state."""
    return end if len(end) == count else end[torch.arange(count, device=end.device).clamp(max=len(end) - 1)]
