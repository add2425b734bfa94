"""The parallel-beam CT operator, as a sparse matrix of norm at most 1.

The image is the square [−1, 1]², row 0 on top. Beam b at angle θ is the line
x·cos θ + y·sin θ = offset(b). The offsets span the square's diagonal, and the angles [0, π).
"""

import functools
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from deqlab.problem import Problem

_POWER_STEPS = 50


@dataclass(frozen=True)
class Geometry:
    size: int
    angles: int
    beams: int

    def thetas(self) -> NDArray[np.float64]:
        return np.arange(self.angles) * math.pi / self.angles

    def beam_spacing(self) -> float:
        return 2 * math.sqrt(2) / self.beams

    def offsets(self) -> NDArray[np.float64]:
        return (np.arange(self.beams) - (self.beams - 1) / 2) * self.beam_spacing()

    def pixel_centres(self) -> NDArray[np.float64]:
        return (np.arange(self.size) + 0.5) * 2 / self.size - 1


def line_integrals(geometry: Geometry) -> sparse.csr_array:
    """Return the unscaled operator by Joseph's method: interpolate once in each row or column crossed."""
    size, centres = geometry.size, geometry.pixel_centres()
    beams, steps = np.indices((geometry.beams, size))
    blocks = []
    for theta in geometry.thetas():
        # Columns run along x and rows along −y.
        per_column, per_row = math.cos(theta), -math.sin(theta)
        steep = abs(per_column) >= abs(per_row)
        across, along = (per_column, per_row) if steep else (per_row, per_column)
        crossing = ((geometry.offsets()[:, None] - along * centres) / across + 1) * size / 2 - 0.5
        neighbours = np.floor(crossing).astype(int) + np.arange(2)[:, None, None]
        weights = (1 - abs(crossing - neighbours)) * 2 / size / abs(across)
        pixels = steps * size + neighbours if steep else neighbours * size + steps
        inside = (neighbours >= 0) & (neighbours < size)
        entries = weights[inside], (np.broadcast_to(beams, inside.shape)[inside], pixels[inside])
        blocks.append(sparse.coo_array(entries, shape=(geometry.beams, size * size)))
    return sparse.csr_array(sparse.vstack(blocks))


def norm_upper_bound(matrix: sparse.csr_array) -> float:
    """Bound a non-negative matrix's norm from above (Collatz-Wielandt), tightly after power iteration."""
    vector = np.ones(matrix.shape[1])
    for _ in range(_POWER_STEPS):
        vector = matrix.T @ (matrix @ vector)
        vector /= vector.max()
    seen = vector > 0
    return math.sqrt(((matrix.T @ (matrix @ vector))[seen] / vector[seen]).max())


class Radon:
    """A = line integrals / `scale`, acting on flat batches."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        unscaled = line_integrals(geometry)
        self.scale = norm_upper_bound(unscaled)
        self.matrix = unscaled / self.scale
        self._copies: dict[tuple[torch.dtype, torch.device], tuple[Tensor, Tensor]] = {}

    def __deepcopy__(self, _: Any) -> "Radon":
        # It never changes, and torch cannot copy the sparse tensors in it.
        return self

    def project(self, images: Tensor) -> Tensor:
        matrix, transposed = self._like(images)
        result: Tensor = _SparseProduct.apply(images, matrix, transposed)
        return result

    def adjoint(self, sinograms: Tensor) -> Tensor:
        matrix, transposed = self._like(sinograms)
        result: Tensor = _SparseProduct.apply(sinograms, transposed, matrix)
        return result

    @functools.cached_property
    def normal_matrix(self) -> Tensor:
        """AᵀA, dense and in float64."""
        return torch.from_numpy((self.matrix.T @ self.matrix).toarray())

    def filtered_back_projection(self, sinograms: Tensor) -> Tensor:
        """Reconstruct (batch, angles, beams) with the Ram-Lak filter."""
        geometry = self.geometry
        lag = torch.arange(geometry.beams)[:, None] - torch.arange(geometry.beams)
        ramp = torch.where(lag % 2 == 1, -1 / (math.pi * lag) ** 2, 0.25 * (lag == 0)).to(sinograms)
        pixel_area = (2 / geometry.size) ** 2
        return self.adjoint((sinograms @ ramp).flatten(1)) * (self.scale**2 * math.pi / geometry.angles / pixel_area)

    def _like(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        key = batch.dtype, batch.device
        if key not in self._copies:
            self._copies[key] = _to_torch(self.matrix).to(batch), _to_torch(self.matrix.T.tocsr()).to(batch)
        return self._copies[key]


@functools.cache
def radon(geometry: Geometry) -> Radon:
    return Radon(geometry)


def radon_of(problem: Problem) -> Radon:
    return radon(Geometry(math.isqrt(problem.n_outputs), *problem.input_shape))


def _to_torch(matrix: sparse.csr_array) -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        starts, columns, values = (torch.from_numpy(part) for part in (matrix.indptr, matrix.indices, matrix.data))
        return torch.sparse_csr_tensor(starts, columns, values, size=matrix.shape, check_invariants=False)


class _SparseProduct(torch.autograd.Function):
    """Autograd would transpose the sparse matrix again in every backward pass."""

    @staticmethod
    def forward(ctx: Any, batch: Tensor, matrix: Tensor, transposed: Tensor) -> Tensor:
        ctx.transposed = transposed
        return (matrix @ batch.T.contiguous()).T

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return (ctx.transposed @ gradient.T.contiguous()).T, None, None
