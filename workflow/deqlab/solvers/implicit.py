"""`solve`: find a fixed point, and differentiate through it with the implicit function theorem."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from deqlab.solvers import fused, reference
from deqlab.solvers.anderson import Anderson
from deqlab.solvers.base import Operator, Solution, Solver
from deqlab.solvers.jacobian import AutogradProduct, Linearize

_ACCELERATOR_DROP_EVERY = 4


def solve(
    f: Operator,
    z0: Tensor,
    inputs: Sequence[Tensor] = (),
    solver: Solver | None = None,
    backward: Solver | None = None,
    *,
    linearize: Linearize | None = None,
) -> Solution:
    """Solve z = f(z, *inputs) from `z0`, each sample stopping by itself.

    `f` is deterministic and treats samples independently. Per-sample tensors go through `inputs`,
    batch first. `solver` defaults to `Anderson()`.

    With autograd on, `solution.z` carries the gradient to the inputs and to the parameters of `f`.
    `backward` solves v = Jᵀv + g for it, and defaults to `solver` with the relative stopping rule,
    since the scale of g is arbitrary. `linearize` may supply Jᵀv in place of autograd. A sample that
    turned non-finite gets no gradient.
    """
    _check_arguments(z0, inputs)
    solver = solver or Anderson()
    solution = _find_fixed_point(f, z0.detach(), inputs, solver)
    if not torch.is_grad_enabled():
        return solution

    backward = backward or replace(solver, stop="relative")
    finite = (~solution.diverged).nonzero()[:, 0]
    if len(finite) == 0:
        return solution
    if len(finite) == len(z0):
        return replace(solution, z=_attach_gradient(f, solution.z, inputs, backward, linearize))
    z = _attach_gradient(f, solution.z[finite], [tensor[finite] for tensor in inputs], backward, linearize)
    return replace(solution, z=solution.z.index_copy(0, finite, z))


def _check_arguments(z0: Tensor, inputs: Sequence[Tensor]) -> None:
    if z0.ndim == 0 or z0.dtype not in (torch.float32, torch.float64):
        raise ValueError(f"z0 must be a float32 or float64 batch, not {z0.dtype} of shape {tuple(z0.shape)}")
    if isinstance(inputs, Tensor):
        raise TypeError("inputs must be a tuple of tensors: write inputs=(u,)")
    for index, tensor in enumerate(inputs):
        if not isinstance(tensor, Tensor) or tensor.shape[:1] != z0.shape[:1]:
            raise ValueError(f"inputs[{index}] must be a tensor with one row for each of the {len(z0)} samples")


@torch.no_grad()
def _find_fixed_point(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, whole: bool = False, image: bool = False
) -> Solution:
    """`whole` keeps the batch in one piece, which a recorded graph needs."""
    if z0.is_cpu and type(solver) is Anderson:
        return (fused.iterate if whole else fused.iterate_in_parts)(f, z0, inputs, solver, image=image)
    return reference.iterate(f, z0, inputs, solver, 1 if z0.is_cpu else _ACCELERATOR_DROP_EVERY, image=image)


def _attach_gradient(
    f: Operator, fixed_point: Tensor, inputs: Sequence[Tensor], backward: Solver, linearize: Linearize | None
) -> Tensor:
    z = fixed_point.detach().requires_grad_(linearize is None)
    fz = f(z, *inputs)
    if not _depends_on_more_than(fz, z):
        return fixed_point
    constants = [tensor.detach() for tensor in inputs]
    with torch.no_grad():
        supplied = linearize(z, *constants) if linearize else None

    def solve_adjoint(gradient: Tensor, z: Tensor, fz: Tensor) -> Tensor:
        rows = torch.arange(len(z), device=z.device)
        product, tensors = supplied or (AutogradProduct(f, z, fz, constants), [rows])

        def adjoint(v: Tensor, g: Tensor, *rest: Tensor) -> Tensor:
            return product(v, *rest) + g

        # The stopping test has already paid for Jᵀv + g, which is one iteration further than v.
        return _find_fixed_point(adjoint, gradient, [gradient, *tensors], backward, whole=not supplied, image=True).z

    attached: Tensor = _ImplicitGradient.apply(fz, z, solve_adjoint)
    return attached


def _depends_on_more_than(output: Tensor, leaf: Tensor) -> bool:
    """Say whether a gradient of `output` would reach any tensor but `leaf`."""
    if output.grad_fn is None:
        return output.requires_grad and output is not leaf
    pending, seen = [output.grad_fn], {output.grad_fn}
    while pending:
        node = pending.pop()
        if getattr(node, "variable", leaf) is not leaf:
            return True
        parents = {parent for parent, _ in node.next_functions if parent is not None} - seen
        seen |= parents
        pending.extend(parents)
    return False


class _ImplicitGradient(torch.autograd.Function):
    """Has the value of z, and hands the solution of v = Jᵀv + g to the one recorded call of f."""

    @staticmethod
    def forward(ctx: Any, fz: Tensor, z: Tensor, solve_adjoint: Callable[..., Tensor]) -> Tensor:
        ctx.save_for_backward(z, fz)
        ctx.solve_adjoint = solve_adjoint
        return z.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.solve_adjoint(gradient, *ctx.saved_tensors), None, None
