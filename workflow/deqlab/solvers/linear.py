"""The linear solves behind a derivative: x = Ax + b, for a `b` of any size."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.linalg import vector_norm

from deqlab.solvers.anderson import Anderson
from deqlab.solvers.base import ConvergenceWarning, Solution, Solver, Status, Unset

_HARMLESS_ERROR = 0.01


def scale_free(solver: Solver) -> Solver:
    """Return `solver` with a stopping rule and a ridge that do not depend on the size of b.

    It returns its best iterate, since the last one of a series that diverges would make a gradient explode.
    """
    solver = replace(solver, stop="relative", at_cap="best")
    return replace(solver, ridge_mode="scaled") if isinstance(solver, Anderson) else solver


def with_backward_defaults(solver: Solver) -> Solver:
    """Return a caller's own backward solver, with the rules of `scale_free` where the caller chose none.

    The gradient of a mean loss is tiny, so it would meet an absolute tolerance in the first call.
    """
    if isinstance(solver.stop, Unset):
        solver = replace(solver, stop="relative")
    return replace(solver, at_cap="best") if isinstance(solver.at_cap, Unset) else solver


def solve_linear(
    run: Callable[[Tensor, Tensor | None], Solution[Tensor]], b: Tensor, solver: Solver
) -> Solution[Tensor]:
    """Return `run(b, None)`, which solves for x, with two safeguards.

    Where the squares in a sample's norms would overflow or underflow, `run(b/unit, unit)` solves for
    x/unit instead. `unit` holds a power of two for each sample, so nothing is lost to rounding.

    The relative rule compares the residual with ‖x‖, but x's relative error is nearer to residual/‖b‖.
    When A has an eigenvalue near 1, x is far larger than b, and the rule stops too soon. Such a
    sample is reported as ILL_CONDITIONED.
    """
    if b.numel() == 0:
        return run(b, None)
    # Lists, because each further kind of torch operation shows in a small cell's step.
    sizes, unit = _norms(b), None
    limit = math.frexp(torch.finfo(b.dtype).max)[1] // 4
    if not 2.0**-limit <= min(sizes) <= max(sizes) <= 2.0**limit:
        unit = _unit(b, limit, solver)
        b = b / unit
        sizes = _norms(b)
    solution = run(b, unit)
    if solver.stop == "relative":
        allowed, converged = max(10 * solver.tol, _HARMLESS_ERROR), Status.CONVERGED.value
        rows = enumerate(zip(solution.status.tolist(), solution.residual.tolist(), sizes, strict=True))
        if loose := [
            row for row, (status, residual, size) in rows if status == converged and residual > allowed * size
        ]:
            solution.status[loose] = Status.ILL_CONDITIONED
    if unit is None:
        return solution
    return replace(solution, z=solution.z * unit, residual=solution.residual * unit.flatten())


def _norms(b: Tensor) -> list[float]:
    return vector_norm(b if b.ndim == 2 else b.reshape(len(b), -1), dim=1).tolist()


def _unit(b: Tensor, limit: int, solver: Solver) -> Tensor:
    """Return the powers of two that bring each sample's largest entry within 2^±`limit`."""
    exponent = torch.frexp(b.reshape(len(b), -1).abs().amax(1)).exponent
    # An absolute tolerance is met at once by a tiny b, and rightly so.
    excess = exponent - exponent.clamp(-limit if solver.stop == "relative" else None, limit)
    return torch.exp2(excess.to(b.dtype)).view(-1, *[1] * (b.ndim - 1))


def warn_if_inexact(solution: Solution[Tensor]) -> None:
    if not solution.converged.all():
        warnings.warn(
            "the backward solve did not converge for some samples, so their derivatives are inexact. See "
            "`solution.backward`, and pass `backward=` a solver with a lower tol and a higher max_iter.",
            ConvergenceWarning,
            stacklevel=1,
        )
