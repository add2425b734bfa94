"""Pictures of a model's state as it iterates."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task


@torch.no_grad()
def state_pictures(
    network: Network, task: Task, example: Examples, iterations: Sequence[int]
) -> Iterator[tuple[int, Tensor]]:
    """Yield a picture of one example after each of the rising `iterations`, and first its input as iteration 0.

    The cell is iterated plainly, with the model's damping. The cell's picture of the state is preferred to the task's
    picture of the answer.
    """
    inputs = task.collate(example).inputs
    picture = task.picture(inputs[0].cpu())
    if picture is not None:
        yield 0, picture
    state, done = None, 0
    for count in iterations:
        state, done = network.begin(inputs).settle(state, FixedDepth(count - done)).state, count
        pictures = network.cell.state_picture(state)
        if pictures is not None:
            picture = pictures[0]
        else:
            picture = task.answer_picture(inputs[0], network.cell.readout(state)[0])
        if picture is None:
            raise ValueError(
                "there is nothing to draw: give the cell a state_picture(), or the task an answer_picture()"
            )
        if picture.ndim != 3:
            raise ValueError(f"a picture must be (channels, height, width), not {tuple(picture.shape)}")
        yield count, picture
