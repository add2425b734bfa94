"""Classifiers of images under a known blur A. They take the inputs of `deqlab.tasks.known_blur.KnownBlur`.

Each restores the image, and only the classifier behind that has weights. `GradientCell` and `AdmmCell` have the same
fixed point: the image x ≥ 0 that minimises ‖Ax − y‖² + ridge·‖x‖². The blur acts on rows and columns alike, as Ax = BxB
for a symmetric B, so B's eigenvectors diagonalise it. `LinearMmse` and `PosteriorCell` share a prior of real images.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from deqlab.core.blur import blur_matrix
from deqlab.models.cell import Cell
from deqlab.problem import Problem

# MNIST's statistics, so that a restored digit looks to the classifier as a standardised one does.
_MEAN, _STD = 0.1307, 0.3081
_RELAXATION = 1.7
# Keeps the blurred image's covariance invertible where a pixel is always black, and so has no noise.
_LEAST_VARIANCE = 1e-10


@lru_cache(maxsize=256)
def _spectrum(sigma: float, side: int) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(blur_matrix(sigma, side))
    return vectors, torch.outer(values, values)


def diagonalised(inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return for each example B's eigenvectors, A's eigenvalues, and the blurred image in that basis."""
    sigmas, which = inputs[:, 1, 0, 0].unique(return_inverse=True)
    spectra = [_spectrum(sigma, inputs.shape[-1]) for sigma in sigmas.tolist()]
    vectors, gains = (torch.stack(part).to(inputs)[which] for part in zip(*spectra, strict=True))
    return vectors, gains, vectors.mT @ inputs[:, 0] @ vectors


class _Classifier(nn.Sequential):
    def __init__(self, problem: Problem, width: int) -> None:
        shape = problem.input_shape
        if problem.kind != "classification" or len(shape) != 3 or shape[0] != 2 or shape[1] != shape[2]:
            raise ValueError(f"takes a square image and its σ as two channels, as KnownBlur gives them, not {shape}")
        hidden, head = nn.Linear(shape[1] ** 2, width), nn.Linear(width, problem.n_outputs)
        super().__init__(nn.Flatten(), hidden, nn.ReLU(), head)

    def forward(self, input: Tensor) -> Tensor:
        logits: Tensor = super().forward((input - _MEAN) / _STD)
        return logits


class _Deblurring(Cell):
    def __init__(self, problem: Problem, width: int, ridge: float) -> None:
        super().__init__()
        self.classifier, self.ridge = _Classifier(problem, width), ridge

    def readout(self, z: Tensor) -> Tensor:
        logits: Tensor = self.classifier(z.relu())
        return logits

    def state_picture(self, z: Tensor) -> Tensor:
        return z.clamp(0, 1)[:, None]


