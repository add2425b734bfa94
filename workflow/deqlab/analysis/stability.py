"""Diagnostics of a network's fixed points: path independence (Anil et al., 2022), and the spectral radius."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from deqlab import solvers
from deqlab.models.network import Network
from deqlab.models.policy import Step
from deqlab.models.state import flat, map_state, without_padding
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import device_of, model_batches


@torch.no_grad()
def alignment(network: Network, task: Task, examples: Examples, batch_size: int) -> Tensor:
    """Return the cosine between each example's fixed point from the usual start and from a batch-mate's.

    It is NaN if either solve diverged.
    """
    cosines = [torch.empty(0)]
    for batch in model_batches(network, task, examples, batch_size):
        if len(batch) > 1:
            usual = network.settle(batch.inputs)
            others = map_state(lambda part: part.roll(1, dims=0), usual.state)
            again = network.settle(batch.inputs, without_padding(others, network.cell.real_positions(batch.inputs)))
            cosine = cosine_similarity(flat(usual.state), flat(again.state))
            cosines.append(cosine.masked_fill(usual.diverged | again.diverged, math.nan).cpu())
    return torch.cat(cosines)


@torch.no_grad()
def spectral_radius(network: Network, task: Task, examples: Examples, batch_size: int) -> Tensor:
    """Return the largest |eigenvalue| of the last step's Jacobian for each example, or NaN if it diverged.

    Below 1, plain iteration would stay at the final state. The step includes any damping that the network has.
    """
    device, layer = device_of(network), Step(network.layers()[-1], network.iteration.damping)
    radii = [torch.empty(0, dtype=torch.float64)]
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        for batch in model_batches(network, task, examples, batch_size):
            settled, injected = network.settle(batch.inputs), network.inject(batch.inputs)
            radius = solvers.spectral_radius(
                layer.operator(), settled.state, injected, linearize=layer.trusted_linearize()
            )
            radii.append(radius.masked_fill(settled.diverged, math.nan).double().cpu())
    return torch.cat(radii)
