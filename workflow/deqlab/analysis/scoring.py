"""Per-example scores of a network: the task's, a user's further metrics, and those that call the model themselves."""

import math
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType

import torch
from torch import Tensor

from deqlab.core.errors import InputError
from deqlab.models.network import Network
from deqlab.models.policy import Settled
from deqlab.models.state import fill_rows
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import Scorer, Scores, device_of, measure_examples

# What deqlab itself measures of a model.
RESERVED = ("loss", "iterations", "converged", "diverged", "state_norm", "alignment", "spectral_radius")
_RIGHT_OR_WRONG = ("accuracy", "token_accuracy")
# These score a fixed rule, so they keep their values where the model diverges.
_BASELINE_METRICS = ("floor_accuracy", "floor_token_accuracy", "lookup_accuracy")
Observer = Callable[[Tensor, Examples, Scores], None]


def score_examples(
    network: Network,
    task: Task,
    examples: Examples,
    batch_size: int,
    metrics: Mapping[str, str] = MappingProxyType({}),
    observe: Observer | None = None,
) -> Scores:
    """Return each metric for each example. One that diverged counts as wrong, and has NaN for its other scores.

    `metrics` names further ones by their functions' import paths. `observe` is shown each batch's outputs and scores.
    """
    return measure_examples(network, task, examples, batch_size, task_scorer(task, metrics, observe))


def task_scorer(task: Task, metrics: Mapping[str, str], observe: Observer | None = None) -> Scorer:
    def task_scores(outputs: Tensor, batch: Examples, settled: Settled) -> Scores:
        # A user's code may call .numpy(), and has been tried only on the CPU.
        outputs, batch = outputs.cpu(), batch.to(torch.device("cpu"))
        scores = dict(task.score(outputs, batch))
        refuse_names(scores, RESERVED, "score()")
        refuse_names(metrics, [*RESERVED, *scores], "`metrics`")
        scores |= {name: _user_metric(name, path, outputs, batch) for name, path in metrics.items()}
        if settled.diverged.any():
            for name in scores.keys() - _BASELINE_METRICS:
                if_diverged = 0 if name in _RIGHT_OR_WRONG else math.nan
                scores[name] = fill_rows(scores[name].double(), settled.diverged, if_diverged)
        if observe:
            observe(fill_rows(outputs, settled.diverged, math.nan), batch, scores)
        return scores

    return task_scores


def mean_of(scores: Scores, metric: str) -> tuple[float, int]:
    """Return a metric's mean, and the number of examples behind it.

    NaN says that the metric does not apply to an example, which is then left out. But where the model itself turned
    non-finite, leaving out its failures would flatter it, so there is no mean.
    """
    values = scores[metric].double().cpu()
    failed = (scores["diverged"] > 0) | ~scores["loss"].isfinite()
    undefined = values.isnan()
    if metric not in RESERVED and undefined.any() and not (undefined & failed[: len(values)]).any():
        values = values[~undefined]
    return values.mean().item(), len(values)


def mean_scores(network: Network, task: Task, examples: Examples, batch_size: int) -> dict[str, float]:
    scores = score_examples(network, task, examples, batch_size)
    return {name: mean_of(scores, name)[0] for name in scores}


def _user_metric(name: str, path: str, outputs: Tensor, batch: Examples) -> Tensor:
    try:
        function = pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"cannot import {path} ({error}). Modules are looked up in the working folder and on PYTHONPATH."
        ) from error
    # Copies, so that a function that works in place cannot change the other scores.
    values = torch.as_tensor(function(outputs.clone(), Examples(batch.inputs.clone(), batch.targets.clone())))
    if values.shape != (len(batch),):
        raise InputError(f"`{name}` must have one value per example, but {path} gives shape {tuple(values.shape)}")
    return values


def refuse_names(names: Iterable[str], taken: Iterable[str], origin: str) -> None:
    clashes = sorted(set(names) & set(taken))
    if clashes:
        raise InputError(f"{origin} has a metric `{clashes[0]}`, but another metric has that name. Rename yours.")


def score_with_model(network: Network, task: Task, examples: Examples) -> Scores:
    """If any of the calls diverged, the metrics have no values: only the task knows which example that call served."""
    failures: list[bool] = []

    def predict(inputs: Tensor) -> Tensor:
        outputs: Tensor = network(inputs.to(device_of(network))).cpu()
        failures.append(bool(outputs.isnan().any()))
        return outputs

    scores = task.score_with_model(predict, examples.to(torch.device("cpu")))
    refuse_names(scores, RESERVED, "score_with_model()")
    if not any(failures):
        return scores
    # Greedy decoding reads NaN as the padding token, so there the example is already wrong.
    return {
        name: values if name == "greedy_accuracy" else torch.full(values.shape, math.nan)
        for name, values in scores.items()
    }
