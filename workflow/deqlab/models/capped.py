"""The second paper's cells with spectral caps.

A Frobenius ball small enough to make a wide layer contract leaves it almost no weights. Here a cap on each block's
spectral norm gives the contraction and the Lipschitz constants, and the ball is left to give C_params.
At radius 1 no cap binds.
"""

import math

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from deqlab.models.contractive import ContractiveCell
from deqlab.models.gradient_descent import GradientDescentCell
from deqlab.models.monotone import MonotoneCell
from deqlab.problem import Problem


def _caps(problem: Problem, norm: float | None, **of_the_state: float) -> dict[str, float]:
    return dict.fromkeys(("U", "b", "head"), norm or (10.0 if problem.kind == "tomography" else 1.0)) | of_the_state


class CappedContractiveCell(ContractiveCell):
    """A `ContractiveCell` with caps on its blocks' spectral norms. The other arguments are that cell's.

    Args:
        state_radius: By default `radius` times `state_norm`.
        norm: The cap on U, b and the head: by default 1, or 10 in tomography, whose operator shrinks fine detail.
        state_norm: The cap on W, below 1.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: PositiveInt = 128,
        radius: PositiveFloat = 100.0,
        state_radius: PositiveFloat | None = None,
        norm: PositiveFloat | None = None,
        state_norm: PositiveFloat = 0.9,
    ) -> None:
        if state_norm >= 1:
            raise ValueError(f"the operator is no contraction: L_x may reach {state_norm:g}. Set state_norm below 1.")
        self.caps = _caps(problem, norm, W=state_norm)
        super().__init__(problem, width=width, radius=radius, state_radius=state_radius or radius * state_norm)


class CappedMonotoneCell(MonotoneCell):
    """A `MonotoneCell` with caps on its blocks' spectral norms. The other arguments are that cell's.

    Args:
        state_radius: By default `radius` times `state_norm`.
        norm: The cap on U, b and the head: by default 1, or 10 in tomography, whose operator shrinks fine detail.
        state_norm: The cap on A and B.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: PositiveInt = 128,
        radius: PositiveFloat = 100.0,
        state_radius: PositiveFloat | None = None,
        norm: PositiveFloat | None = None,
        state_norm: PositiveFloat = 1.0,
        margin: PositiveFloat = 1.0,
        step: PositiveFloat | None = None,
    ) -> None:
        self.caps = _caps(problem, norm, A=state_norm, B=state_norm)
        state_radius = state_radius or radius * state_norm
        super().__init__(problem, width=width, radius=radius, state_radius=state_radius, margin=margin, step=step)

    def weight_lipschitz(self, c_state: float, c_data: float) -> float:
        return self.step * math.sqrt(4 * (self.gain("A") ** 2 + 1) * c_state**2 + c_data**2 + 1)


class CappedGradientDescentCell(GradientDescentCell):
    """A `GradientDescentCell` with caps on its blocks' spectral norms. The other arguments are that cell's.

    Args:
        norm: The cap on the head, by default 1.
        state_norm: The cap on R.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        rank: PositiveInt | None = None,
        radius: PositiveFloat = 100.0,
        norm: PositiveFloat | None = None,
        state_norm: PositiveFloat = 1.0,
        ridge: NonNegativeFloat = 0.01,
        step: PositiveFloat | None = None,
    ) -> None:
        self.caps = _caps(problem, norm, R=state_norm)
        super().__init__(problem, rank=rank, radius=radius, ridge=ridge, step=step)

    def weight_lipschitz(self, c_state: float, c_data: float) -> float:
        return 2 * self.step * self.gain("R") * c_state
