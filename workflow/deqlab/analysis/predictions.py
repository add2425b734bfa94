"""What a model answers to each example, and whether a constant answer would do as well."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from deqlab.models.state import fill_rows, flat
from deqlab.tasks.examples import Examples
from deqlab.tasks.targets import UNSCORED, are_distributions
from deqlab.training.measuring import Scores


class Answers:
    """Predictions and targets, as examples × numbers: classes or tokens, or a regression's values in their units.

    The predictions of an example that diverged are NaN.
    """

    def __init__(self) -> None:
        self._batches: list[tuple[Tensor, Tensor]] = []

    def add(self, outputs: Tensor, batch: Examples, scores: Scores) -> None:
        outputs, targets = outputs.cpu(), batch.targets.cpu()
        diverged = flat(outputs).isnan().any(1)
        if not targets.is_floating_point() and outputs.shape[:-1] == targets.shape and outputs.shape[-1] > 1:
            outputs = outputs.argmax(-1).masked_fill(targets.long() == UNSCORED, UNSCORED)
        elif "accuracy" in scores and targets.shape == outputs.shape and are_distributions(targets):
            outputs, targets = outputs.argmax(-1), targets.argmax(-1)
        elif outputs.ndim == 2 and targets.shape == (*outputs.shape, 3):
            learnt, mean, scale = targets.double().unbind(2)
            outputs, targets = outputs * scale + mean, learnt * scale + mean
        predictions = fill_rows(outputs.reshape(len(batch), -1).double(), diverged, math.nan)
        self._batches.append((predictions, targets.reshape(len(batch), -1).double()))

    @property
    def predictions(self) -> Tensor:
        return _stacked([predictions for predictions, _ in self._batches])

    @property
    def targets(self) -> Tensor:
        return _stacked([targets for _, targets in self._batches])


def constant_control(measured: Sequence[tuple[Answers, Scores]]) -> dict[str, Any] | None:
    """Compare a model with the best constant answer, over all these sets of examples together.

    Return None if the task defines the metric in another way, which would make the comparison unfair.
    """
    answers, scores = zip(*measured, strict=True)
    metric = "accuracy" if "accuracy" in scores[0] else "squared_error"
    predictions, targets = (
        _stacked([part.predictions for part in answers]),
        _stacked([part.targets for part in answers]),
    )
    if metric not in scores[0] or predictions.shape != targets.shape:
        return None
    values, diverged = (torch.cat([part[name] for part in scores]) for name in (metric, "diverged"))
    for score, constant in _usual_metrics(metric, predictions, targets):
        recomputed = score * (diverged == 0) if metric == "accuracy" else score
        if torch.allclose(recomputed, values, rtol=1e-3, atol=1e-6 * constant, equal_nan=True):
            return {
                "metric": metric,
                "value": values.mean().item(),
                "constant": constant,
                "commonest_share": _commonest_share(predictions.nan_to_num(math.inf)),
                "n": len(values),
            }
    return None


def commonest_prediction(answers: Answers, scores: Scores) -> dict[str, Any] | None:
    """Say how far a classifier's predictions collapse onto one class. Return None for any other kind of model."""
    predictions = answers.predictions
    given = predictions[~predictions.isnan()]
    # A task may call it accuracy when a real number is close enough.
    if "accuracy" not in scores or predictions.shape[1] != 1 or not len(given) or (given % 1 != 0).any():
        return None
    classes, counts = given.unique(return_counts=True)
    return {
        "prediction": int(classes[counts.argmax()]),
        "share": int(counts.max()) / len(predictions),
        "n": len(predictions),
    }


def _usual_metrics(metric: str, predictions: Tensor, targets: Tensor) -> Iterator[tuple[Tensor, float]]:
    """Yield each example's score and the best constant answer's mean, for each usual meaning of `metric`."""
    if metric == "squared_error":
        yield (predictions - targets).square().mean(1), targets.var(0, correction=0).mean().item()
        return
    yield (predictions == targets).all(1).double(), _commonest_share(targets)
    if targets.shape[1] > 1:
        yield _share_right(predictions, targets), _share_right(_commonest_labels(targets), targets).mean().item()


def _share_right(answers: Tensor, targets: Tensor) -> Tensor:
    scored = targets != UNSCORED
    return ((answers == targets) & scored).sum(1).double() / scored.sum(1)


def _commonest_labels(rows: Tensor) -> Tensor:
    """Return the commonest label at each position. A row weighs the same however many of its positions are scored."""
    scored = rows != UNSCORED
    weights = scored / scored.sum(1, keepdim=True).double()
    labels = rows[scored].unique()
    return labels[torch.stack([(weights * (rows == label)).sum(0) for label in labels]).argmax(0)]


def _commonest_share(rows: Tensor) -> float:
    """Return the share of the rows that one answer gets wholly right."""
    share = int(rows.unique(dim=0, return_counts=True)[1].max()) / len(rows)
    if (rows == UNSCORED).any():
        # Rows that differ only in which positions are scored have one answer too.
        share = max(share, (_share_right(_commonest_labels(rows), rows) == 1).double().mean().item())
    return share


def _stacked(parts: Sequence[Tensor]) -> Tensor:
    """Sequences differ in length from batch to batch."""
    width = max(part.shape[1] for part in parts)
    return torch.cat([functional.pad(part, (0, width - part.shape[1]), value=UNSCORED) for part in parts])
