"""Forward-mode derivatives of a fixed point, for `torch.autograd.forward_ad`.

If the tangents of f's inputs and parameters alone would move f(z) by t, the fixed point moves by
the w with w = Jw + t. That right-hand side is the tangent of f at a z whose own tangent is w.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad

from deqlab.solvers.adjoint import Adjoint
from deqlab.solvers.base import Operator, Solution, Solver, apply_checked
from deqlab.solvers.dispatch import find_fixed_point
from deqlab.solvers.linear import solve_linear
from deqlab.solvers.torch_modes import call_twice_differentiable, refuse_batched


def attach_tangent(
    f: Operator, z: Tensor, inputs: Sequence[Tensor], solver: Solver, solved: Callable[[Solution[Tensor]], None]
) -> Tensor:
    """Return the fixed point `z` as a dual tensor. With autograd on, its tangent has a gradient too."""

    def step(w: Tensor, z: Tensor, *inputs: Tensor) -> Tensor:
        dual = forward_ad.make_dual(z, w)
        tangent = forward_ad.unpack_dual(call_twice_differentiable(lambda z: apply_checked(f, z, inputs), dual)).tangent
        return torch.zeros_like(w) if tangent is None else tangent

    def scaled_step(w: Tensor, unit: Tensor, *rest: Tensor) -> Tensor:
        return step(w * unit, *rest) / unit

    def run(push: Tensor, unit: Tensor | None) -> Solution[Tensor]:
        if unit is None:
            return find_fixed_point(step, push, [z, *inputs], solver, image=True)
        return find_fixed_point(scaled_step, push, [unit, z, *inputs], solver, image=True)

    push = step(torch.zeros_like(z), z, *inputs)
    refuse_batched(push)
    solution = solve_linear(run, push.detach(), solver)
    solved(solution)
    w = solution.z
    if torch.is_grad_enabled():
        w, _ = Adjoint(step, [z, *inputs], solver, solved, solved).attach(w)
    return forward_ad.make_dual(z, w)
