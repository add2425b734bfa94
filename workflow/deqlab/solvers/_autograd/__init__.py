"""Attaching derivatives to a solution. The forward solve records nothing, so they are added afterwards."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from deqlab.solvers._autograd.adjoint import Adjoint, attach_tangent
from deqlab.solvers._autograd.linear import warn_if_inexact
from deqlab.solvers._guards import check_repeatable
from deqlab.solvers._layer import Layer
from deqlab.solvers.base import BackwardReport, Solution, Status, apply_checked
from deqlab.solvers.gradients import Surrogate
from deqlab.solvers.methods import Solver, scale_free, with_backward_defaults


def with_surrogate(layer: Layer, solution: Solution[Tensor], gradient: Surrogate) -> Tensor:
    """Return the solution's z, with the derivatives of the calls that `gradient` makes from there."""
    finite = _FiniteRows(solution)
    if not finite:
        return solution.z
    z = finite.of(solution.z)

    def checking(state: Tensor, *inputs: Tensor) -> Tensor:
        fz = apply_checked(layer.operator, state, inputs)
        if state is z and layer.forward.saw_a_part:
            check_repeatable(finite.of_solution(solution), fz, layer.low_precision or fz.dtype)
        return fz

    unrolled = gradient.unroll(checking, z, finite.of_each(layer.inputs))
    return finite.into(solution.z, unrolled if gradient.advance else z + (unrolled - unrolled.detach()))


def with_implicit(
    layer: Layer,
    solution: Solution[Tensor],
    solver: Solver,
    backward: Solver | None,
    linearize: Callable[..., Any] | None,
) -> tuple[Tensor, BackwardReport | None]:
    """Return the solution's z with its exact derivatives, and the report that its backward pass will fill."""
    finite = _FiniteRows(solution)
    if not finite:
        return solution.z, None
    z, inputs, report = finite.of(solution.z), finite.of_each(layer.inputs), None
    linear_solver, check = (
        (with_backward_defaults(backward), _accept) if backward else (scale_free(solver), warn_if_inexact)
    )
    if torch.is_grad_enabled():
        report, product = BackwardReport(), layer.linearize(linearize)
        solved = functools.partial(_report, report, finite, check)
        z, fz = Adjoint(layer.operator, inputs, linear_solver, solved, check).attach(z, product)
        if layer.per_sample and (layer.forward.saw_a_part or not product):
            check_repeatable(finite.of_solution(solution), fz, layer.low_precision or fz.dtype)
        report = report if z.requires_grad else None
    if layer.forward.has_tangent:
        z = attach_tangent(layer.operator, z, inputs, linear_solver, check)
    return finite.into(solution.z, z), report


def check_on_the_whole_batch(layer: Layer, solution: Solution[Tensor]) -> None:
    """Raise if a sample only seemed to converge, because `f` couples the samples and was shown a part of them.

    The call of `f` that a gradient records shows that too, so only a solve without a gradient makes this call.
    """
    if layer.forward.saw_a_part and solution.converged.any():
        finite = _FiniteRows(solution)
        fz = apply_checked(layer.operator, finite.of(solution.z).clone(), finite.of_each(layer.inputs))
        check_repeatable(finite.of_solution(solution), fz.detach(), layer.low_precision or fz.dtype)


def apply_to_each(layer: Layer, solution: Solution[Tensor], states: list[Tensor]) -> list[Tensor]:
    """Return f of each state, with the derivatives of that call. A sample that turned non-finite keeps its state."""
    finite = _FiniteRows(solution)
    if not finite:
        return states
    inputs = finite.of_each(layer.inputs)
    return [finite.into(state, apply_checked(layer.operator, finite.of(state), inputs)) for state in states]


def _accept(_: Solution[Tensor]) -> None:
    """Do not warn: a caller who passes a backward solver has chosen its tolerance and its cap."""


class _FiniteRows:
    """The samples that stayed finite. The others stay out of every graph, where they would spoil shared weights."""

    def __init__(self, solution: Solution[Tensor]) -> None:
        statuses = solution.status.tolist()
        self.batch = len(statuses)
        self.rows = (~solution.diverged).nonzero()[:, 0] if Status.NON_FINITE.value in statuses else None

    def __len__(self) -> int:
        return self.batch if self.rows is None else len(self.rows)

    def of(self, tensor: Tensor) -> Tensor:
        return tensor if self.rows is None else tensor[self.rows]

    def of_each(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [self.of(tensor) for tensor in tensors]

    def of_solution(self, solution: Solution[Tensor]) -> Solution[Tensor]:
        return Solution(
            self.of(solution.z), self.of(solution.iterations), self.of(solution.residual), self.of(solution.status)
        )

    def into(self, whole: Tensor, part: Tensor) -> Tensor:
        return part if self.rows is None else whole.index_copy(0, self.rows, part)

    def padded(self, part: Tensor, value: float) -> Tensor:
        return part if self.rows is None else self.into(part.new_full((self.batch,), value), part)


def _report(
    report: BackwardReport, finite: _FiniteRows, check: Callable[[Solution[Tensor]], None], solution: Solution[Tensor]
) -> None:
    report.fill(
        finite.padded(solution.iterations, 0),
        finite.padded(solution.residual, math.inf),
        finite.padded(solution.status, Status.NON_FINITE),
    )
    check(solution)
