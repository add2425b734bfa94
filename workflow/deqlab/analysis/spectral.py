"""The spectral radius at a network's final state: below 1, plain iteration would stay there."""

import math

import torch
from torch import Tensor

from deqlab import solvers
from deqlab.models.network import Network
from deqlab.models.step import Step
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import device_of, model_batches


@torch.no_grad()
def spectral_radius(network: Network, task: Task, examples: Examples, batch_size: int) -> Tensor:
    """Return the largest |eigenvalue| of the last step's Jacobian for each example, or NaN if it diverged.

    The step is the one that the network iterates, so it includes any damping.
    """
    device, layer = device_of(network), Step(network.layers()[-1], network.iteration.damping)
    radii = [torch.empty(0, dtype=torch.float64)]
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        for batch in model_batches(network, task, examples, batch_size):
            settled, injected = network.settle(batch.inputs), network.inject(batch.inputs)
            found = solvers.spectral_radius(
                layer.operator(), settled.state, injected, linearize=layer.trusted_linearize()
            )
            radii.append(found.masked_fill(settled.diverged, math.nan).double().cpu())
    return torch.cat(radii)
