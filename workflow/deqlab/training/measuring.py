"""Passing examples through a network, and what training itself needs to know of the result."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from deqlab.models.network import Network
from deqlab.models.policy import Settled
from deqlab.models.state import fill_rows, flat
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
    """Return each example's loss and how its state was reached, after what `more(outputs, batch, settled)` gives.

    An example has diverged if its state turned non-finite or its outputs hold NaN. It has no loss, and its outputs
    are replaced by zeros, since a loss or a metric may raise on anything else.
    """
    columns: dict[str, list[Tensor]] = defaultdict(list)
    for batch in model_batches(network, task, examples, batch_size):
        settled = network.settle(batch.inputs)
        outputs = network.cell.readout(settled.state)
        settled = replace(settled, diverged=settled.diverged | flat(outputs).isnan().any(1))
        outputs = fill_rows(outputs, settled.diverged, 0)
        scores = more(outputs, batch, settled) | {
            "loss": fill_rows(task.loss(outputs, batch.targets), settled.diverged, math.nan),
            "iterations": settled.iterations,
            "diverged": settled.diverged,
            "state_norm": fill_rows(flat(settled.state).norm(dim=1), settled.diverged, math.nan),
        }
        if network.is_plain:
            del scores["iterations"], scores["state_norm"]
        if settled.converged is not None:
            scores["converged"] = settled.converged
        for name, values in scores.items():
            columns[name].append(values.double().cpu())
    return {name: torch.cat(parts) for name, parts in columns.items()}
