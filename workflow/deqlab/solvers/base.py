"""What every solver is given and what it returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Generic, Literal, TypeVar, cast, get_args

from torch import Tensor

Operator = Callable[..., Tensor]
StopRule = Literal["residual", "step", "relative"]
AtCap = Literal["best", "last"]
State = TypeVar("State", Tensor, tuple[Tensor, ...])

PER_SAMPLE_ADVICE = (
    "Each sample stops by itself and is then dropped from z. Pass per-sample tensors through `inputs`, "
    "or solve the batch as one system with `per_sample=False`."
)


class Unset(str):
    """The default of an option that has another default in a backward solve."""


_RESIDUAL_UNLESS_BACKWARD = cast(StopRule, Unset("residual"))


class ConvergenceWarning(RuntimeWarning):
    """A derivative is inexact, because its linear solve stopped short of the tolerance."""


class Status(IntEnum):
    """Why a sample stopped. Only a backward solve can end ILL_CONDITIONED: see `linear.solve_linear`."""

    CAPPED = 0
    CONVERGED = 1
    NON_FINITE = 2
    ILL_CONDITIONED = 3


@dataclass(frozen=True)
class Solution(Generic[State]):
    """The outcome of a solve, with one entry per sample in every field.

    `z` is the iterate that met the stopping rule, or else the one that the solver's `at_cap` chooses.
    `residual` is ‖f(z) − z‖₂ there, and infinite for a sample that turned non-finite. Where `z` is the
    result of a call and was not tried itself, it is the residual of that call.
    `iterations` counts the sample's calls of `f`. `iterates` holds the states that `keep` asked for.
    `backward` reports on the backward solve, and is None unless `z` carries an implicit gradient.
    """

    z: State
    iterations: Tensor
    residual: Tensor
    status: Tensor
    iterates: tuple[State, ...] = ()
    backward: "BackwardReport | None" = None

    @property
    def converged(self) -> Tensor:
        return self.status == Status.CONVERGED

    @property
    def diverged(self) -> Tensor:
        return self.status == Status.NON_FINITE


class BackwardReport:
    """How the latest backward solve ended, with one entry per sample. It is filled by the backward pass.

    Each of `listeners` is then called with the report. A sample whose forward solve turned
    non-finite has no iterations, and the status NON_FINITE.
    """

    iterations: Tensor
    residual: Tensor
    status: Tensor

    def __init__(self) -> None:
        self.listeners: list[Callable[[BackwardReport], None]] = []

    def fill(self, iterations: Tensor, residual: Tensor, status: Tensor) -> None:
        self.iterations, self.residual, self.status = iterations, residual, status
        for listener in self.listeners:
            listener(self)

    @property
    def converged(self) -> Tensor:
        return self.status == Status.CONVERGED

    def __getattr__(self, name: str) -> Any:
        waiting = name in ("iterations", "residual", "status", "converged")
        raise AttributeError(f"`{name}` is known only after the backward pass" if waiting else name)


@dataclass(frozen=True, kw_only=True)
class Solver(ABC):
    """A rule for the next iterate, and when a sample stops.

    `stop="residual"`: ‖f(z) − z‖ ≤ tol. `"step"`: ‖zₖ₊₁ − zₖ‖ ≤ tol.
    `"relative"`: ‖f(z) − z‖ ≤ tol·‖f(z)‖.

    A sample that is still running after `max_iter` calls of f gets, with `at_cap="last"`, the last call's
    result. With `"best"` it gets the iterate with the smallest residual, or f(z₀) if that is the start z₀.

    As the `backward` of a solve, the defaults are `stop="relative"` and `at_cap="best"`.
    """

    tol: float = 1e-3
    max_iter: int = 30
    stop: StopRule = _RESIDUAL_UNLESS_BACKWARD
    at_cap: AtCap = "best"

    def __post_init__(self) -> None:
        if not 0 <= self.tol < math.inf:
            raise ValueError(f"tol must be finite and at least 0, not {self.tol}")
        if self.max_iter < 1:
            raise ValueError(f"max_iter must be at least 1, not {self.max_iter}")
        if self.stop not in get_args(StopRule):
            raise ValueError(f"stop must be one of {get_args(StopRule)}, not {self.stop!r}")
        if self.at_cap not in get_args(AtCap):
            raise ValueError(f"at_cap must be one of {get_args(AtCap)}, not {self.at_cap!r}")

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
            f"f returned shape {tuple(fz.shape)} for z of shape {tuple(z.shape)}, and must keep the shape. "
            + PER_SAMPLE_ADVICE
        )
    # Even a conversion that does nothing is a call into torch, in every iteration.
    return fz if fz.dtype == z.dtype else fz.to(z.dtype)
