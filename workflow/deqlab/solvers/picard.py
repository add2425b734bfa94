"""Plain fixed-point iteration."""

from dataclasses import dataclass
from typing import cast

from torch import Tensor

from deqlab.solvers.base import AtCap, Solver, Unset

_LAST_UNLESS_BACKWARD = cast(AtCap, Unset("last"))


@dataclass(frozen=True, kw_only=True)
class Picard(Solver):
    """zₖ₊₁ = f(zₖ). At the cap it returns the last call's result, as a stack of `max_iter` layers would."""

    at_cap: AtCap = _LAST_UNLESS_BACKWARD

    def propose(self, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> Tensor:
        return fz
