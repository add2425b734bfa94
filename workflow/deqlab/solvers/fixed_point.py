"""`solve`: find a fixed point, and differentiate through it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from deqlab.solvers._autograd import apply_to_each, check_on_the_whole_batch, with_implicit, with_surrogate
from deqlab.solvers._layer import Layer
from deqlab.solvers._loops import find_fixed_point, find_with_iterates
from deqlab.solvers._torch_modes import never_compiled, refuse_transforms, without_default_tf32
from deqlab.solvers.base import Solution, State
from deqlab.solvers.gradients import Gradient, Implicit, Surrogate
from deqlab.solvers.methods import Anderson, Solver


@never_compiled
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
    """Solve z = f(z, *inputs).

    With autograd on, the solution's `z` carries a gradient to the inputs and to the parameters of `f`. A sample that
    turned non-finite gets none. `f` uses TF32 only if the program has allowed it for matrix products.

    Args:
        f: A deterministic function or module that keeps the shape of z and changes no argument in place.
        z0: The start: a float32 or float64 tensor, or a tuple of them, batch first.
        inputs: The further arguments of `f`. They must hold all of its per-sample tensors, batch first.
        solver: The forward solver, by default `Anderson()`.
        backward: The solver of v = Jᵀv + g, for the implicit gradient. The default is `solver` with the relative
            stopping rule, since the scale of g is arbitrary, and warns if it does not converge. A solver that is
            given here has that rule too, unless it names another.
        gradient: `Implicit()` by default, or `JacobianFree()` or `Phantom()`, which make further calls of `f` and
            also return their result.
        per_sample: Whether each sample stops by itself, so that `f` must treat samples independently. If not, the
            whole state is one system that stops once, and `f` may couple rows and close over anything.
        keep: Counts of calls. For each count k, the solution's `iterates` holds the result of the k-th call of `f`,
            with the gradient of that one call.
        linearize: Replaces autograd in the backward solve. `linearize(z, *inputs)` returns `(product, tensors)`, where
            `product(v, *tensors)` is Jᵀv and the tensors are per sample.
    """
    refuse_transforms()
    solver, gradient = solver or Anderson(), gradient or Implicit()
    _check_options(solver, backward, gradient, keep)
    layer = Layer(f, z0, inputs, per_sample)
    with without_default_tf32(layer.start.device):
        if keep:
            forward, arguments = find_with_iterates(layer.forward.call, layer.start, layer.inputs, solver, keep)
        else:
            forward, arguments = find_fixed_point(layer.forward.call, layer.start, layer.inputs, solver), []

        if not torch.is_grad_enabled():
            check_on_the_whole_batch(layer, forward)
        if not (torch.is_grad_enabled() or layer.forward.has_tangent):
            z, report = forward.z, None
        elif isinstance(gradient, Surrogate):
            z, report = with_surrogate(layer, forward, gradient), None
        else:
            z, report = with_implicit(layer, forward, solver, backward, linearize)
        iterates = tuple(map(layer.packing.unpack, apply_to_each(layer, forward, arguments))) if keep else ()
    return Solution(layer.result(z), forward.iterations, forward.residual, forward.status, iterates, report)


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
