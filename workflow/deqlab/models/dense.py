"""The fully connected cell of the Blurry MNIST experiment."""

import math
from collections.abc import Callable, Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.problem import Problem


class DenseCell(Cell):
    """z ← ReLU(W(z + Ux) + b), with a linear head.

    Args:
        problem: The shapes of a task with inputs of one fixed shape, and one output for each.
        width: The size of the state.
    """

    def __init__(self, problem: Problem, *, width: PositiveInt = 90) -> None:
        super().__init__()
        if problem.per_position:
            raise ValueError("DenseCell needs inputs of one fixed shape, not sequences")
        if problem.kind == "segmentation":
            raise ValueError("DenseCell has one output for each example, not for each position: try Convolution2dCell")
        self.input = nn.Linear(math.prod(problem.input_shape), width, bias=False)
        self.layer = nn.Linear(width, width)
        self.head = nn.Linear(width, problem.n_outputs)

    def embed(self, inputs: Tensor) -> Tensor:
        # W·Ux + b is the same in every application.
        return self.layer(self.input(inputs.flatten(1)))

    def forward(self, z: Tensor, drive: Tensor) -> Tensor:
        return torch.addmm(drive, z, self.layer.weight.T).relu_()

    def linearize(self, z: Tensor, drive: Tensor) -> tuple[Callable[..., Tensor], Sequence[Tensor]]:
        weight = self.layer.weight
        return lambda v, active: (v * active) @ weight, [self.forward(z, drive).sign_()]

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z)
