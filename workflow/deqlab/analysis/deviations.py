"""Gram deviations of one network, under both readings: along its steps, as a detector, and at its equilibria."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from deqlab.analysis.gram import READINGS, GramRanges, Reading
from deqlab.io.tables import Row
from deqlab.models.network import Network
from deqlab.models.state import map_state
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import model_batches


# JOINED How well a score, higher for stranger inputs, tells shifted examples from familiar ones.
def auroc(familiar: Tensor, shifted: Tensor) -> float:
    """Return the chance that a shifted example outscores a familiar one, ties counting half."""
    # Importing scikit-learn for this would add a second to every evaluation job.
    ordered = familiar.sort().values
    ranks = torch.searchsorted(ordered, shifted) + torch.searchsorted(ordered, shifted, right=True)
    return ranks.double().mean().item() / (2 * len(familiar))


def tnr_at_95_tpr(familiar: Tensor, shifted: Tensor) -> float:
    """Return the share of shifted examples flagged by a threshold that passes 95% of familiar ones."""
    return (shifted > familiar.quantile(0.95, interpolation="higher")).double().mean().item()


# JOINED Gram deviations of one network, under both readings: along its steps, as a detector, and at its equilibria.
_NORMALISER_FLOOR = 1e-6
_SPURIOUS_QUANTILE = 0.99
_PAPER_OUTLIER_WIDTH = 0.1


class _Trace(NamedTuple):
    steps: Tensor
    real: Tensor | None
    classes: Tensor
    confidence: Tensor
    converged: Tensor | None


@dataclass(frozen=True)
class Measurement:
    """Means at each step, and the few numbers per example that ranking needs. Gram values go by reading first.

    They cover the examples that stayed finite. `is_whole` says whether all did.
    """

    means: dict[str, Tensor]
    gram_score: Tensor
    final: Tensor
    softmax_score: Tensor
    log_norm: Tensor
    converged: Tensor | None
    is_whole: bool


class DeviationStudy:
    """Streams examples through a network.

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
        if ordinary := self.measure(validation):
            self.step_weights = 1 / ordinary.means["over_confidence"].clamp(min=_NORMALISER_FLOOR)[..., None]
            self.spurious_thresholds = ordinary.final.quantile(_SPURIOUS_QUANTILE, dim=1)
            self.usual_log_norm = ordinary.log_norm.median().item()

    def measure(self, examples: Examples) -> Measurement | None:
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
        return Measurement(means, gram_score, final, softmax_score, log_norm, converged, len(log_norm) == len(examples))

    def measure_levels(self, tests: Mapping[Any, Examples]) -> dict[Any, Measurement]:
        return {level: found for level, examples in tests.items() if (found := self.measure(examples))}

    def rows(
        self, measured: Mapping[Any, Measurement], train_levels: Collection[Any], reading: Reading
    ) -> tuple[list[Row], list[Row]]:
        """Return one reading's deviations by step, and how well they and the softmax detect each level."""
        index, gram = READINGS.index(reading), []
        scores = {
            "gram": {level: found.gram_score[index] for level, found in measured.items()},
            "softmax": {level: found.softmax_score for level, found in measured.items()},
        }
        detection = [row for name, own in scores.items() for row in _detector_rows(name, own, measured, train_levels)]
        for level, found in measured.items():
            means = {
                name: [_unless_incomplete(mean, found) for mean in values[index].tolist()]
                for name, values in found.means.items()
                if name != "over_confidence"
            }
            for step, values in enumerate(zip(*means.values(), strict=True), 1):
                gram.append(dict(zip(means, values, strict=True), level=level, step=step, n=len(found.log_norm)))
            if found.converged is not None:
                rows = _equilibrium_rows(found.final[index, found.converged], self.spurious_thresholds[index])
                detection += [row | {"level": level, "value": _unless_incomplete(row["value"], found)} for row in rows]
        return gram, detection

    def norm_rows(self, measured: Mapping[Any, Measurement], train_levels: Collection[Any]) -> Iterator[Row]:
        """Rate the cheapest detector: how far the final state's size is from the usual one, in either direction."""
        scores = {level: (found.log_norm - self.usual_log_norm).abs() for level, found in measured.items()}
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


def _unless_incomplete(value: float, *sources: Measurement) -> float:
    return value if all(source.is_whole for source in sources) else math.nan


def _detector_rows(
    detector: str, scores: Mapping[Any, Tensor], measured: Mapping[Any, Measurement], train_levels: Collection[Any]
) -> Iterator[Row]:
    if familiar := [level for level in scores if level in train_levels]:
        reference = torch.cat([scores[level] for level in familiar])
        for level, own in scores.items():
            for name, metric in (("auroc", auroc), ("tnr", tnr_at_95_tpr)):
                value = _unless_incomplete(metric(reference, own), *(measured[each] for each in (level, *familiar)))
                yield {"level": level, "metric": f"{detector}_{name}", "value": value, "n": len(own)}


def _equilibrium_rows(final: Tensor, threshold: Tensor) -> Iterator[Row]:
    if len(final) < 2:
        return
    outlying = (final - final.mean()).abs() > _PAPER_OUTLIER_WIDTH * final.std()
    for metric, values in (
        ("spurious_share", final > threshold),
        ("outlier_share", outlying),
        ("deviation_without_outliers", final[~outlying]),
    ):
        yield {"metric": metric, "value": values.double().mean().item(), "n": len(values)}
