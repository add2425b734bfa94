"""Gram deviations of one network: along its steps, as a detector, and at its equilibria."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from deqlab.analysis.detection import auroc, tnr_at_95_tpr
from deqlab.analysis.gram import GramRanges
from deqlab.io.tables import Row
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import model_batches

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
    """Means at each step, and the few numbers per example that ranking needs."""

    means: dict[str, Tensor]
    gram_score: Tensor
    softmax_score: Tensor
    final: Tensor
    final_if_converged: Tensor | None


class DeviationStudy:
    """Streams examples through a network. Samples that turn non-finite are left out, and `n` shows it."""

    def __init__(self, network: Network, task: Task, ranges: GramRanges, batch_size: int) -> None:
        self.network, self.task, self.ranges, self.batch_size = network, task, ranges, batch_size
        self.step_weights: Tensor | float = 1.0
        self.spurious_threshold = torch.inf

    def fit(self, train: Examples, validation: Examples) -> None:
        """Take the ranges from `train`, and what counts as an ordinary deviation from `validation`."""
        for trace in self._traces(train):
            self.ranges.update(trace.steps, trace.real, trace.classes)
        if ordinary := self.measure(validation):
            self.step_weights = 1 / ordinary.means["over_confidence"].clamp(min=_NORMALISER_FLOOR)[:, None]
            self.spurious_threshold = ordinary.final.quantile(_SPURIOUS_QUANTILE).item()

    def measure(self, examples: Examples) -> Measurement | None:
        sums: dict[str, Tensor] = {}
        columns: list[Tensor] = []
        solves = False
        for trace in self._traces(examples) if self.ranges.ranges else ():
            deviations = self.ranges.deviations(trace.steps, trace.real, trace.classes).cpu()
            confidence = trace.confidence.double().cpu()
            per_step = {
                "deviation": deviations,
                "log_deviation": deviations.log1p(),
                "share_deviating": (deviations > 0).double(),
                "over_confidence": deviations / confidence,
            }
            sums = {name: sums.get(name, 0) + values.sum(1) for name, values in per_step.items()}
            solves = trace.converged is not None
            converged = torch.zeros_like(confidence) if trace.converged is None else trace.converged.double().cpu()
            gram_score = (per_step["over_confidence"] * self.step_weights).sum(0)
            columns.append(torch.stack([gram_score, -confidence, deviations[-1], converged]))
        if not columns:
            return None
        gram_score, softmax_score, final, converged = torch.cat(columns, 1)
        means = {name: total / len(final) for name, total in sums.items()}
        return Measurement(means, gram_score, softmax_score, final, final[converged > 0] if solves else None)

    def tabulate(self, tests: Mapping[Any, Examples], train_levels: Collection[Any]) -> tuple[list[Row], list[Row]]:
        """Return the rows of the tables `gram` and `detection`."""
        measured = {level: found for level, examples in tests.items() if (found := self.measure(examples))}
        familiar = [found for level, found in measured.items() if level in train_levels]
        gram, detection = [], []
        for level, found in measured.items():
            for step in range(len(found.means["deviation"])):
                means = {name: values[step].item() for name, values in found.means.items() if name != "over_confidence"}
                gram.append(means | {"level": level, "step": step + 1, "n": len(found.final)})
            rows = [*_detector_rows(familiar, found), *self._equilibrium_rows(found.final_if_converged)]
            detection += [row | {"level": level} for row in rows]
        return gram, detection

    def _equilibrium_rows(self, final: Tensor | None) -> Iterator[Row]:
        if final is None or len(final) < 2:
            return
        outlying = (final - final.mean()).abs() > _PAPER_OUTLIER_WIDTH * final.std()
        for metric, values in (
            ("spurious_share", final > self.spurious_threshold),
            ("outlier_share", outlying),
            ("deviation_without_outliers", final[~outlying]),
        ):
            yield {"metric": metric, "value": values.double().mean().item(), "n": len(values)}

    @torch.no_grad()
    def _traces(self, examples: Examples) -> Iterator[_Trace]:
        cell = self.network.cell
        for batch in model_batches(self.network, self.task, examples, self.batch_size):
            settled, states = self.network.trace(batch.inputs)
            classes, confidence = self.task.classify(cell.readout(settled.state), batch)
            steps = cell.features(states.flatten(0, 1)).unflatten(0, states.shape[:2])
            finite = ~settled.diverged & confidence.isfinite()
            if finite.any():
                rows = slice(None) if finite.all() else finite
                real, converged = (
                    None if part is None else part[rows]
                    for part in (cell.real_positions(batch.inputs), settled.converged)
                )
                yield _Trace(steps[:, rows], real, classes[rows], confidence[rows], converged)


def _detector_rows(familiar: list[Measurement], found: Measurement) -> Iterator[Row]:
    for detector in ("gram", "softmax") if familiar else ():
        reference = torch.cat([getattr(part, f"{detector}_score") for part in familiar])
        scores = getattr(found, f"{detector}_score")
        for name, metric in (("auroc", auroc), ("tnr", tnr_at_95_tpr)):
            yield {"metric": f"{detector}_{name}", "value": metric(reference, scores), "n": len(scores)}
