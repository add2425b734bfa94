"""Classifiers of images under a known blur A. They take the inputs of `deqlab.tasks.known_blur.KnownBlur`.

Both cells have the same fixed point: the image x ≥ 0 that minimises ‖Ax − y‖² + ridge·‖x‖². Only the classifier
behind it has weights. The blur acts on rows and columns alike, as Ax = BxB for a symmetric B, so B's eigenvectors
diagonalise it.
"""

from functools import lru_cache

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from deqlab.core.blur import blur_matrix
from deqlab.core.problem import Problem
from deqlab.models.cell import Cell

# MNIST's own, so that a restored digit looks to the classifier as a standardised one does.
_MEAN, _STD = 0.1307, 0.3081
_RELAXATION = 1.7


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
    """The same classifier behind the Wiener filter, which minimises the same sum without x ≥ 0, in one step."""

    def __init__(self, problem: Problem, *, width: PositiveInt = 90, ridge: PositiveFloat = 1e-4) -> None:
        super().__init__()
        self.classifier, self.ridge = _Classifier(problem, width), ridge

    def restore(self, inputs: Tensor) -> Tensor:
        vectors, gains, blurred = diagonalised(inputs)
        return vectors @ (gains * blurred / (gains.square() + self.ridge)) @ vectors.mT

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.restore(inputs))
        return logits


class Blurred(nn.Module):
    """The same classifier on the blurred image. It makes no use of σ."""

    def __init__(self, problem: Problem, *, width: PositiveInt = 90) -> None:
        super().__init__()
        self.classifier = _Classifier(problem, width)

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.classifier(inputs[:, 0])
        return logits
