"""Tasks and cells for the bound that a user might write, right and wrong."""

import math

import torch
from torch import nn
from torch.nn import functional

from deqlab.models.contractive import ContractiveCell
from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.tasks.ellipses import Ellipses
from deqlab.tasks.examples import Examples
from deqlab.tasks.loss_constants import LossConstants
from deqlab.tasks.task import Task


class Bytes(Task):
    """A regression with the default squared loss, and targets up to 255."""

    def problem(self):
        return Problem("regression", (4,), 4)

    def examples(self, split, level):
        inputs = torch.rand(200, 4, generator=torch_stream("bytes", split))
        return Examples(inputs, 255 * inputs)

    def input_bound(self):
        return 2.0


class StatedBytes(Bytes):
    largest: float = 255

    def loss_constants(self, problem, output_bound):
        distance = output_bound + self.largest * math.sqrt(problem.n_outputs)
        return LossConstants(2 * distance / problem.n_outputs, distance**2 / problem.n_outputs)


class FlatBytes(StatedBytes):
    def loss_constants(self, problem, output_bound):
        return super().loss_constants(problem, output_bound)._replace(lipschitz=0.5)


class Signs(Task):
    """Images that are stored as bytes. Their class is whether the first pixel is bright."""

    count: int = 300
    bound: float = 4.0

    def problem(self):
        return Problem("classification", (1, 4, 4), 2)

    def examples(self, split, level):
        pixels = torch.randint(256, (self.count, 1, 4, 4), generator=torch_stream("signs", split), dtype=torch.uint8)
        return Examples(pixels, (pixels[:, 0, 0, 0] > 127).long())

    def collate(self, batch):
        return Examples(batch.inputs / 127.5 - 1, batch.targets)

    def input_bound(self):
        return self.bound


class Weighted(Signs):
    def loss(self, outputs, targets):
        return 1.5 * super().loss(outputs, targets)


class SoftLabels(Signs):
    def examples(self, split, level):
        hard = super().examples(split, level)
        return Examples(hard.inputs, functional.one_hot(hard.targets).float())


class Outlier(Signs):
    """One held-out example is beyond the bound."""

    def collate(self, batch):
        return batch

    def examples(self, split, level):
        examples = Signs.collate(self, super().examples(split, level))
        examples.inputs[-1] *= 10 if split == "test" else 1
        return examples


class BrightEllipses(Ellipses):
    def images(self, split, count):
        return 255 * super().images(split, count)

    def input_bound(self):
        return 255 * super().input_bound()


class Squashed(ContractiveCell):
    def forward(self, z, drive):
        return super().forward(z, drive).tanh()


class StatedSquashed(Squashed):
    """tanh is 1-Lipschitz and keeps zero, so the constants are the same."""

    contraction = ContractiveCell.contraction
    drive_bound = ContractiveCell.drive_bound
    weight_lipschitz = ContractiveCell.weight_lipschitz


class Steep(StatedSquashed):
    def forward(self, z, drive):
        return super().forward(1.5 * z, drive)


class Loud(ContractiveCell):
    def embed(self, inputs):
        return 2 * super().embed(inputs)


class Sensitive(ContractiveCell):
    def weight_lipschitz(self, c_state, c_data):
        return c_data


class Unprojected(ContractiveCell):
    def project(self):
        pass


class OwnHead(ContractiveCell):
    def readout(self, z):
        return 100 * super().readout(z)


class FreeGain(ContractiveCell):
    def __init__(self, problem, *, width: int = 4):
        super().__init__(problem, width=width)
        self.extra = nn.Parameter(torch.ones(()))
