"""The DEQ: a cell solved to its fixed point."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import torch
from torch import Tensor

from deqlab.config.gradient import GradientSettings
from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled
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

_METHODS: dict[str, type[Solver]] = {"anderson": Anderson, "broyden": Broyden, "picard": Picard}


def build_solver(settings: Mapping[str, Any]) -> Solver:
    """Build a solver from validated settings, which also hold the other methods' defaults."""
    method = _METHODS[settings["method"]]
    return method(**{field.name: settings[field.name] for field in fields(method) if field.name in settings})


def build_gradient(options: Mapping[str, Any]) -> Gradient:
    settings = GradientSettings(**options)
    if settings.method == "truncated":
        raise ValueError("the truncated gradient needs an unrolled network: an equilibrium's counterpart is `phantom`")
    if settings.method == "phantom":
        return Phantom(**settings.model_dump(exclude={"method"}))
    return Implicit() if settings.method == "implicit" else JacobianFree()


class Equilibrium(DepthPolicy):
    """Solves z = cell(z) with `solver`. Only the implicit gradient, the default, uses `backward`."""

    def __init__(
        self, solver: Mapping[str, Any], backward: Mapping[str, Any], gradient: Mapping[str, Any] | None = None
    ) -> None:
        self.solver, self.backward = build_solver(solver), build_solver(backward)
        self.gradient = build_gradient(gradient or {})

    def run(self, cell: Cell, start: Tensor, injected: Sequence[Tensor]) -> Settled:
        f = cell.operator()
        if not isinstance(self.gradient, Implicit):
            return _settled(solve(f, start, injected, self.solver, gradient=self.gradient))
        return _settled(solve(f, start, injected, self.solver, self.backward, linearize=cell.trusted_linearize()))

    @torch.no_grad()
    def trace(self, cell: Cell, start: Tensor, injected: Sequence[Tensor]) -> tuple[Settled, Tensor]:
        f, cap = cell.operator(), self.solver.max_iter
        iterates = start.new_empty(cap + 1, *start.shape)
        calls = torch.zeros(len(start), dtype=torch.int64, device=start.device)

        def recording(z: Tensor, rows: Tensor, *rest: Tensor) -> Tensor:
            iterates[calls[rows], rows] = z
            calls[rows] += 1
            return f(z, *rest)

        solution = solve(recording, start, [torch.arange(len(start), device=start.device), *injected], self.solver)
        # A sample that has stopped keeps its result, so every step holds the same samples.
        for step in range(1, cap + 1):
            stopped = solution.iterations <= step
            iterates[step, stopped] = solution.z[stopped]
        return _settled(solution), iterates[1:]


def _settled(solution: Solution[Tensor]) -> Settled:
    log: dict[str, Tensor] = {}

    def note(report: BackwardReport) -> None:
        log["backward_iterations"] = report.iterations.mean(dtype=torch.float32)
        log["backward_converged"] = report.converged.mean(dtype=torch.float32)

    if solution.backward is not None:
        solution.backward.listeners.append(note)
    return Settled(solution.z, solution.iterations, solution.diverged, solution.converged, log)
