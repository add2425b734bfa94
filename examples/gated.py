"""A gated cell. cells.yaml compares it with the built-in dense one."""

import math

import torch
from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.problem import Problem


class Gated(Cell):
    def __init__(self, problem: Problem, *, width: int = 64) -> None:
        super().__init__()
        self.input = nn.Linear(math.prod(problem.input_shape), width)
        self.layer = nn.Linear(width, 2 * width)
        self.head = nn.Linear(width, problem.n_outputs)

    def embed(self, inputs: Tensor) -> Tensor:
        return self.input(inputs.flatten(1))

    def forward(self, z: Tensor, u: Tensor) -> Tensor:
        value, gate = self.layer(z).chunk(2, dim=1)
        return torch.tanh(value + u) * gate.sigmoid()

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z)
