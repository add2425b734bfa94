"""Gram-OOD (Sastry and Oore, 2020): Gram statistics of a network's states, and deviations from their training ranges.

The deviations are measured at each step, as a detector of shifted inputs, and at a network's equilibria.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from deqlab.io.tables import Row
from deqlab.models.network import Network
from deqlab.models.state import map_state
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import model_batches

Definition = Literal["row_sums", "triangle"]
Reading = Literal["pooled", "per_step"]
READINGS: tuple[Reading, ...] = ("pooled", "per_step")
_DENOMINATOR_FLOOR = 1e-6
# Samples are taken in chunks of about this many numbers, which stay in the processor's cache.
_CHUNK_ENTRIES = 1 << 17
_NORMALISER_FLOOR = 1e-6
_SPURIOUS_QUANTILE = 0.99
_PAPER_OUTLIER_WIDTH = 0.1


def gram_statistics(features: Tensor, real: Tensor | None, definition: Definition, orders: int) -> Tensor:
    """Return (batch, entries) in float64 for `features` F of shape (batch, positions, channels).

    For p = 1..orders, Gᵖ = FᵖᵀFᵖ over channels, averaged over the `real` positions. The entries are
    the signed p-th roots of its row sums, or of its upper triangle.
    """
    features = features.double() if real is None else features.double() * real[..., None]
    _, positions, channels = features.shape
    if definition == "triangle":
        rows, columns = torch.triu_indices(channels, channels, device=features.device)
    if definition == "triangle" and positions == 1:
        # The root of (fᵢfⱼ)ᵖ is fᵢfⱼ, which loses its sign at even orders.
        products = features[:, 0].index_select(1, rows).mul_(features[:, 0].index_select(1, columns))
        return torch.cat([products.abs() if order % 2 else products for order in range(orders)], 1)
    count = positions if real is None else real.sum(1, keepdim=True)
    # Every entry is quadratic in F's scale, so scaling to 1 keeps high powers in range.
    scale = features.abs().amax((1, 2), keepdim=True).clamp(min=torch.finfo(torch.float32).tiny)
    unit = features / scale
    power, sums = torch.ones_like(unit), []
    for _ in range(orders):
        power *= unit
        if definition == "triangle":
            sums.append((power.mT @ power)[:, rows, columns] / count)
        elif positions == 1:
            sums.append(power.sum(2))
        else:
            sums.append((power.sum(2)[:, None] @ power)[:, 0] / count)
    by_order = torch.stack(sums, 1)
    exponents = 1 / torch.arange(1, orders + 1, dtype=torch.float64, device=features.device)[:, None]
    roots = by_order.sign() * by_order.abs() ** exponents * scale.square()
    if positions == 1:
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
        self._seen_negative = False
        self._by_reading: dict[tuple[int, int], list[tuple[Tensor, Tensor]]] = {}

    def update(self, steps: Tensor, real: Tensor | None, classes: Tensor) -> None:
        """Widen the ranges of the `classes` until they hold these examples."""
        self._prepare_for(steps, classes)
        self._by_reading.clear()
        for label in classes.unique().tolist():
            if (
                self._fits_the_kernels(steps, real)
                and label in self.ranges
                and len(self.ranges[label][0]) == len(steps)
            ):
                _kernels().widen(*_arrays(steps[:, classes == label, 0], *self.ranges[label]))
                continue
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
        self._prepare_for(steps, classes)
        result = steps.new_zeros(len(READINGS), *steps.shape[:2], dtype=torch.float64)
        repeats = steps.new_tensor(self._repeats(steps), dtype=torch.float64)
        for label in classes.unique().tolist():
            if (label, len(steps)) not in self._by_reading:
                self._by_reading[label, len(steps)] = self._ranges_by_reading(label, len(steps))
            ranges = self._by_reading[label, len(steps)]
            if self._fits_the_kernels(steps, real):
                arrays = _arrays(steps[:, classes == label, 0], *ranges[0], *ranges[1], repeats)
                result[:, :, classes == label] = torch.from_numpy(_kernels().deviations(*arrays, _DENOMINATOR_FLOOR))
                continue
            for rows, statistics in self._chunks(steps, real, classes == label):
                for reading, (low, high) in enumerate(ranges):
                    nearest = statistics.clamp(low[:, None], high[:, None])
                    distances = (statistics - nearest).div_(nearest.abs_().add_(_DENOMINATOR_FLOOR)).abs_()
                    result[reading][:, rows] = distances.unflatten(2, (len(repeats), -1)).sum(3) @ repeats
        return result

    def _is_of_a_vector(self, steps: Tensor) -> bool:
        """A vector's triangle is fᵢfⱼ at odd orders and |fᵢfⱼ| at even ones. Until an f is negative, one order does."""
        return self.definition == "triangle" and steps.shape[2] == 1

    def _prepare_for(self, steps: Tensor, classes: Tensor) -> None:
        """Check the classes, and at the first negative state give the even orders ranges of their own."""
        if classes.shape != (steps.shape[1],):
            raise ValueError(f"classify() must give one class for each of the {steps.shape[1]} examples")
        if self._is_of_a_vector(steps) and self.orders > 1 and not self._seen_negative and (steps < 0).any():
            self._seen_negative = True
            self.ranges = {label: (low.repeat(1, 2), high.repeat(1, 2)) for label, (low, high) in self.ranges.items()}
            self._by_reading.clear()

    def _fits_the_kernels(self, steps: Tensor, real: Tensor | None) -> bool:
        return self._is_of_a_vector(steps) and real is None and steps.is_cpu

    def _repeats(self, steps: Tensor) -> list[int]:
        """Return how many orders each computed one stands for."""
        if not self._is_of_a_vector(steps):
            return [1] * self.orders
        return [(self.orders + 1) // 2, self.orders // 2] if self._seen_negative else [self.orders]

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
        n_steps, _, positions, channels = steps.shape
        orders = len(self._repeats(steps))
        per_sample = n_steps * channels * max(positions, channels if self.definition == "triangle" else orders)
        entries = _CHUNK_ENTRIES if steps.is_cpu else 128 * _CHUNK_ENTRIES
        for rows in selected.nonzero()[:, 0].split(max(1, entries // per_sample)):
            mask = None if real is None else real[rows].repeat(n_steps, 1)
            statistics = gram_statistics(steps[:, rows].flatten(0, 1), mask, self.definition, orders)
            yield rows, statistics.view(n_steps, len(rows), -1)


def _kernels() -> Any:
    # Importing numba takes half a second, which the other definitions need not pay.
    from deqlab.analysis import gram_kernel

    gram_kernel.load_kernels()
    return gram_kernel


def _arrays(*tensors: Tensor) -> list[Any]:
    """A tensor that is already contiguous and in float64 shares its memory with its array."""
    return [tensor.detach().double().contiguous().numpy() for tensor in tensors]


def _at_steps(end: Tensor, count: int) -> Tensor:
    """Return `count` steps of a range's lows or highs. A network that has stopped keeps its last state."""
    return end if len(end) == count else end[torch.arange(count, device=end.device).clamp(max=len(end) - 1)]


class _Trace(NamedTuple):
    steps: Tensor
    real: Tensor | None
    classes: Tensor
    confidence: Tensor
    converged: Tensor | None


@dataclass(frozen=True)
class LevelDeviations:
    """Means at each step, and the few numbers per example that ranking needs. Gram values go by reading first.

    They cover the examples that stayed finite. `all_finite` says whether all did.
    """

    means: dict[str, Tensor]
    gram_score: Tensor
    final: Tensor
    softmax_score: Tensor
    log_norm: Tensor
    converged: Tensor | None
    all_finite: bool


class DeviationStudy:
    """Fits Gram ranges to a network's training examples, and measures test examples against them, batch by batch.

    Where an example diverges, its level's values are NaN, since those of the others alone would flatter the network.
    `n` counts the others.
    """

    def __init__(self, network: Network, task: Task, ranges: GramRanges, batch_size: int) -> None:
        self.network, self.task, self.ranges, self.batch_size = network, task, ranges, batch_size
        self.step_weights: Tensor | float = 1.0
        self.spurious_thresholds = torch.full((len(READINGS),), torch.inf)
        self.usual_log_norm = 0.0

    def fit(self, train: Examples, validation: Examples) -> None:
        """Take the ranges from `train`, and what counts as ordinary from `validation`."""
        for trace in self._traces(train):
            self.ranges.update(trace.steps, trace.real, trace.classes)
        ordinary = self.measure(validation)
        if ordinary:
            self.step_weights = 1 / ordinary.means["over_confidence"].clamp(min=_NORMALISER_FLOOR)[..., None]
            self.spurious_thresholds = ordinary.final.quantile(_SPURIOUS_QUANTILE, dim=1)
            self.usual_log_norm = ordinary.log_norm.median().item()

    def measure(self, examples: Examples) -> LevelDeviations | None:
        sums: dict[str, Tensor] = {}
        parts: list[list[Tensor]] = []
        for trace in self._traces(examples) if self.ranges.ranges else ():
            deviations = self.ranges.deviations(trace.steps, trace.real, trace.classes).cpu()
            confidence = trace.confidence.double().cpu()
            per_step = {
                "deviation": deviations,
                "log_deviation": deviations.log1p(),
                "share_deviating": (deviations > 0).double(),
                "over_confidence": deviations / confidence,
            }
            sums = {name: sums.get(name, 0) + values.sum(2) for name, values in per_step.items()}
            gram_score = (per_step["over_confidence"] * self.step_weights).sum(1)
            solved = [] if trace.converged is None else [trace.converged.cpu()]
            parts.append([gram_score, deviations[:, -1].clone(), -confidence, _log_norm(trace).cpu(), *solved])
        if not parts:
            return None
        gram_score, final, softmax_score, log_norm, *solved = (torch.cat(part, -1) for part in zip(*parts, strict=True))
        means = {name: total / len(log_norm) for name, total in sums.items()}
        converged = solved[0] if solved else None
        return LevelDeviations(
            means, gram_score, final, softmax_score, log_norm, converged, len(log_norm) == len(examples)
        )

    def measure_levels(self, tests: Mapping[Any, Examples]) -> dict[Any, LevelDeviations]:
        measured = {level: self.measure(examples) for level, examples in tests.items()}
        return {level: measurement for level, measurement in measured.items() if measurement}

    def rows(
        self, measured: Mapping[Any, LevelDeviations], train_levels: Collection[Any], reading: Reading
    ) -> tuple[list[Row], list[Row]]:
        """Return one reading's deviations by step, and how well they and the softmax detect each level."""
        index, gram = READINGS.index(reading), []
        scores = {
            "gram": {level: measurement.gram_score[index] for level, measurement in measured.items()},
            "softmax": {level: measurement.softmax_score for level, measurement in measured.items()},
        }
        detection = [
            row for name, by_level in scores.items() for row in _detector_rows(name, by_level, measured, train_levels)
        ]
        for level, measurement in measured.items():
            means = {
                name: [_nan_if_diverged(mean, measurement) for mean in values[index].tolist()]
                for name, values in measurement.means.items()
                if name != "over_confidence"
            }
            for step, values in enumerate(zip(*means.values(), strict=True), 1):
                gram.append(dict(zip(means, values, strict=True), level=level, step=step, n=len(measurement.log_norm)))
            if measurement.converged is not None:
                final = measurement.final[index]
                rows = _equilibrium_rows(final, measurement.converged, self.spurious_thresholds[index])
                detection += [
                    row | {"level": level, "value": _nan_if_diverged(row["value"], measurement)} for row in rows
                ]
        return gram, detection

    def norm_rows(self, measured: Mapping[Any, LevelDeviations], train_levels: Collection[Any]) -> Iterator[Row]:
        """Rate the cheapest detector: how far the final state's size is from the usual one, in either direction."""
        scores = {level: (measurement.log_norm - self.usual_log_norm).abs() for level, measurement in measured.items()}
        return _detector_rows("norm", scores, measured, train_levels)

    @torch.no_grad()
    def _traces(self, examples: Examples) -> Iterator[_Trace]:
        cell = self.network.cell
        for batch in model_batches(self.network, self.task, examples, self.batch_size):
            settled, states = self.network.trace(batch.inputs)
            classes, confidence = self.task.classify(cell.readout(settled.state), batch)
            steps = cell.features(map_state(lambda part: part.flatten(0, 1), states)).unflatten(0, (-1, len(batch)))
            finite = ~settled.diverged & confidence.isfinite()
            if finite.any():
                rows = slice(None) if finite.all() else finite
                real, converged = (
                    None if part is None else part[rows]
                    for part in (cell.real_positions(batch.inputs), settled.converged)
                )
                real = None if real is None else real.flatten(1)
                yield _Trace(steps[:, rows], real, classes[rows], confidence[rows], converged)


def _log_norm(trace: _Trace) -> Tensor:
    """Take the final state's norm for each real position, or it would only tell a sequence's length."""
    squares = trace.steps[-1].double().square().sum(2)
    mean = squares.mean(1) if trace.real is None else (squares * trace.real).sum(1) / trace.real.sum(1)
    return mean.clamp(min=torch.finfo(mean.dtype).tiny).log() / 2


def _nan_if_diverged(value: float, *sources: LevelDeviations) -> float:
    return value if all(source.all_finite for source in sources) else math.nan


def _detector_rows(
    detector: str, scores: Mapping[Any, Tensor], measured: Mapping[Any, LevelDeviations], train_levels: Collection[Any]
) -> Iterator[Row]:
    familiar = [level for level in scores if level in train_levels]
    if familiar:
        reference = torch.cat([scores[level] for level in familiar])
        for level, level_scores in scores.items():
            for name, metric in (("auroc", auroc), ("tnr", tnr_at_95_tpr)):
                value = _nan_if_diverged(
                    metric(reference, level_scores), *(measured[each] for each in (level, *familiar))
                )
                yield {"level": level, "metric": f"{detector}_{name}", "value": value, "n": len(level_scores)}


def _equilibrium_rows(final: Tensor, converged: Tensor, threshold: Tensor) -> Iterator[Row]:
    """The first paper's solver also ends at its cap, so its outliers are counted among all final states too."""
    measured = {}
    for suffix, deviations in (("", final[converged]), ("_of_all", final)):
        if len(deviations) > 1:
            outlying = (deviations - deviations.mean()).abs() > _PAPER_OUTLIER_WIDTH * deviations.std()
            measured[f"outlier_share{suffix}"] = outlying
            measured[f"deviation_without_outliers{suffix}"] = deviations[~outlying]
    if "outlier_share" in measured:
        measured["spurious_share"] = final[converged] > threshold
    for metric, values in measured.items():
        yield {"metric": metric, "value": values.double().mean().item(), "n": len(values)}


def auroc(familiar: Tensor, shifted: Tensor) -> float:
    """Return the chance that a shifted example outscores a familiar one, ties counting half."""
    # Importing scikit-learn for this would add a second to every evaluation job.
    ordered = familiar.sort().values
    ranks = torch.searchsorted(ordered, shifted) + torch.searchsorted(ordered, shifted, right=True)
    return ranks.double().mean().item() / (2 * len(familiar))


def tnr_at_95_tpr(familiar: Tensor, shifted: Tensor) -> float:
    """Return the share of shifted examples flagged by a threshold that passes 95% of familiar ones."""
    return (shifted > familiar.quantile(0.95, interpolation="higher")).double().mean().item()
