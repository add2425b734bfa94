"""What a solve returns, and how the solvers call f."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Generic, TypeVar

from torch import Tensor

Operator = Callable[..., Tensor]
# linearize(z, *inputs) returns (product, tensors), where product(v, *tensors) = Jᵀv.
# The tensors are per sample and batch first, like a solve's inputs.
Linearize = Callable[..., tuple[Operator, Sequence[Tensor]]]
State = TypeVar("State", Tensor, tuple[Tensor, ...])

PER_SAMPLE_ADVICE = (
    "Each sample stops by itself and is then dropped from z. Pass per-sample tensors through `inputs`, "
    "or solve the batch as one system with `per_sample=False`."
)


class ConvergenceWarning(RuntimeWarning):
    """A derivative is inexact, because its linear solve stopped short of the tolerance."""


class Status(IntEnum):
    """Why a sample stopped.

    Attributes:
        CAPPED: It reached `max_iter` calls of f.
        CONVERGED: It met the stopping rule.
        NON_FINITE: Its residual turned infinite or NaN.
        ILL_CONDITIONED: In a backward solve, it met the relative rule, but J has an eigenvalue so near 1 that the
            gradient may still be far off.
    """

    CAPPED = 0
    CONVERGED = 1
    NON_FINITE = 2
    ILL_CONDITIONED = 3


@dataclass(frozen=True)
class Solution(Generic[State]):
    """The outcome of a solve, with one entry per sample in every tensor.

    Attributes:
        z: The iterate that met the stopping rule, or else the one that the solver's `at_cap` chooses.
        iterations: The number of calls of f.
        residual: ‖f(z) − z‖₂, or infinity for a sample that turned non-finite. Where `z` is the result of a call and
            was not passed to f itself, it is the residual of that call.
        status: The values of `Status`.
        iterates: The states that `keep` asked for.
        backward: The report on the backward solve, or None unless `z` carries an implicit gradient.
        converged: The mask of the samples that met the stopping rule.
        diverged: The mask of the samples that turned non-finite.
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
    """How the latest backward solve ended, with one entry per sample. The backward pass fills it.

    Attributes:
        iterations: The number of products with Jᵀ. It is 0 for a sample whose forward solve turned non-finite.
        residual: ‖Jᵀv + g − v‖₂.
        status: The values of `Status`. A sample whose forward solve turned non-finite is NON_FINITE.
        converged: The mask of the samples that met the stopping rule.
        listeners: Functions that are called with the report each time it is filled.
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


def choose_rows(mask: Tensor, chosen: Tensor, others: Tensor) -> Tensor:
    """Return the rows of `chosen` that `mask` marks, among the `others`. Indexing by it would wait for the device."""
    return chosen.where(mask.view(-1, *[1] * (chosen.ndim - 1)), others)
