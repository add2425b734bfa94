"""`solve`: find a fixed point, and differentiate through it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from deqlab.solvers import torch_modes
from deqlab.solvers.anderson import Anderson
from deqlab.solvers.base import Solution, Solver, State
from deqlab.solvers.derivatives import check_on_the_whole_batch, one_call_on, with_implicit, with_surrogate
from deqlab.solvers.dispatch import find_fixed_point
from deqlab.solvers.gradients import Gradient, Implicit, Surrogate
from deqlab.solvers.iterates import find_with_iterates
from deqlab.solvers.layer import Layer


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
    `gradient` chooses which. One that passes through further calls of `f` also returns their result.
    A sample that turned non-finite gets none.
    The default, `Implicit()`, solves v = Jᵀv + g with the solver `backward`. That defaults to
    `solver` with the relative stopping rule, since the scale of g is arbitrary, and then warns if it
    does not converge. One's own has that rule too, unless it names another.
    `linearize` may supply Jᵀv in place of autograd.

    For each count k in `keep`, `solution.iterates` holds the result of the k-th call of `f`, with
    the gradient of that one call.
    """
    torch_modes.refuse_transforms()
    solver, gradient = solver or Anderson(), gradient or Implicit()
    _check_options(solver, backward, gradient, keep)
    layer = Layer(f, z0, inputs, per_sample)
    if keep:
        found, arguments = find_with_iterates(layer.forward.call, layer.start, layer.inputs, solver, keep)
    else:
        found, arguments = find_fixed_point(layer.forward.call, layer.start, layer.inputs, solver), []

    if not torch.is_grad_enabled():
        check_on_the_whole_batch(layer, found)
    if not (torch.is_grad_enabled() or layer.forward.has_tangent):
        z, report = found.z, None
    elif isinstance(gradient, Surrogate):
        z, report = with_surrogate(layer, found, gradient), None
    else:
        z, report = with_implicit(layer, found, solver, backward, linearize)

    iterates = tuple(layer.packing.unpack(one_call_on(layer, found, argument)) for argument in arguments)
    return Solution(layer.result(z), found.iterations, found.residual, found.status, iterates, report)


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
