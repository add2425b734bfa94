"""Passing examples through a network, and what training itself needs to know of the result."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from deqlab.models.network import Network
from deqlab.models.policy import Settled
from deqlab.models.state import flat
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

Scores = dict[str, Tensor]


def device_of(network: Network) -> torch.device:
    return next(network.parameters()).device


def model_batches(network: Network, task: Task, examples: Examples, size: int) -> Iterator[Examples]:
    return (task.collate(batch.to(device_of(network))) for batch in examples.batches(size))


@torch.no_grad()
def measure_examples(
    network: Network,
    task: Task,
    examples: Examples,
    batch_size: int,
    more: Callable[[Tensor, Examples, Settled], Scores],
) -> Scores:
    """Return each example's loss and how its state was reached, after what `more(outputs, batch, settled)` gives."""
    columns: dict[str, list[Tensor]] = defaultdict(list)
    for batch in model_batches(network, task, examples, batch_size):
        settled = network.settle(batch.inputs)
        outputs = network.cell.readout(settled.state)
        scores = more(outputs, batch, settled) | {
            "loss": task.loss(outputs, batch.targets),
            "iterations": settled.iterations,
            "diverged": settled.diverged,
            "state_norm": flat(settled.state).norm(dim=1),
        }
        if network.is_plain:
            del scores["iterations"], scores["state_norm"]
        if settled.converged is not None:
            scores["converged"] = settled.converged
        for name, values in scores.items():
            columns[name].append(values.double().cpu())
    return {name: torch.cat(parts) for name, parts in columns.items()}
