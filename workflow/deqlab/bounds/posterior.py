"""A Gaussian distribution over contractive implicit classifiers."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from deqlab.models.cell import Cell
from deqlab.models.leaky import LEAK, leaky_slopes

_CONTRACTION = 0.9


class GaussianBlock(nn.Module):
    """Independent Gaussian weights, with a Gaussian prior that starts out equal to them."""

    prior_mean: Tensor

    def __init__(self, rows: int, columns: int, scale: float) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.randn(rows, columns) / math.sqrt(columns))
        self.log_ratio = nn.Parameter(torch.zeros(rows, columns))
        self.prior_scale = scale
        self.register_buffer("prior_mean", self.mean.detach().clone())

    def draw(self) -> Tensor:
        return torch.addcmul(self.mean, self.log_ratio.exp(), torch.randn_like(self.mean), value=self.prior_scale)

    def kl(self) -> Tensor:
        shift = ((self.mean - self.prior_mean) / self.prior_scale).square()
        return 0.5 * (shift + torch.expm1(2 * self.log_ratio) - 2 * self.log_ratio).sum()


class GaussianCell(Cell):
    """x ← σ(Wx + Ud + b) with a linear head, and fresh weights at each `draw`.

    A drawn W is scaled down to a Frobenius norm of at most 0.9, so every draw is a contraction.
    That scaling belongs to the predictor; the KL divergence is between the unscaled Gaussians.
    """

    def __init__(self, n_inputs: int, width: int, n_classes: int, prior_scale: float) -> None:
        super().__init__()
        shapes = {"W": (width, width), "U": (width, n_inputs + 1), "head": (n_classes, width)}
        self.blocks = {name: GaussianBlock(*shape, prior_scale) for name, shape in shapes.items()}
        self.registered = nn.ModuleDict(self.blocks)
        self.drawn: dict[str, Tensor] = {}

    def draw(self) -> None:
        self.drawn = {name: block.draw() for name, block in self.blocks.items()}
        self.drawn["W"] = self.drawn["W"] * (_CONTRACTION / self.drawn["W"].norm()).clamp(max=1)

    def kl(self) -> Tensor:
        return torch.stack([block.kl() for block in self.blocks.values()]).sum()

    def learn_scales(self, learn: bool) -> None:
        for block in self.blocks.values():
            block.log_ratio.requires_grad_(learn)

    def centre_prior(self) -> None:
        """Move the prior's mean to the present one."""
        for block in self.blocks.values():
            block.prior_mean.copy_(block.mean.detach())

    def embed(self, inputs: Tensor) -> Tensor:
        # The last column of U is the bias b.
        return functional.pad(inputs, (0, 1), value=1) @ self.drawn["U"].T

    def forward(self, z: Tensor, drive: Tensor) -> Tensor:
        return functional.leaky_relu(torch.addmm(drive, z, self.drawn["W"].T), LEAK)

    def linearize(self, z: Tensor, drive: Tensor) -> tuple[Callable[..., Tensor], Sequence[Tensor]]:
        matrix = self.drawn["W"]
        return lambda v, slopes: (v * slopes) @ matrix, [leaky_slopes(self.forward(z, drive), LEAK)]

    def readout(self, z: Tensor) -> Tensor:
        return z @ self.drawn["head"].T
