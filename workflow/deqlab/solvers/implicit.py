"""`solve`: find a fixed point, and differentiate through it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from deqlab.solvers import guards, torch_modes
from deqlab.solvers.adjoint import Adjoint
from deqlab.solvers.anderson import Anderson
from deqlab.solvers.base import BackwardReport, Operator, Solution, Solver, State, Status, apply_checked
from deqlab.solvers.dispatch import find_fixed_point
from deqlab.solvers.dropout import Masks
from deqlab.solvers.gradients import Gradient, Implicit, Surrogate
from deqlab.solvers.iterates import Recorder
from deqlab.solvers.jacobian import Linearize
from deqlab.solvers.linear import scale_free, warn_if_inexact
from deqlab.solvers.packing import Packing
from deqlab.solvers.tangent import attach_tangent


@torch_modes.never_compiled
def solve(
    f: Callable[..., State],
    z0: State,
    inputs: Sequence[Any] = (),
    solver: Solver | None = None,
    backward: Solver | None = None,
    *,
    gradient: Gradient | None = None,
    per_sample: bool = True,
    keep: Sequence[int] = (),
    linearize: Callable[..., Any] | None = None,
) -> Solution[State]:
    """Solve z = f(z, *inputs) from `z0`, a tensor or a tuple of tensors. `solver` defaults to `Anderson()`.

    Each sample stops by itself, so `f` must treat samples independently and take its per-sample
    tensors through `inputs`, batch first. With `per_sample=False`, the whole state is one system
    that stops once, and `f` may couple rows and close over anything. `f` must be deterministic.

    With autograd on, `solution.z` carries a gradient to the inputs and to the parameters of `f`.
    `gradient` chooses which, and never changes the value. A sample that turned non-finite gets none.
    The default, `Implicit()`, solves v = Jᵀv + g with the solver `backward`. That defaults to
    `solver` with the relative stopping rule, since the scale of g is arbitrary, and then warns if it
    does not converge. `linearize` may supply Jᵀv in place of autograd.

    For each count k in `keep`, `solution.iterates` holds the result of the k-th call of `f`, with
    the gradient of that one call.
    """
    torch_modes.refuse_transforms()
    solver, gradient = solver or Anderson(), gradient or Implicit()
    _check_options(solver, backward, gradient, keep)
    packing = Packing(z0, inputs, per_sample)
    start, inputs = packing.pack(z0).detach(), packing.inputs
    low_precision = torch_modes.autocast_dtype(start.device)
    masks = Masks(len(start), per_sample) if Masks.may_be_needed() else None
    if masks:
        inputs = (*inputs, _places(start))

    def prepared(f: Callable[..., State]) -> Operator:
        operator = guards.explaining_dropped_samples(packing.operator(f), len(start))
        if low_precision:
            operator = torch_modes.with_autocast(operator, start.device, low_precision)
        return masks.held_in(operator) if masks else operator

    operator = prepared(f)
    forward = guards.FirstCall(operator, prepared(guards.refusing_mutation(f)), guards.modules_in(f), per_sample)
    if keep:
        recorder = Recorder(forward.call, start, keep)
        solution = find_fixed_point(recorder, start, [*inputs, _places(start)], solver)
    else:
        solution = find_fixed_point(forward.call, start, inputs, solver)

    z, report, differentiated = solution.z, None, torch.is_grad_enabled() or forward.has_tangent
    finite = _FiniteRows(solution) if differentiated or keep else None
    if finite and differentiated:
        part, given = finite.of(z), [finite.of(tensor) for tensor in inputs]
        if isinstance(gradient, Surrogate):
            unrolled = gradient.unroll(operator, part, given)
            part = part + (unrolled - unrolled.detach())
        else:
            linear_solver, check = (backward, _accept) if backward else (scale_free(solver), warn_if_inexact)
            if torch.is_grad_enabled():
                report = BackwardReport()
                # A supplied product knows of neither casts nor masks.
                product = (
                    None
                    if low_precision or (masks and masks.drawn)
                    else _on_first(len(packing.inputs), packing.linearize(linearize))
                )
                solved = functools.partial(_report, report, finite, check)
                part, fz = Adjoint(operator, given, linear_solver, solved, check).attach(part, product)
                if per_sample and not product:
                    guards.check_repeatable(finite.of_solution(solution), fz, low_precision or fz.dtype)
                report = report if part.requires_grad else None
            if forward.has_tangent:
                part = attach_tangent(operator, part, given, linear_solver, check)
        z = finite.into(z, part)

    iterates = [recorder.state(count, solution) for count in keep]
    if finite and keep:
        given = [finite.of(tensor) for tensor in inputs]
        iterates = [finite.into(state, apply_checked(operator, finite.of(state), given)) for state in iterates]
    kept = tuple(map(packing.unpack, iterates))
    result = packing.unpack(z)
    if masks and masks.drawn:
        masks.belong_to(result[0] if packing.is_tuple else result, z)
    return Solution(result, solution.iterations, solution.residual, solution.status, kept, report)


def _check_options(solver: Solver, backward: Solver | None, gradient: Gradient, keep: Sequence[int]) -> None:
    for name, value in (("solver", solver), ("backward", backward or solver)):
        if not isinstance(value, Solver):
            raise TypeError(f"{name} must be a solver such as Anderson(), not {value!r}")
    if not isinstance(gradient, Gradient):
        raise TypeError(f"gradient must be Implicit(), JacobianFree() or Phantom(), not {gradient!r}")
    if backward and not isinstance(gradient, Implicit):
        raise ValueError(f"`backward` has no effect on {gradient}, which solves nothing in the backward pass")
    if not all(isinstance(count, int) and 1 <= count <= solver.max_iter for count in keep):
        raise ValueError(f"keep must list counts from 1 to max_iter ({solver.max_iter}), not {keep}")


def _places(z: Tensor) -> Tensor:
    return torch.arange(len(z), device=z.device)


def _on_first(count: int, linearize: Linearize | None) -> Linearize | None:
    """Return `linearize` for the caller's own `count` inputs, without any that `solve` has added."""
    return None if linearize is None else lambda z, *inputs: linearize(z, *inputs[:count])


def _accept(_: Solution[Tensor]) -> None:
    """A caller who chose the backward solver has chosen its limits too."""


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
