"""A model's row of the table `costs`: what training it took, and what testing one example takes."""

from collections.abc import Mapping

import torch

from deqlab.models.flops import BACKWARD, CALL, Meter
from deqlab.models.network import Network
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.budget import Spending
from deqlab.training.measuring import model_batches

Costs = Mapping[str, float]
# Enough to give a DEQ's mean number of iterations within a few percent.
_TESTED_EXAMPLES = 256


def training_costs(spending: Spending, pretraining: Costs | None = None) -> Costs:
    """Add up both phases. If either was not measured, as `pretraining` was not if it is empty, there are no costs."""
    if spending.meter is None or pretraining == {}:
        return {}
    costs = {
        "train_flops": spending.meter.flops(),
        "train_seconds": spending.seconds,
        "cell_calls": spending.meter.count(CALL),
        "backward_calls": spending.meter.count(BACKWARD),
    }
    return {name: value + (pretraining[name] if pretraining else 0) for name, value in costs.items()}


@torch.no_grad()
def testing_costs(network: Network, task: Task, examples: Examples, batch_size: int) -> Costs:
    """Return the mean costs of one pass, over evenly spaced ones of the `examples`, which lie level by level."""
    count, meter = min(len(examples), _TESTED_EXAMPLES), Meter()
    for batch in model_batches(network, task, examples[torch.arange(count) * len(examples) // count], batch_size):
        with meter.measuring(batch.inputs):
            network(batch.inputs)
    calls = meter.count(CALL)
    return {
        "test_flops": meter.flops() / count,
        "test_calls": calls / count,
        "call_flops": meter.flops(CALL) / max(calls, 1),
    }
