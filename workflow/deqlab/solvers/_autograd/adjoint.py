"""The exact derivatives of a fixed point, in reverse mode and in forward mode.

At z = f(z, θ), a change in θ moves z by dz = (I − J)⁻¹·∂f/∂θ·dθ. So a gradient g at z becomes
v = (I − Jᵀ)⁻¹g, the fixed point of v = Jᵀv + g, and v then passes through one recorded call of f.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils.hooks import RemovableHandle

from deqlab.solvers._autograd.graphs import depends_on_more_than, reroute
from deqlab.solvers._autograd.linear import AutogradProduct, differentiable_product, same_values, solve_linear
from deqlab.solvers._loops import find_fixed_point
from deqlab.solvers._torch_modes import (
    call_twice_differentiable,
    never_compiled,
    refuse_batched,
    saved_tensors_are_hooked,
    uncompiled,
    without_default_tf32,
)
from deqlab.solvers.base import Linearize, Operator, Solution, apply_checked
from deqlab.solvers.methods import Solver

_CHANGED = (
    "a gradient with create_graph=True calls f again, and f has changed since `solve`, as it does after "
    "functional_call or train(). Let f close over the tensors themselves, or take the gradient before the change."
)


@dataclass
class Adjoint:
    """Gives a fixed point of `f` its implicit gradient. `solved` receives the outcome of each linear solve."""

    f: Operator
    inputs: Sequence[Tensor]
    solver: Solver
    solved: Callable[[Solution[Tensor]], None]
    # The same for the further linear solves of higher derivatives.
    solved_later: Callable[[Solution[Tensor]], None]
    supplied: tuple[Operator, Sequence[Tensor]] | None = None
    has_tangent: bool = False
    hooked: bool = field(default_factory=saved_tensors_are_hooked)
    reroutes: list[RemovableHandle] = field(default_factory=list)

    def attach(self, fixed_point: Tensor, linearize: Linearize | None = None) -> tuple[Tensor, Tensor]:
        """Return `fixed_point` with its gradient, if anything needs one, and f there."""
        z = fixed_point.detach().requires_grad_(linearize is None)
        with uncompiled():
            fz, tangent = forward_ad.unpack_dual(apply_checked(self.f, z, self.inputs))
        self.has_tangent = tangent is not None
        if not depends_on_more_than(fz, z):
            return fixed_point, fz
        if linearize:
            with torch.no_grad():
                self.supplied = linearize(z, *(tensor.detach() for tensor in self.inputs))
        # A copy, which the caller may change in place.
        return _ImplicitGradient.apply(fz, z, self).clone(), fz

    def solve(self, gradient: Tensor, z: Tensor, fz: Tensor) -> Tensor:
        """Return the v with v = Jᵀv + gradient."""
        product, tensors = self.supplied or self._autograd_product(z, fz)

        def step(v: Tensor, g: Tensor, *rest: Tensor) -> Tensor:
            return product(v, *rest) + g

        def run(g: Tensor, _: Tensor | None) -> Solution[Tensor]:
            # The stopping test has already paid for Jᵀv + g, which is one iteration further than v.
            return find_fixed_point(step, g, [g, *tensors], self.solver, whole=not self.supplied, image=True)

        solution = solve_linear(run, gradient, self.solver)
        self.solved(solution)
        return solution.z

    def _autograd_product(self, z: Tensor, fz: Tensor) -> tuple[Operator, Sequence[Tensor]]:
        product = AutogradProduct(self.f, z, fz, [tensor.detach() for tensor in self.inputs])
        if self.hooked:
            # Under a checkpoint, every product with the first graph would repeat the forward solve.
            product.record(product.rows)
        return product, [product.rows]

    def pass_differentiably(self, v: Tensor, gradient: Tensor, fixed_point: Tensor, fz: Tensor) -> Tensor:
        """Send `v` to what f depends on, such that the result has exact derivatives. Return what `fz` then gets.

        The recorded call took z as a constant, which is enough for a first derivative and saves
        ordinary training a second call. So f is recorded again here, at the `fixed_point` that
        carries its own gradient. And v, being a fixed point too, gets its gradient the same way.
        """
        again = call_twice_differentiable(lambda z: apply_checked(self.f, z, self.inputs), fixed_point)
        if not same_values(again, fz, torch.finfo(fz.dtype).eps ** (1 / 3)):
            raise RuntimeError(_CHANGED)

        def step(v: Tensor, g: Tensor, z: Tensor, *inputs: Tensor) -> Tensor:
            return differentiable_product(self.f, z, inputs, v) + g

        inputs = [gradient, fixed_point, *self.inputs]
        v, _ = Adjoint(step, inputs, self.solver, self.solved_later, self.solved_later).attach(v)
        try:
            return reroute(v, fz, again, fixed_point, self.reroutes)
        except LookupError:
            raise RuntimeError(_CHANGED) from None


class _ImplicitGradient(torch.autograd.Function):
    """Has the value of z, and hands the solution of v = Jᵀv + g to the one recorded call of f."""

    @staticmethod
    def forward(ctx: Any, fz: Tensor, z: Tensor, adjoint: Adjoint) -> Tensor:
        # A saved output comes back with this very gradient, which higher derivatives need.
        output = z.detach()
        ctx.save_for_backward(z, fz, output)
        ctx.set_materialize_grads(False)
        ctx.adjoint = adjoint
        return output

    @staticmethod
    @never_compiled
    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, None, None]:
        adjoint: Adjoint = ctx.adjoint
        while adjoint.reroutes:
            adjoint.reroutes.pop().remove()
        if gradient is None:
            return None, None, None
        refuse_batched(gradient)
        if forward_ad._current_level >= 0 and (adjoint.has_tangent or forward_ad.unpack_dual(gradient)[1] is not None):
            raise NotImplementedError(
                "forward-mode derivatives of a gradient do not pass through `solve`: call backward after leaving "
                "forward_ad.dual_level(), and take Hessian products with create_graph=True"
            )
        z, fz, fixed_point = ctx.saved_tensors
        with without_default_tf32(z.device):
            if not torch.is_grad_enabled():
                return adjoint.solve(gradient, z, fz), None, None
            v = adjoint.solve(gradient.detach(), z, fz)
            return adjoint.pass_differentiably(v, gradient, fixed_point, fz), None, None


def attach_tangent(
    f: Operator, z: Tensor, inputs: Sequence[Tensor], solver: Solver, solved: Callable[[Solution[Tensor]], None]
) -> Tensor:
    """Return the fixed point `z` as a dual tensor. With autograd on, its tangent has a gradient too.

    If the tangents of f's inputs and parameters alone would move f(z) by t, the fixed point moves by the w with
    w = Jw + t. That right-hand side is the tangent of f at a z whose tangent is w.
    """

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
