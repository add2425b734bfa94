"""Plain fixed-point iteration."""

from dataclasses import dataclass

from torch import Tensor

from deqlab.solvers.base import Solver


@dataclass(frozen=True, kw_only=True)
class Picard(Solver):
    """zₖ₊₁ = f(zₖ)."""

    def propose(self, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> Tensor:
        return fz
