"""Scoring a network on examples, and validating it along training."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from deqlab.models.network import Network
from deqlab.models.policy import Settled
from deqlab.models.state import fill_rows, flat
from deqlab.seeding import seed_globals, torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

Scores = dict[str, Tensor]
Scorer = Callable[[Tensor, Examples, Settled], Scores]
Score = Callable[[Examples], Mapping[str, float]]

# By default, validating passes a tenth as many examples through the network as training does, within these limits.
_SHARE_OF_TRAINING, _FEWEST, _MOST = 0.1, 200, 1_000


def device_of(network: Network) -> torch.device:
    return next(network.parameters()).device


def model_batches(network: Network, task: Task, examples: Examples, size: int) -> Iterator[Examples]:
    return (task.collate(batch.to(device_of(network))) for batch in examples.batches(size))


@torch.no_grad()
def measure_examples(network: Network, task: Task, examples: Examples, batch_size: int, more: Scorer) -> Scores:
    """Return what `measure_batch` does, for any number of examples."""
    columns: dict[str, list[Tensor]] = defaultdict(list)
    for batch in model_batches(network, task, examples, batch_size):
        for name, values in measure_batch(network, task, batch, network.settle(batch.inputs), more).items():
            columns[name].append(values)
    return {name: torch.cat(parts) for name, parts in columns.items()}


def measure_batch(network: Network, task: Task, batch: Examples, settled: Settled, more: Scorer) -> Scores:
    """Return each example's loss and how its state was reached, after what `more(outputs, batch, settled)` gives.

    An example has diverged if its state turned non-finite or its outputs hold NaN. It has no loss, and its outputs
    are replaced by zeros, since a loss or a metric may raise on anything else.
    """
    outputs = network.cell.readout(settled.state)
    # A maximum keeps any NaN, and is several times as fast as testing each number.
    settled = replace(settled, diverged=settled.diverged | flat(outputs).amax(1).isnan())
    has_failures = bool(settled.diverged.any())
    if has_failures:
        outputs = fill_rows(outputs, settled.diverged, 0)
    scores = more(outputs, batch, settled) | {
        "loss": task.loss(outputs, batch.targets),
        "iterations": settled.iterations,
        "diverged": settled.diverged,
        "state_norm": flat(settled.state).norm(dim=1),
    }
    if has_failures:
        scores |= {name: fill_rows(scores[name], settled.diverged, math.nan) for name in ("loss", "state_norm")}
    if network.is_plain:
        del scores["iterations"], scores["state_norm"]
    if settled.converged is not None:
        scores["converged"] = settled.converged
    return {name: values.double().cpu() for name, values in scores.items()}


class Validation:
    """Calls `score` at `count` evenly spaced points of the curve, each time on the same `size` of the `examples`.

    `metric` is the score that `keep` and `patience` go by.
    """

    def __init__(
        self, network: Network, score: Score, examples: Examples, count: int, size: int, metric: str = "loss"
    ) -> None:
        self.network, self.score, self.count, self.metric = network, score, count, metric
        # The examples lie level by level, so the first few would not stand for all.
        rows = torch.randperm(len(examples), generator=torch_stream("validation"))[:size]
        self.examples = examples[rows.sort().values]

    def is_due(self, previous: int, step: int, total: int) -> bool:
        """All three count in the training budget's unit, and `previous` is at the curve's point before."""
        return step * self.count // total > previous * self.count // total

    def __call__(self) -> dict[str, float]:
        seed_globals("validation")
        self.network.eval()
        scores = self.score(self.examples)
        self.network.train()
        return {f"validation_{name}": value for name, value in scores.items()}


def cheap_size(count: int, examples_trained_on: int) -> int:
    """Return how many examples each of `count` validations may take, and still cost little."""
    return min(max(int(_SHARE_OF_TRAINING * examples_trained_on / count), _FEWEST), _MOST)
