"""A Gaussian distribution over convolutional equilibrium classifiers."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from deqlab.bounds.posterior import GaussianBlock, RandomCell
from deqlab.config.certificate import Certificate
from deqlab.models.policy import DepthPolicy
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.examples import Examples

_STRIDE, _POOL, _STATE_KERNEL = 2, 2, 3
# Each scale of a data-free prior is e^(k·step) times its first value, for k from −16 to 15.
_SCALE_STEP, _SCALE_CHOICES = 0.15, 32
# Training unrolls the cell, with the gradient through the last calls, and pays for a last step that still moves.
_UNROLLED = FixedDepth(6, {"method": "truncated", "steps": 3})
_RESIDUAL_WEIGHT = 0.1
# A softmax is the argmax under Gumbel noise, whose standard deviation is this.
_GUMBEL = math.pi / math.sqrt(6)
# How kl⁻¹ trades the budget for the error, when the bound is about four times the error.
_BUDGET_WEIGHT = 0.7
# Over this share of training the budget's weight rises from zero, or weights would return to the prior unused.
_WARM_UP, _CROSS_ENTROPY_WEIGHT = 0.2, 0.2


class CosineBlock(GaussianBlock):
    """Kernels of shape (*leading, *size), as sums of cosine patterns with Gaussian coefficients.

    Smooth kernels need few patterns, and so cost little KL. A data-free prior has mean zero, and a scale for each
    frequency that training picks from a grid. The KL divergence does not depend on it: it scales the posterior too.
    """

    patterns: Tensor
    frequencies: Tensor

    def __init__(
        self, leading: Sequence[int], size: Sequence[int], highest: int, scale: float, noise: float | None
    ) -> None:
        """`noise` is a learned prior's standard deviation as a share of `scale`, and None for a data-free prior."""
        down, across = map(_cosines, size)
        pairs = [(i, j) for i in range(len(down)) for j in range(len(across)) if i + j <= highest]
        super().__init__(math.prod(leading), len(pairs), noise or 1.0)
        self.shape, self.scale = (*leading, *size), scale
        self.register_buffer("patterns", torch.stack([down[i].outer(across[j]).flatten() for i, j in pairs]), False)
        self.register_buffer("frequencies", torch.tensor([i + j for i, j in pairs]), False)
        self.log_scales = nn.Parameter(torch.zeros(max(map(sum, pairs)) + 1), requires_grad=noise is None)
        with torch.no_grad():
            self.mean.normal_()
            self.prior_mean.zero_()
            self.log_ratio.fill_(0 if noise else -1)

    def scales(self) -> Tensor:
        """Return each pattern's scale, which lies on the grid. The gradient ignores the rounding."""
        steps = (self.log_scales / _SCALE_STEP).clamp(-_SCALE_CHOICES // 2, _SCALE_CHOICES // 2 - 1)
        on_grid = steps.detach().round() + (steps - steps.detach())
        return self.scale * (_SCALE_STEP * on_grid).exp()[self.frequencies]

    def draw(self, at_mean: bool = False) -> Tensor:
        return ((super().draw(at_mean) * self.scales()) @ self.patterns).view(self.shape)


def _cosines(length: int) -> Tensor:
    """Return the orthonormal basis of the discrete cosine transform, one pattern in each row."""
    index = torch.arange(length)
    return functional.normalize(torch.cos(math.pi * index[:, None] * (index + 0.5) / length))


class ConvolutionalCell(RandomCell):
    """z ← σ(W ∗ z + u) on a grid of a quarter of the image's side, with a linear head.

    u is a strided convolution of the pixels, a ReLU and average pooling. With `rotations`, each kernel also acts turned
    by right angles, so that one set of weights makes several channels. Without `is_recurrent` there is no W.
    Nothing makes W contract: the solver and its cap are part of the classifier.
    """

    def __init__(self, image: Sequence[int], n_classes: int, settings: Certificate, is_recurrent: bool) -> None:
        shapes, width = settings.convolution, settings.width
        kernels, noise = width // shapes.rotations, settings.prior_scale if settings.prior == "learned" else None
        grid = [side // (_STRIDE * _POOL) for side in image[1:]]
        first = 1 / (shapes.kernel * math.sqrt(image[0]))
        blocks = {
            "U": CosineBlock((kernels, image[0]), [shapes.kernel] * 2, shapes.frequencies, first, noise),
            "b": CosineBlock((2, kernels), (1, 1), 0, 0.1, noise),
            "head": CosineBlock((n_classes, width), grid, shapes.head_frequencies, 0.3, noise),
        }
        blocks["head"].mean.data.mul_(0.3)
        if is_recurrent:
            scale = 0.3 / (_STATE_KERNEL * math.sqrt(width))
            blocks["W"] = CosineBlock((kernels, kernels, shapes.rotations), [_STATE_KERNEL] * 2, 4, scale, noise)
        super().__init__(blocks)
        self.cosine_blocks, self.rotations, self.jitter = blocks, shapes.rotations, shapes.jitter

    def priors_to_choose_from(self) -> float:
        learnt = (block.log_scales for block in self.cosine_blocks.values() if block.log_scales.requires_grad)
        return float(_SCALE_CHOICES ** sum(map(len, learnt)))

    def draw(self, at_mean: bool = False) -> None:
        super().draw(at_mean)
        drawn, turns = self.drawn, range(self.rotations)
        quarters = 4 // self.rotations
        drawn["U"] = torch.stack([drawn["U"].rot90(turn * quarters, (2, 3)) for turn in turns], 1).flatten(0, 1)
        drawn["b"] = drawn["b"].flatten(1).repeat_interleave(self.rotations, 1)
        if "W" in drawn:
            turned = [drawn["W"].rot90(turn * quarters, (3, 4)).roll(turn, 2) for turn in turns]
            drawn["W"] = _channels_last(torch.stack(turned, 1).flatten(2, 3).flatten(0, 1))

    def embed(self, inputs: Tensor) -> Tensor:
        # From 0 to 1 in each image, so that the padding continues a black background.
        low, high = inputs.amin((1, 2, 3), keepdim=True), inputs.amax((1, 2, 3), keepdim=True)
        pixels, kernels = (inputs - low) / (high - low).clamp(min=1e-6), _channels_last(self.drawn["U"])
        strided = functional.conv2d(pixels, kernels, self.drawn["b"][0], _STRIDE, (kernels.shape[-1] - _STRIDE) // 2)
        return _channels_last(functional.avg_pool2d(strided.relu(), _POOL) + self.drawn["b"][1, :, None, None])

    def forward(self, z: Tensor, drive: Tensor) -> Tensor:
        if "W" not in self.drawn:
            return _squashed(drive)
        return _squashed(functional.conv2d(z, self.drawn["W"], padding=_STATE_KERNEL // 2) + drive)

    def readout(self, z: Tensor) -> Tensor:
        return z.flatten(1) @ self.drawn["head"].flatten(1).T

    def prior_loss(self, policy: DepthPolicy, batch: Examples) -> Tensor:
        state, residual_penalty = self._unrolled(_jittered(batch.inputs, self.jitter) if self.jitter else batch.inputs)
        return functional.cross_entropy(self.readout(state), batch.targets) + residual_penalty

    def posterior_loss(
        self, policy: DepthPolicy, batch: Examples, budget: Tensor, done: float
    ) -> tuple[Tensor, Tensor]:
        state, residual_penalty = self._unrolled(batch.inputs)
        means, variances = self.logit_moments(state)
        log_right = -functional.cross_entropy(
            _GUMBEL * means * variances.mean(1, keepdim=True).rsqrt(), batch.targets, reduction="none"
        )
        error, warm = 1 - log_right.exp().mean(), min(1, done / _WARM_UP)
        early = -_CROSS_ENTROPY_WEIGHT * log_right.mean()
        return error + residual_penalty + warm * _BUDGET_WEIGHT * budget + (1 - warm) * early, error

    def logit_moments(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits' means and variances over draws of the head, so that training need not sample those."""
        head = self.cosine_blocks["head"]
        features = (state.flatten(2) @ head.patterns.T * head.scales()).flatten(1)
        means, spreads = (part.view(head.shape[0], -1) for part in (head.mean, head.prior_scale * head.log_ratio.exp()))
        return features @ means.T, features.square() @ spreads.square().T + 1e-12

    def _unrolled(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return a state near the fixed point, and a penalty on its relative residual."""
        drive = self.embed(inputs)
        if "W" not in self.drawn:
            return _squashed(drive), drive.new_zeros(())
        before = _UNROLLED.run(self, _squashed(drive), [drive]).state
        state = self.forward(before, drive)
        moved, size = (part.square().sum((1, 2, 3)) for part in (state - before, state))
        return state, _RESIDUAL_WEIGHT * (moved / (size + 1e-9) + 1e-6).sqrt().mean()


def _jittered(images: Tensor, size: float) -> Tensor:
    maps = torch.eye(2, 3) + size * (2 * torch.rand(len(images), 2, 3) - 1)
    grid = functional.affine_grid(maps.to(images), list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _squashed(values: Tensor) -> Tensor:
    """Return σ: a ReLU, after which each position's channels shrink to a norm below 1, so that no state can blow up."""
    positive = values.relu()
    return positive * (1 + positive.square().sum(1, keepdim=True)).rsqrt()


def _channels_last(tensor: Tensor) -> Tensor:
    """A CPU convolves small images about twice as fast in this layout."""
    return tensor.to(memory_format=torch.channels_last)