class GradientCell(_Deblurring):
    """The second paper's cell: x ← ReLU(x − Aᵀ(Ax − y) − ridge·x). It needs about 1/`ridge` steps for each digit."""

    def __init__(self, problem: Problem, *, width: PositiveInt = 90, ridge: PositiveFloat = 1e-4) -> None:
        super().__init__(problem, width, ridge)

    def embed(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        vectors, gains, blurred = diagonalised(inputs)
        twice_blurred = vectors * gains.diagonal(dim1=1, dim2=2)[:, None] @ vectors.mT
        return vectors @ (gains * blurred) @ vectors.mT, twice_blurred

    def forward(self, z: Tensor, back_projected: Tensor, twice_blurred: Tensor) -> Tensor:
        return ((1 - self.ridge) * z - twice_blurred @ z @ twice_blurred + back_projected).relu()


class AdmmCell(_Deblurring):
    """One step of ADMM with the given `penalty`, in its Douglas-Rachford form: the image is ReLU(z)."""

    def __init__(
        self, problem: Problem, *, width: PositiveInt = 90, ridge: PositiveFloat = 1e-4, penalty: PositiveFloat = 2e-3
    ) -> None:
        super().__init__(problem, width, ridge)
        self.penalty = penalty

    def embed(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        vectors, gains, blurred = diagonalised(inputs)
        inverse = 1 / (gains.square() + self.ridge + self.penalty)
        return inverse * gains * blurred, self.penalty * inverse, vectors

    def forward(self, z: Tensor, of_data: Tensor, kept: Tensor, vectors: Tensor) -> Tensor:
        # |z| is z reflected in its projection.
        fitted = vectors @ torch.addcmul(of_data, kept, vectors.mT @ z.abs() @ vectors) @ vectors.mT
        return z + _RELAXATION * (fitted - z.relu())


class Wiener(nn.Module):
    """The same classifier behind the ridge filter, which minimises the same sum without x ≥ 0, in one step.

    That is the Wiener filter of images that are white noise. `LinearMmse` is the one of the real images.
    """

    def __init__(self, problem: Problem, *, width: PositiveInt = 90, ridge: PositiveFloat = 1e-4) -> None:
        super().__init__()
        self.classifier, self.ridge = _Classifier(problem, width), ridge

    def restore(self, inputs: Tensor) -> Tensor:
        vectors, gains, blurred = diagonalised(inputs)
        return vectors @ (gains * blurred / (gains.square() + self.ridge)) @ vectors.mT

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.restore(inputs))
        return logits


class ClippedWiener(Wiener):
    """The ridge filter with its negative pixels set to zero, so that it too knows that x ≥ 0."""

    def restore(self, inputs: Tensor) -> Tensor:
        return super().restore(inputs).relu()


class _Posterior(NamedTuple):
    """The Gaussian posterior of a flat image, given its blurred one y. Its mean is `weight`·y + `bias`."""

    weight: Tensor
    bias: Tensor
    covariance: Tensor


class LinearMmse(nn.Module):
    """The same classifier behind the affine filter of least mean squared error: the textbook Wiener estimator.

    It needs the recipe `deqlab.training.image_prior:ImagePrior`, which calls `fit_prior` before the first update.
    """

    mean: Tensor
    covariance: Tensor
    noise: Tensor

    def __init__(self, problem: Problem, *, width: PositiveInt = 90) -> None:
        super().__init__()
        self.classifier, self.side = _Classifier(problem, width), problem.input_shape[1]
        self.register_buffer("mean", torch.zeros(self.side**2))
        self.register_buffer("covariance", torch.eye(self.side**2))
        # Until `fit_prior`, a large noise keeps the filter from amplifying rounding errors in the checks at start-up.
        self.register_buffer("noise", torch.ones(()))
        self._maps: dict[tuple[object, ...], tuple[Tensor, ...]] = {}
        self.register_load_state_dict_post_hook(_forget_maps)

    def fit_prior(self, sharp: Tensor, noise: float) -> None:
        """Keep the moments of the `sharp` images. A blurred pixel has Gaussian noise of `noise` times its value."""
        pixels = sharp.flatten(1).double()
        self.mean.copy_(pixels.mean(0))
        self.covariance.copy_(pixels.T.cov(correction=0))
        self.noise.fill_(noise)
        self._maps.clear()

    def _posterior(self, sigma: float) -> _Posterior:
        mean, covariance, noise = (moment.cpu().double() for moment in (self.mean, self.covariance, self.noise))
        blur = torch.kron(blur_matrix(sigma, self.side), blur_matrix(sigma, self.side))
        blurred_mean, cross = blur @ mean, blur @ covariance
        signal = cross @ blur.T
        variances = noise**2 * (signal.diagonal() + blurred_mean**2) + _LEAST_VARIANCE
        weight = torch.linalg.solve(signal + variances.diag(), cross).T
        return _Posterior(weight, mean - weight @ blurred_mean, covariance - weight @ cross)

    def mapped(self, images: Tensor, sigmas: Tensor, affine: Callable[[_Posterior], tuple[Tensor, ...]]) -> Tensor:
        """Apply to each of the flat `images` the weight and any bias that `affine` makes of the posterior at its σ."""
        distinct = sigmas.unique().tolist()
        if len(distinct) != 1:
            results = torch.empty_like(images)
            for rows in (sigmas == sigma for sigma in distinct):
                results[rows] = self.mapped(images[rows], sigmas[rows], affine)
            return results
        key = affine, distinct[0], images.dtype, images.device
        if key not in self._maps:
            # The count of FLOPs prices every batch like the first, which alone does this work.
            with _disable_current_modes():
                self._maps[key] = tuple(part.to(images) for part in affine(self._posterior(distinct[0])))
        return nn.functional.linear(images, *self._maps[key])

    def restore(self, inputs: Tensor) -> Tensor:
        if self.training and torch.is_grad_enabled() and not self.mean.any():
            raise ValueError('it has no prior. Set train: {recipe: {class: "deqlab.training.image_prior:ImagePrior"}}')
        return self.mapped(inputs[:, 0].flatten(1), inputs[:, 1, 0, 0], _to_the_mean).view_as(inputs[:, 0])

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.restore(inputs))
        return logits


