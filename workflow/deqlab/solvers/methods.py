"""The methods of finding a fixed point: each is a rule for the next iterate, with a rule for stopping."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

import torch
from torch import Tensor

StopRule = Literal["residual", "step", "relative", "batch_step"]
AtCap = Literal["best", "last"]
RidgeMode = Literal["scaled", "absolute"]
# The number of Broyden's terms for which room is made at a time.
_GROWTH = 8


class _Default(str):
    """The value of an option that the caller did not set. A backward solve has other defaults."""


_RESIDUAL_UNLESS_BACKWARD = cast(StopRule, _Default("residual"))
_LAST_UNLESS_BACKWARD = cast(AtCap, _Default("last"))


@dataclass(frozen=True, kw_only=True)
class Solver(ABC):
    """A rule for the next iterate, and for when a sample stops. A subclass needs `propose`.

    As the `backward` of a solve, the defaults are `stop="relative"` and `at_cap="best"`.

    Args:
        tol: The tolerance of the stopping rule.
        max_iter: The cap on each sample's calls of f.
        stop: "residual" stops at ‖f(z) − z‖ ≤ tol, "step" at ‖zₖ₊₁ − zₖ‖ ≤ tol, and "relative" at
            ‖f(z) − z‖ ≤ tol·‖f(z)‖. "batch_step" takes the step's norm over the whole batch, which then stops at once.
        at_cap: What a sample gets at the cap. "last" is the last call's result. "best" is the iterate with the
            smallest residual, or f(z₀) if that is the start z₀.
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
        """Return the empty history: tensors with the batch first, so that stopped samples can be dropped.

        Args:
            z: The first iterate, as (batch, size).
        """
        return []

    @abstractmethod
    def propose(self, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> Tensor:
        """Return the next iterate, as (batch, size).

        Args:
            iteration: The number of earlier calls of this method.
            z: The present iterate of the samples that still run, as (batch, size).
            fz: f(z), in the same shape.
            history: What `start` returned, for the same samples. Update it in place.
        """


@dataclass(frozen=True, kw_only=True)
class Picard(Solver):
    """Plain iteration, zₖ₊₁ = f(zₖ). It takes the arguments of `Solver`.

    Args:
        at_cap: By default "last", which gives what a stack of `max_iter` layers would.
    """

    at_cap: AtCap = _LAST_UNLESS_BACKWARD

    def propose(self, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> Tensor:
        return fz


@dataclass(frozen=True, kw_only=True)
class Anderson(Solver):
    """Anderson acceleration (Walker and Ni, 2011). It also takes the arguments of `Solver`.

    zₖ₊₁ = Σ αᵢ(zᵢ + mixing·gᵢ), where gᵢ = f(zᵢ) − zᵢ, and α minimises ‖Σ αᵢgᵢ‖² + λ‖α‖² subject to Σ αᵢ = 1.

    Args:
        memory: How many of the latest iterates are mixed.
        ridge: The strength of the regularisation λ.
        ridge_mode: "scaled" sets λ = ridge·‖gₖ‖². "absolute" sets λ = ridge, which stalls the solve once ‖gₖ‖² is
            below it.
        mixing: The step along each residual.
    """

    memory: int = 5
    ridge: float = 1e-4
    ridge_mode: RidgeMode = "scaled"
    mixing: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory < 1:
            raise ValueError(f"memory must be at least 1, not {self.memory}")
        if not 0 <= self.ridge < math.inf:
            raise ValueError(f"ridge must be finite and at least 0, not {self.ridge}")
        if self.ridge_mode not in get_args(RidgeMode):
            raise ValueError(f"ridge_mode must be one of {get_args(RidgeMode)}, not {self.ridge_mode!r}")
        if not 0 < self.mixing < math.inf:
            raise ValueError(f"mixing must be finite and above 0, not {self.mixing}")

    def start(self, z: Tensor) -> list[Tensor]:
        batch, size = z.shape
        residuals = z.new_empty(batch, self.memory, size)
        gram = z.new_empty(batch, self.memory, self.memory, dtype=torch.float64)
        return [residuals, torch.empty_like(residuals), gram]

    def propose(self, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> Tensor:
        residuals, points, gram = history
        slot, filled = iteration % self.memory, min(iteration + 1, self.memory)
        residual = fz - z
        point = z + self.mixing * residual
        residuals[:, slot], points[:, slot] = residual, point
        products = (residuals[:, :filled] * residual[:, None]).sum(-1)
        gram[:, slot, :filled] = gram[:, :filled, slot] = products

        system = gram[:, :filled, :filled].clone()
        diagonal = system.diagonal(dim1=1, dim2=2)
        diagonal *= 1 + rounding_allowance(z.dtype)
        diagonal += self.ridge * (gram[:, slot, slot, None] if self.ridge_mode == "scaled" else 1)
        weights = torch.linalg.solve_ex(system, system.new_ones(len(z), filled, 1)).result
        weights = (weights / weights.sum(1, keepdim=True)).to(z.dtype)
        # A singular system, as at an exact fixed point, leaves the plain step.
        usable = weights.isfinite().all(1)
        return torch.where(usable, (weights * points[:, :filled]).sum(1), point)


def rounding_allowance(dtype: torch.dtype) -> float:
    """Return the relative lift of the diagonal that keeps a rounded Gram matrix positive definite."""
    return 16 * torch.finfo(dtype).eps


@dataclass(frozen=True, kw_only=True)
class Broyden(Solver):
    """Broyden's first method, with limited memory. It also takes the arguments of `Solver`.

    zₖ₊₁ = zₖ + H·(f(zₖ) − zₖ), where H = I + Σ uᵢvᵢᵀ estimates (I − J)⁻¹.

    Args:
        memory: How many secant updates H holds before it starts again from I.
    """

    memory: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory < 1:
            raise ValueError(f"memory must be at least 1, not {self.memory}")

    def start(self, z: Tensor) -> list[Tensor]:
        """The terms uᵢ and vᵢ are rows. Their room grows as it fills, since dropping a sample copies all of it."""
        left, right = (z.new_empty(len(z), 0, z.shape[1]) for _ in range(2))
        return [left, right, z[:, None], z[:, None]]

    def propose(self, iteration: int, z: Tensor, fz: Tensor, history: list[Tensor]) -> Tensor:
        left, right, last_step, last_residual = history
        residual = step = (fz - z)[:, None]
        if iteration > 0:
            # Each term corrects the ones before it, so a full memory starts afresh.
            slot = (iteration - 1) % self.memory
            direction, predicted = last_step, last_residual
            if slot:
                step = _identity_plus_low_rank(left[:, :slot], right[:, :slot], residual)
                direction = _identity_plus_low_rank(right[:, :slot], left[:, :slot], last_step)
                # H has not changed since it turned the last residual into the last step.
                predicted = last_step
            predicted = predicted - step
            update = (last_step - predicted).div_((last_step * predicted).sum(2, keepdim=True))
            # Repeated residuals carry no secant information.
            update.nan_to_num_(0, 0, 0)
            step = torch.addcmul(step, update, (direction * residual).sum(2, keepdim=True))
            if slot == left.shape[1]:
                left, right = (_lengthened(terms, min(slot + _GROWTH, self.memory)) for terms in (left, right))
            left[:, slot : slot + 1], right[:, slot : slot + 1] = update, direction
        history[:] = left, right, step, residual
        return z + step[:, 0]


def _lengthened(terms: Tensor, count: int) -> Tensor:
    longer = terms.new_empty(len(terms), count, terms.shape[2])
    longer[:, : terms.shape[1]] = terms
    return longer


def _identity_plus_low_rank(left: Tensor, right: Tensor, row: Tensor) -> Tensor:
    """Return (I + Σ leftᵢ·rightᵢᵀ)·`row`, as a row. With columns, the products take several times as long."""
    return batched_product(batched_product(row, right.mT), left).add_(row)


def batched_product(first: Tensor, second: Tensor) -> Tensor:
    """Return `first @ second`. On a GPU, torch would need a C compiler for an outer product."""
    return first * second if first.shape[2] == 1 else torch.bmm(first, second)


def scale_free(solver: Solver) -> Solver:
    """Return `solver` with a stopping rule and a ridge that do not depend on the size of b.

    It returns its best iterate, since the last one of a series that diverges would make a gradient explode.
    """
    solver = replace(solver, stop="relative", at_cap="best")
    return replace(solver, ridge_mode="scaled") if isinstance(solver, Anderson) else solver


def with_backward_defaults(solver: Solver) -> Solver:
    """Return the caller's backward solver, with the rules of `scale_free` where the caller chose none.

    The gradient of a mean loss is tiny, so it would meet an absolute tolerance in the first call.
    """
    if isinstance(solver.stop, _Default):
        solver = replace(solver, stop="relative")
    return replace(solver, at_cap="best") if isinstance(solver.at_cap, _Default) else solver
