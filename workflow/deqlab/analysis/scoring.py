"""Per-example scores of a network."""

from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor

from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task


def device_of(network: Network) -> torch.device:
    return next(network.parameters()).device


def model_batches(network: Network, task: Task, examples: Examples, size: int) -> Iterator[Examples]:
    return (task.collate(batch.to(device_of(network))) for batch in examples.batches(size))


@torch.no_grad()
def score_examples(network: Network, task: Task, examples: Examples, batch_size: int) -> dict[str, Tensor]:
    """Return each metric for each example. A sample that turned non-finite counts as wrong."""
    columns: dict[str, list[Tensor]] = defaultdict(list)
    for batch in model_batches(network, task, examples, batch_size):
        settled = network.settle(batch.inputs)
        outputs = network.cell.readout(settled.state)
        scores = task.score(outputs, batch)
        for name in scores.keys() & {"accuracy", "token_accuracy"}:
            scores[name] = scores[name] * ~settled.diverged
        scores |= {
            "loss": task.loss(outputs, batch.targets),
            "iterations": settled.iterations,
            "diverged": settled.diverged,
            "state_norm": settled.state.flatten(1).norm(dim=1),
        }
        if settled.converged is not None:
            scores["converged"] = settled.converged
        for name, values in scores.items():
            columns[name].append(values.double().cpu())
    return {name: torch.cat(parts) for name, parts in columns.items()}


def mean_scores(network: Network, task: Task, examples: Examples, batch_size: int) -> dict[str, float]:
    scores = score_examples(network, task, examples, batch_size)
    return {name: values.mean().item() for name, values in scores.items()}
