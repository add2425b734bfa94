"""The single-layer contractive network."""

import math
from collections.abc import Callable

from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from deqlab.models.ball import BallCell, Block, state_size
from deqlab.problem import Problem


class ContractiveCell(BallCell):
    """T(x; d) = σ(Wx + Ud + b).

    Args:
        problem: The task's shapes.
        width: The size of the state. In tomography the state is the image, whatever this is.
        radius: The largest Frobenius norm of U, b and the head.
        state_radius: That of W, below 1.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: PositiveInt = 128,
        radius: PositiveFloat = 1.0,
        state_radius: PositiveFloat = 0.9,
    ) -> None:
        size = state_size(problem, width)
        blocks: dict[str, Block] = {
            "W": ((size, size), state_radius),
            "U": ((size, math.prod(problem.input_shape)), radius),
            "b": ((size,), radius),
        }
        super().__init__(problem, size, blocks, radius)
        self.require_contraction("Set state_radius below 1.")

    def embed(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs.flatten(1), self.weights["U"], self.weights["b"])

    def linear_part(self) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
        matrix = self.weights["W"]
        return lambda x: x @ matrix.T, lambda v: v @ matrix

    def contraction(self) -> float:
        return self.gain("W")

    def drive_bound(self, c_data: float) -> float:
        return self.gain("U") * c_data + self.gain("b")

    def weight_lipschitz(self, c_state: float, c_data: float) -> float:
        return math.hypot(c_state, c_data, 1)
