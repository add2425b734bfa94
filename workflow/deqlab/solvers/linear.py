"""The linear solves behind a derivative: x = Ax + b, for a `b` of any size."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from deqlab.solvers.anderson import Anderson
from deqlab.solvers.base import ConvergenceWarning, Solution, Solver


def scale_free(solver: Solver) -> Solver:
    """Return `solver` with a stopping rule and a ridge that do not depend on the size of b."""
    solver = replace(solver, stop="relative")
    return replace(solver, ridge_mode="scaled") if isinstance(solver, Anderson) else solver


def solve_in_range(run: Callable[[Tensor | None], Solution[Tensor]], b: Tensor, solver: Solver) -> Solution[Tensor]:
    """Return `run(None)`, unless the squares in a sample's norms would overflow or underflow.

    Then `run(unit)` must solve for x/unit, where `unit` holds a power of two for each sample.
    """
    if b.numel() == 0:
        return run(None)
    limit = math.frexp(torch.finfo(b.dtype).max)[1] // 4
    exponent = torch.frexp(b.reshape(len(b), -1).abs().amax(1)).exponent
    # An absolute tolerance is met at once by a tiny b, and rightly so.
    excess = exponent - exponent.clamp(-limit if solver.stop == "relative" else None, limit)
    if not excess.any():
        return run(None)
    unit = torch.exp2(excess.to(b.dtype))
    broadcast = unit.view(-1, *[1] * (b.ndim - 1))
    solution = run(broadcast)
    return replace(solution, z=solution.z * broadcast, residual=solution.residual * unit)


def warn_if_inexact(solution: Solution[Tensor]) -> None:
    if not solution.converged.all():
        warnings.warn(
            "the backward solve did not converge for some samples, so their derivatives are inexact. See "
            "`solution.backward`, and pass `backward=` a solver with a higher max_iter, or with limits you accept.",
            ConvergenceWarning,
            stacklevel=1,
        )
