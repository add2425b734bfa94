"""The DEQ: a cell solved to its fixed point."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from deqlab.config.solver import UNROLLED_METHODS, GradientSettings, SolverSettings
from deqlab.models.cell import Cell
from deqlab.models.flops import TALLY
from deqlab.models.policy import DepthPolicy, Settled, blend, damping_of
from deqlab.models.state import State, empty_steps, map_state, parts_of, put, rows_of
from deqlab.solvers import (
    Anderson,
    BackwardReport,
    Broyden,
    Gradient,
    Implicit,
    JacobianFree,
    Phantom,
    Picard,
    Solution,
    Solver,
    solve,
)
from deqlab.solvers.base import choose_rows
from deqlab.solvers.gradients import Surrogate

_METHODS: dict[str, type[Solver]] = {"anderson": Anderson, "broyden": Broyden, "picard": Picard}


def build_solver(settings: Mapping[str, Any]) -> Solver:
    """Build a solver from its keys in the config, which may also hold the other methods' defaults."""
    resolved = SolverSettings(**settings).resolved()
    method = _METHODS[resolved.method]
    return method(**resolved.model_dump(include={field.name for field in fields(method)}))


def build_gradient(options: Mapping[str, Any]) -> Gradient:
    settings = GradientSettings(**options)
    if settings.method in UNROLLED_METHODS:
        raise ValueError(
            f"the {settings.method} gradient needs an unrolled network: an equilibrium's counterpart is `phantom`"
        )
    if settings.method == "phantom":
        return Phantom(**settings.model_dump(exclude={"method"}, exclude_none=True))
    return Implicit() if settings.method == "implicit" else JacobianFree(bool(settings.advance))


class Equilibrium(DepthPolicy):
    """Solves z = cell(z). Each argument is a mapping, as in the config.

    Damping changes the way to the fixed point, in both solves, and nothing else. The tolerances still bound the
    residual of the cell itself, and every gradient is that of the undamped cell.

    Args:
        solver: The forward solver.
        backward: The keys in which the backward solver differs from `solver` with the relative stopping rule. Only the
            implicit gradient uses it.
        gradient: The gradient's `method` and its options. The default is the implicit gradient.
    """

    def __init__(
        self,
        solver: Mapping[str, Any],
        backward: Mapping[str, Any] | None = None,
        gradient: Mapping[str, Any] | None = None,
    ) -> None:
        self.solver = build_solver(solver)
        self.backward = build_solver(SolverSettings(**solver).backward(backward or {}).model_dump())
        self.gradient = build_gradient(gradient or {})

    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        return self._solve(cell, start, injected, keep=())

    def run_keeping(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        """There is an iterate for each call up to the cap, with the gradient of that one call."""
        return self._solve(cell, start, injected, keep=range(1, self.solver.max_iter + 1))

    def _solve(self, cell: Cell, start: State, injected: Sequence[Tensor], keep: Sequence[int]) -> Settled:
        f, solver, damping, tally = cell.operator(), self.solver_for(cell), damping_of(cell), TALLY.get()
        solving = functools.partial(solve, f, start, injected, solver, keep=keep)
        if isinstance(self.gradient, Surrogate):
            # In evaluation, the outputs must not depend on whether autograd is on.
            gradient = _Undamped(self.gradient, damping, advance=self.gradient.advance and cell.training)
            solving = functools.partial(solving, gradient=gradient)
        else:
            # The damped linear system has the same residual, and a solution that is larger by 1/damping.
            backward = _stricter(self.backward, damping) if self.backward.stop == "relative" else self.backward
            linearize = cell.trusted_linearize()
            linearize = tally.counted_products(linearize) if tally and linearize else linearize
            solving = functools.partial(solving, backward=backward, linearize=linearize)
        return _settled(tally.solving(solving, lambda solution: solution.z, injected) if tally else solving())

    def solver_for(self, cell: Cell) -> Solver:
        """Damping shrinks the residual, and must not make it easier to converge."""
        return _stricter(self.solver, damping_of(cell))

    @torch.no_grad()
    def trace(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> tuple[Settled, State]:
        f, cap, first = cell.operator(), self.solver.max_iter, parts_of(start)[0]
        iterates = empty_steps(start, cap + 1)
        calls = torch.zeros(len(first), dtype=torch.int64, device=first.device)

        def recording(z: State, rows: Tensor, *rest: Tensor) -> State:
            # First, since a call that fails on channels last is made again, and must count once.
            result = f(z, *rest)
            put(iterates, (calls[rows], rows), z)
            calls[rows] += 1
            return result

        places = torch.arange(len(first), device=first.device)
        solution = solve(recording, start, [places, *injected], self.solver_for(cell))
        # A sample that has stopped keeps its result, so every step holds the same samples.
        for step in range(1, cap + 1):
            stopped = solution.iterations <= step
            put(iterates, step, map_state(functools.partial(choose_rows, stopped), solution.z, rows_of(iterates, step)))
        return _settled(solution), rows_of(iterates, slice(1, None))


def _stricter(solver: Solver, factor: float) -> Solver:
    return solver if factor == 1 else replace(solver, tol=factor * solver.tol)


@dataclass(frozen=True)
class _Undamped(Surrogate):
    """`gradient` through the cell itself, also where the solver iterates the damped cell."""

    gradient: Surrogate
    damping: float
    advance: bool = False

    def unroll(self, f: Callable[..., Tensor], z: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        return self.gradient.unroll(lambda z, *rest: blend(z, f(z, *rest), 1 / self.damping), z, inputs)


def _settled(solution: Solution[Any]) -> Settled:
    log: dict[str, Tensor] = {}

    def note(report: BackwardReport) -> None:
        log["backward_iterations"] = report.iterations.mean(dtype=torch.float32)
        log["backward_converged"] = report.converged.mean(dtype=torch.float32)

    if solution.backward is not None:
        solution.backward.listeners.append(note)
    return Settled(solution.z, solution.iterations, solution.diverged, solution.converged, log, solution.iterates)
