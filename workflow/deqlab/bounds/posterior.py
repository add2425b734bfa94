"""Gaussian distributions over implicit classifiers, and the dense one."""

import math
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from deqlab.models.ball import LEAK, leaky_slopes
from deqlab.models.cell import Cell
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy
from deqlab.tasks.examples import Examples

_CONTRACTION = 0.9
# The surrogate of the 0-1 error is 1 − p(label), with the logits sharpened by this factor.
_SHARPNESS = 3.0


class GaussianBlock(nn.Module):
    """Independent Gaussian weights, with a Gaussian prior that starts out equal to them."""

    prior_mean: Tensor

    def __init__(self, rows: int, columns: int, scale: float) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.randn(rows, columns) / math.sqrt(columns))
        self.log_ratio = nn.Parameter(torch.zeros(rows, columns))
        self.prior_scale = scale
        self.register_buffer("prior_mean", self.mean.detach().clone())

    def draw(self, at_mean: bool = False) -> Tensor:
        if at_mean:
            return self.mean
        return torch.addcmul(self.mean, self.log_ratio.exp(), torch.randn_like(self.mean), value=self.prior_scale)

    def kl(self) -> Tensor:
        shift = ((self.mean - self.prior_mean) / self.prior_scale).square()
        return 0.5 * (shift + torch.expm1(2 * self.log_ratio) - 2 * self.log_ratio).sum()


class RandomCell(Cell):
    """A cell whose weights are drawn afresh at each `draw`."""

    def __init__(self, blocks: Mapping[str, GaussianBlock]) -> None:
        super().__init__()
        self.blocks = dict(blocks)
        self.registered = nn.ModuleDict(self.blocks)
        self.drawn: dict[str, Tensor] = {}

    def draw(self, at_mean: bool = False) -> None:
        self.drawn = {name: block.draw(at_mean) for name, block in self.blocks.items()}

    def kl(self) -> Tensor:
        return torch.stack([block.kl() for block in self.blocks.values()]).sum()

    def priors_to_choose_from(self) -> float:
        """Return the number of priors among which the certifying examples pick one during training."""
        return 1

    def learn_scales(self, learn: bool) -> None:
        for block in self.blocks.values():
            block.log_ratio.requires_grad_(learn)

    def centre_prior(self) -> None:
        """Move the prior's mean to the present one."""
        for block in self.blocks.values():
            block.prior_mean.copy_(block.mean.detach())

    def prior_loss(self, policy: DepthPolicy, batch: Examples) -> Tensor:
        """Return the loss of the drawn weights that trains a learned prior."""
        return functional.cross_entropy(Network(self, policy)(batch.inputs), batch.targets)

    def posterior_loss(
        self, policy: DepthPolicy, batch: Examples, budget: Tensor, done: float
    ) -> tuple[Tensor, Tensor]:
        """Return a smooth stand-in for the certificate, and one for the error, when the share `done` of training is.

        This one relaxes kl⁻¹(e, c) to e + √(2ec) + c, which is close for small errors.
        """
        logits = Network(self, policy)(batch.inputs)
        right = (_SHARPNESS * logits).softmax(1).gather(1, batch.targets[:, None])
        error = (1 - right).mean().clamp(min=1e-3)
        return error + (2 * error * budget).sqrt() + budget, error


class GaussianCell(RandomCell):
    """x ← σ(Wx + Ud + b) with a linear head.

    A drawn W is scaled down to a Frobenius norm of at most 0.9, so every draw is a contraction.
    That scaling belongs to the predictor; the KL divergence is between the unscaled Gaussians.
    """

    def __init__(self, n_inputs: int, width: int, n_classes: int, prior_scale: float) -> None:
        shapes = {"W": (width, width), "U": (width, n_inputs + 1), "head": (n_classes, width)}
        super().__init__({name: GaussianBlock(*shape, prior_scale) for name, shape in shapes.items()})

    def draw(self, at_mean: bool = False) -> None:
        super().draw(at_mean)
        self.drawn["W"] = self.drawn["W"] * (_CONTRACTION / self.drawn["W"].norm()).clamp(max=1)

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
