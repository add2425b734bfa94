"""Cells, policies and plain models that a user might write."""

import math

import torch
from torch import nn

from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.solvers import Dropout


class Tanh(Cell):
    def __init__(self, problem, *, width: int = 6, dropout: float = 0.0):
        super().__init__()
        self.input = nn.Linear(math.prod(problem.input_shape), width)
        self.layer, self.drop = nn.Linear(width, width), Dropout(dropout) if dropout else nn.Identity()
        self.head = nn.Linear(width, problem.n_outputs)

    def embed(self, inputs):
        return self.input(inputs.flatten(1))

    def forward(self, z, u):
        return self.drop(torch.tanh(self.layer(z) / 2 + u))

    def readout(self, z):
        return self.head(z)


class TwoParts(Tanh):
    """`Tanh`, with its state cut in two."""

    def initial_state(self, u):
        return torch.zeros_like(u[:, :2]), torch.zeros_like(u[:, 2:])

    def forward(self, z, u):
        whole = super().forward(torch.cat(z, 1), u)
        return whole[:, :2], whole[:, 2:]

    def readout(self, z):
        return self.head(torch.cat(z, 1))


class Net(nn.Sequential):
    """A plain model that makes its first weights late, and takes any options."""

    def __init__(self, problem, **options):
        width = options.get("width", 5)
        layers = nn.Flatten(), nn.LazyLinear(width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.3)
        super().__init__(*layers, nn.Linear(width, problem.n_outputs))


class Loop(DepthPolicy):
    def __init__(self, steps: int = 3):
        self.steps = steps

    def run(self, cell, start, injected):
        z = start
        for _ in range(self.steps):
            z = cell(z, *injected)
        return Settled.after(z, self.steps)


class Remembering(Loop):
    """Applies the cell that it was bound to, and not the one that it is given."""

    def bind(self, cell):
        self.cell = cell

    def run(self, cell, start, injected):
        return super().run(self.cell, start, injected)