def _to_the_mean(posterior: _Posterior) -> tuple[Tensor, ...]:
    return posterior.weight, posterior.bias


def _forget_maps(model: LinearMmse, _: object) -> None:
    model._maps.clear()


class ClippedMmse(LinearMmse):
    """The linear filter's image clipped to [0, 1], so that it knows all that `PosteriorCell` does."""

    def restore(self, inputs: Tensor) -> Tensor:
        return super().restore(inputs).clamp(0, 1)


class PosteriorCell(Cell):
    """One step of ADMM towards the most probable image in [0, 1], under the posterior whose mean `LinearMmse` gives.

    That image is clip(z). The state starts at the mean, and so the first image is that of `ClippedMmse`. It needs the
    recipe of `LinearMmse`.

    Args:
        problem: The shapes of `KnownBlur`.
        width: The size of the classifier's hidden layer.
        penalty: ADMM's penalty on a pixel, times that pixel's posterior variance. It changes only the speed.
    """

    def __init__(self, problem: Problem, *, width: PositiveInt = 90, penalty: PositiveFloat = 5) -> None:
        super().__init__()
        self.linear, self.penalty = LinearMmse(problem, width=width), penalty

    def embed(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.linear.restore(inputs).flatten(1), inputs[:, 1, 0, 0]

    def initial_state(self, *injected: Tensor) -> Tensor:
        return injected[0].clone()

    def _proximal(self, posterior: _Posterior) -> tuple[Tensor, ...]:
        """Return the weight of the posterior's proximal map. It does not invert the covariance, which is singular."""
        slack = (posterior.covariance.diagonal() + _LEAST_VARIANCE) / self.penalty
        return (torch.linalg.solve(posterior.covariance + slack.diag(), posterior.covariance).T,)

    def forward(self, z: Tensor, mean: Tensor, sigmas: Tensor) -> Tensor:
        image = z.clamp(0, 1)
        fitted = mean + self.linear.mapped(2 * image - z - mean, sigmas, self._proximal)
        return z + _RELAXATION * (fitted - image)

    def readout(self, z: Tensor) -> Tensor:
        logits: Tensor = self.linear.classifier(z.clamp(0, 1))
        return logits

    def state_picture(self, z: Tensor) -> Tensor:
        return z.clamp(0, 1).view(-1, 1, self.linear.side, self.linear.side)


class Blurred(nn.Module):
    """The same classifier on the blurred image. It makes no use of σ."""

    def __init__(self, problem: Problem, *, width: PositiveInt = 90) -> None:
        super().__init__()
        self.classifier = _Classifier(problem, width)

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.classifier(inputs[:, 0])
        return logits
