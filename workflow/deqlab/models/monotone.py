"""The monotone operator network (Winston and Kolter, 2020), as a forward-backward iteration."""

import math
from collections.abc import Callable

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from deqlab.models.ball import BallCell, Block, state_size
from deqlab.problem import Problem

# Up to this size, forming the layer's matrix once is cheaper than applying A and B twice in every iteration.
_MAX_FORMED_SIZE = 1024


class MonotoneCell(BallCell):
    """T(x; d) = σ((1 − α)x + α(Wx + Ud + b)), with W = (1 − m)I − AᵀA + B − Bᵀ.

    Args:
        problem: The task's shapes.
        width: The size of the state. In tomography the state is the image, whatever this is.
        radius: The largest Frobenius norm of U, b and the head.
        state_radius: That of A and B.
        margin: m, the strong monotonicity.
        step: α, by default the one with the smallest certified contraction factor.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: PositiveInt = 128,
        radius: PositiveFloat = 1.0,
        state_radius: PositiveFloat = 1.0,
        margin: PositiveFloat = 1.0,
        step: PositiveFloat | None = None,
    ) -> None:
        size = state_size(problem, width)
        blocks: dict[str, Block] = {
            "A": ((size, size), state_radius),
            "B": ((size, size), state_radius),
            "U": ((size, math.prod(problem.input_shape)), radius),
            "b": ((size,), radius),
        }
        super().__init__(problem, size, blocks, radius)
        self.margin = margin
        # ‖I − W‖₂ at most: a skew matrix's singular values come in pairs, so ‖B − Bᵀ‖₂ ≤ √2·‖B‖.
        self.spread = margin + self.gain("A") ** 2 + min(2 * self.gain("B"), math.sqrt(2) * self.radii["B"])
        self.step = step or margin / self.spread**2
        self.require_contraction(f"Set step below {2 * margin / self.spread**2:.4g}, or leave it unset.")

    def embed(self, inputs: Tensor) -> Tensor:
        return self.step * functional.linear(inputs.flatten(1), self.weights["U"], self.weights["b"])

    def linear_part(self) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
        a, b, keep = self.weights["A"], self.weights["B"], 1 - self.step * self.margin
        if self.state_size > _MAX_FORMED_SIZE:
            return (
                lambda x: keep * x - self.step * (x @ a.T @ a + x @ b - x @ b.T),
                lambda v: keep * v - self.step * (v @ a.T @ a - v @ b + v @ b.T),
            )
        matrix = (b - b.T).addmm(a.T, a, beta=self.step, alpha=-self.step)
        matrix.diagonal().add_(keep)
        return lambda x: x @ matrix.T, lambda v: v @ matrix

    def contraction(self) -> float:
        return math.sqrt(1 - 2 * self.step * self.margin + (self.step * self.spread) ** 2)

    def drive_bound(self, c_data: float) -> float:
        return self.step * (self.gain("U") * c_data + self.gain("b"))

    def weight_lipschitz(self, c_state: float, c_data: float) -> float:
        return self.step * math.sqrt(4 * (self.parameter_bound() ** 2 + 1) * c_state**2 + c_data**2 + 1)
