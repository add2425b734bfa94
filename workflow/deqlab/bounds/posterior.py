"""Gaussian distributions over implicit classifiers: a dense one on fixed features, and one over any cell's weights."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from deqlab.core.blur import blur
from deqlab.models.ball import LEAK, leaky_slopes
from deqlab.models.cell import Cell
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy
from deqlab.models.state import State
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.examples import Examples

_CONTRACTION = 0.9
# The surrogate of the 0-1 error is 1 − p(label), with the logits sharpened by this factor.
_SHARPNESS = 3.0
# Of the edge features.
_ORIENTATIONS = 8
_GRID = 7
_CHUNK = 2_000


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
        # On the CPU, so that a seed gives the same weights on every device.
        noise = torch.randn_like(self.mean, device="cpu").to(self.mean.device)
        return torch.addcmul(self.mean, self.log_ratio.exp(), noise, value=self.prior_scale)

    def kl(self) -> Tensor:
        # `expm1` would take seventeen times as long. A certificate's KL is computed in float64, which does not need it.
        spread = ((2 * self.log_ratio).exp() - 1).sub(self.log_ratio, alpha=2).sum()
        return 0.5 * (functional.mse_loss(self.mean, self.prior_mean, reduction="sum") / self.prior_scale**2 + spread)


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
        """Return smooth surrogates of the certificate and of the error, once the share `done` of training is over.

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


def edges(images: Tensor) -> Tensor:
    """Return the strength of edges in 8 directions, pooled on a 7 × 7 grid, standardised per image."""
    return torch.cat([_edges(chunk.mean(1, keepdim=True)) for chunk in images.split(_CHUNK)])


def _edges(images: Tensor) -> Tensor:
    down, right = torch.gradient(images, dim=(2, 3))
    directions = torch.arange(_ORIENTATIONS).view(-1, 1, 1) * 2 * math.pi / _ORIENTATIONS
    # The gradient's size, shared out among the directions near its own.
    size = torch.hypot(down, right)
    closeness = ((right * directions.cos() + down * directions.sin()) / size.clamp(min=1e-12)).relu() ** 4
    smooth = blur(size * closeness, images.shape[-1] / _GRID / 3)
    pooled = functional.adaptive_avg_pool2d(smooth, _GRID).sqrt().flatten(1)
    return functional.layer_norm(pooled, pooled.shape[1:])


# The dense classifier's possible inputs. They are fixed and use no data, so they cost no KL.
FEATURES: dict[str, Callable[[Tensor], Tensor]] = {"pixels": lambda images: images.flatten(1), "edges": edges}


class RandomisedCell(RandomCell):
    """Takes the trainable parameters out of `cell`, and puts drawn tensors in their places.

    Prior and posterior start out centred on the cell's initial weights.
    """

    def __init__(self, cell: Cell, prior_scale: float) -> None:
        trainable = {name: weight for name, weight in cell.named_parameters() if weight.requires_grad}
        # A module's name cannot hold a dot.
        block_of = {id(weight): name.replace(".", "-") for name, weight in trainable.items()}
        super().__init__({block_of[id(weight)]: _around(weight, prior_scale) for weight in trainable.values()})
        self.cell = cell
        # A tied weight has one block and several places.
        self.places = [
            (module, name, block_of[id(weight)], weight.shape)
            for module in cell.modules()
            for name, weight in module.named_parameters(recurse=False, remove_duplicate=False)
            if weight.requires_grad
        ]
        for module, name, _, _ in self.places:
            delattr(module, name)
        with torch.no_grad():
            self.draw(at_mean=True)

    def draw(self, at_mean: bool = False) -> None:
        super().draw(at_mean)
        for module, name, block, shape in self.places:
            setattr(module, name, self.drawn[block].view(shape))

    def embed(self, inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.cell.embed(inputs)

    def initial_state(self, *injected: Tensor) -> State:
        return self.cell.initial_state(*injected)

    def forward(self, z: State, /, *injected: Any, **_: Any) -> State:
        state: State = self.cell(z, *injected)
        return state

    def operator(self) -> Callable[..., State]:
        return self.cell.operator()

    def readout(self, z: State) -> Tensor:
        return self.cell.readout(z)


def _around(weight: Tensor, prior_scale: float) -> GaussianBlock:
    block = GaussianBlock(1, weight.numel(), prior_scale)
    with torch.no_grad():
        block.mean.copy_(weight.flatten())
        block.prior_mean.copy_(block.mean)
    return block


@torch.no_grad()
def check_randomised(cell: Cell, inputs: Tensor) -> None:
    """Raise ValueError unless `cell` can be certified. It is left without its parameters."""
    if cell.files():
        raise ValueError("it reads files, which may have been made from the certifying examples")
    if not any(weight.requires_grad for weight in cell.parameters()):
        raise ValueError("it has no weights to draw")
    expected = Network(cell, FixedDepth(2)).eval()(inputs)
    outputs = Network(RandomisedCell(cell, 1), FixedDepth(2)).eval()(inputs)
    if not torch.allclose(outputs, expected, rtol=1e-4, atol=1e-5):
        raise ValueError("its outputs change when plain tensors take the places of its parameters")
