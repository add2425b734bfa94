"""Gradient descent on a least-squares problem with a learnt regulariser."""

import math
from collections.abc import Callable

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from deqlab.core.radon import radon_of
from deqlab.models.ball import BallCell, state_size
from deqlab.problem import Problem

# Up to this many pixels, one dense product is cheaper than the two with R and the two sparse ones with A.
_MAX_FORMED_SIZE = 512


class GradientDescentCell(BallCell):
    """T(x; d) = σ(x − α(Aᵀ(Ax − d) + RᵀRx + μx)). A is the CT operator, or I in classification.

    Args:
        problem: The task's shapes.
        rank: The rows of R. By default it is square.
        radius: The largest Frobenius norm of R and the head.
        ridge: μ.
        step: α, by default the one with the smallest certified contraction factor.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        rank: PositiveInt | None = None,
        radius: PositiveFloat = 1.0,
        ridge: NonNegativeFloat = 0.01,
        step: PositiveFloat | None = None,
    ) -> None:
        size = state_size(problem, math.prod(problem.input_shape))
        super().__init__(problem, size, {"R": ((rank or size, size), radius)}, radius)
        self.ridge = ridge
        self.radon = radon_of(problem) if problem.kind == "tomography" else None
        # The range of the eigenvalues of AᵀA + RᵀR + μI. The CT operator may have a null space.
        self.curvatures = (ridge if self.radon else 1 + ridge, 1 + self.gain("R") ** 2 + ridge)
        self.step = step or 2 / sum(self.curvatures)
        self.require_contraction(f"Set ridge above 0, and step below {2 / self.curvatures[1]:.4g} or unset.")

    def embed(self, inputs: Tensor) -> Tensor:
        data = inputs.flatten(1)
        return self.step * (self.radon.adjoint(data).contiguous() if self.radon else data)

    def linear_part(self) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
        regulariser, keep = self.weights["R"], 1 - self.step * self.curvatures[0]
        if self.radon and self.state_size <= _MAX_FORMED_SIZE:
            normal = self.radon.normal_matrix.to(regulariser)
            matrix = normal.addmm(regulariser.T, regulariser, beta=-self.step, alpha=-self.step)
            matrix.diagonal().add_(keep)
            return lambda x: x @ matrix, lambda v: v @ matrix

        def multiply(x: Tensor) -> Tensor:
            result = x.addmm(x @ regulariser.T, regulariser, beta=keep, alpha=-self.step)
            return result.sub(self.radon.adjoint(self.radon.project(x)), alpha=self.step) if self.radon else result

        return multiply, multiply

    def contraction(self) -> float:
        return max(abs(1 - self.step * curvature) for curvature in self.curvatures)

    def drive_bound(self, c_data: float) -> float:
        return self.step * c_data

    def weight_lipschitz(self, c_state: float, c_data: float) -> float:
        return 2 * self.step * self.parameter_bound() * c_state
