"""Path independence (Anil et al., 2022): does a solve forget where it started?"""

import math

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from deqlab.models.network import Network
from deqlab.models.state import flat, map_state, without_padding
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.measuring import model_batches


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
