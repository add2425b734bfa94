"""ADMM, for the cells whose fixed point minimises a quadratic over a box.

If M is symmetric and σ projects onto a box, x = σ(Mx + u) says that x minimises ½xᵀ(I − M)x − uᵀx there. Iterating the
cell takes about κ steps for each digit, where κ is the condition number of I − M. ADMM takes about √κ.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from deqlab.models.ball import BallCell
from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.models.state import State

# The matrices are dense. This is the size of the second paper's images.
MAX_SIZE = 128**2
_RELAXATION = 1.8
# The penalty is this times the geometric mean of the extreme eigenvalues: the fastest of those tried on CT.
_PENALTY = 0.45
_SYMMETRY_TOLERANCE = 1e-10


@dataclass(frozen=True)
class BoxQuadratic:
    """Minimise ½xᵀHx − bᵀx over 0 ≤ x ≤ `upper`, for many b. H's eigenvalues lie within `curvatures`."""

    hessian: Tensor
    curvatures: tuple[float, float]
    upper: float = 1.0

    @property
    def penalty(self) -> float:
        return _PENALTY * math.sqrt(math.prod(self.curvatures))

    def project(self, points: Tensor) -> Tensor:
        return points.clamp(0, self.upper)

    def iterate(self, targets: Tensor, steps: int) -> Tensor:
        """Return a point for each row b of `targets`, whose projection is near the minimum. It is differentiable.

        This is ADMM in its Douglas-Rachford form, where the point is the iterate plus its scaled multiplier.
        """
        inverse, mixing = self._matrices
        points = targets @ inverse
        offset = _RELAXATION * points
        for _ in range(steps):
            reflected = points.lerp(self.project(points), 2)
            points = offset.add(points, alpha=1 - _RELAXATION / 2).addmm_(reflected, mixing)
        return points

    def distance(self, points: Tensor, targets: Tensor) -> Tensor:
        """Bound how far the projection x of each point lies from the exact minimum, however the point was computed.

        point − x is normal to the box at x, so g = Hx − b + penalty·(point − x) is a subgradient there. The error e
        then has eᵀHe ≤ gᵀe, which is an ellipsoid around H⁻¹g/2.
        """
        projected = self.project(points)
        subgradient = projected @ self.hessian - targets + self.penalty * (points - projected)
        newton_step = subgradient @ self._inverse
        energy = (newton_step * subgradient).sum(1).clamp(min=0)
        return (newton_step.norm(dim=1) + (energy / self.curvatures[0]).sqrt()) / 2

    @cached_property
    def _matrices(self) -> tuple[Tensor, Tensor]:
        identity = torch.eye(len(self.hessian), dtype=self.hessian.dtype, device=self.hessian.device)
        inverse = torch.linalg.inv(self.hessian + self.penalty * identity)
        return inverse, _RELAXATION * (self.penalty * inverse - identity / 2)

    @cached_property
    def _inverse(self) -> Tensor:
        return torch.linalg.inv(self.hessian)


def quadratic_of(cell: BallCell) -> BoxQuadratic:
    """Return the problem that the cell solves with its present weights. Its b is the embedded input."""
    hessian = -cell.matrix()
    hessian.diagonal().add_(1)
    curvatures = (1 - cell.contraction(), 1 + cell.contraction())
    return BoxQuadratic(hessian, curvatures, upper=1.0 if cell.is_clipped else math.inf)


@torch.no_grad()
def check_quadratic(cell: Cell) -> None:
    """Raise ValueError unless the cell's fixed point minimises a quadratic over a box."""
    name = type(cell).__name__
    if not isinstance(cell, BallCell):
        raise ValueError(f"ADMM needs a subclass of deqlab.models.ball.BallCell, not {name}")
    if cell.state_size > MAX_SIZE:
        raise ValueError(f"ADMM takes states of up to {MAX_SIZE:,} entries, and {name}'s has {cell.state_size:,}")
    if not cell.has_plain_layer() or (cell.leak and not cell.is_clipped):
        raise ValueError(f"ADMM needs a layer that ends in a ReLU or in clipping, and {name}'s may not")
    matrix = cell.in_float64().matrix()
    if (matrix - matrix.T).abs().max() > _SYMMETRY_TOLERANCE:
        raise ValueError(f"ADMM needs a layer whose linear part is symmetric, and {name}'s is not")


class Admm(DepthPolicy):
    """Takes `steps` of ADMM, whatever the `start`, and trains through them."""

    def __init__(self, steps: int) -> None:
        self.steps = steps

    def bind(self, cell: Cell) -> None:
        check_quadratic(cell)

    def supports_damping_and_dropout(self, cell: Cell) -> bool:
        return False

    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        assert isinstance(cell, BallCell)
        quadratic, (targets,) = quadratic_of(cell), injected
        return Settled.after(quadratic.project(quadratic.iterate(targets, self.steps)), self.steps)
