"""What every solver is given and what it returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, get_args

from torch import Tensor

Operator = Callable[..., Tensor]
StopRule = Literal["residual", "step", "relative"]


class Status(IntEnum):
    """Why a sample stopped."""

    CAPPED = 0
    CONVERGED = 1
    NON_FINITE = 2


@dataclass(frozen=True)
class Solution:
    """The outcome of a solve, with one entry per sample in every field.

    `z` is the iterate that met the stopping rule, or else the one with the smallest residual.
    `residual` is ‖f(z) − z‖₂ there, and infinite for a sample that turned non-finite.
    `iterations` counts the sample's calls of `f`.
    """

    z: Tensor
    iterations: Tensor
    residual: Tensor
    status: Tensor

    @property
    def converged(self) -> Tensor:
        return self.status == Status.CONVERGED

    @property
    def diverged(self) -> Tensor:
        return self.status == Status.NON_FINITE


@dataclass(frozen=True, kw_only=True)
class Solver(ABC):
    """A rule for the next iterate, and when a sample stops.

    `stop="residual"`: ‖f(z) − z‖ ≤ tol. `"step"`: ‖zₖ₊₁ − zₖ‖ ≤ tol.
    `"relative"`: ‖f(z) − z‖ ≤ tol·‖f(z)‖.
    """

    tol: float = 1e-3
    max_iter: int = 30
    stop: StopRule = "residual"

    def __post_init__(self) -> None:
        if not 0 <= self.tol < math.inf:
            raise ValueError(f"tol must be finite and at least 0, not {self.tol}")
        if self.max_iter < 1:
            raise ValueError(f"max_iter must be at least 1, not {self.max_iter}")
        if self.stop not in get_args(StopRule):
            raise ValueError(f"stop must be one of {get_args(StopRule)}, not {self.stop!r}")

    def start(self, z: Tensor) -> list[Tensor]:
        """Return the empty history for flat iterates `z`, batch first so that rows can be dropped."""
        return []

    @abstractmethod
    def propose(self, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> Tensor:
        """Return the next flat iterate, and update `history` in place."""


def apply_flat(f: Operator, z: Tensor, sample_shape: Sequence[int], inputs: Sequence[Tensor]) -> Tensor:
    """Call `f` on flat iterates."""
    return apply_checked(f, z.view(z.shape[0], *sample_shape), inputs).reshape(z.shape)


def apply_checked(f: Operator, z: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    """Call `f`, and refuse an output that would only fit by broadcasting."""
    fz = f(z, *inputs)
    if not isinstance(fz, Tensor):
        raise TypeError(f"f must return a tensor, not {type(fz).__name__}")
    if fz.shape != z.shape:
        raise ValueError(
            f"f returned shape {tuple(fz.shape)} for z of shape {tuple(z.shape)}. It must keep "
            "the shape, and take per-sample tensors through `inputs`: finished samples are dropped."
        )
    # Even a conversion that does nothing is a call into torch, in every iteration.
    return fz if fz.dtype == z.dtype else fz.to(z.dtype)
