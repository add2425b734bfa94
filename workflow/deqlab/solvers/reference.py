"""The solver loop in plain torch, for any solver. It defines what the faster loops must return."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.linalg import vector_norm

from deqlab.solvers.base import Operator, Solution, Solver, Status, apply_flat


def iterate(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, drop_every: int, *, image: bool = False
) -> Solution[Tensor]:
    """Run `solver` until every sample has stopped.

    Dropping finished samples is the only step that waits for the device, and it happens once in
    `drop_every` iterations. In between they are masked, so the result does not depend on it.
    With `image`, the solution holds f(z) in place of z.
    """
    batch = len(z0)
    z = z0.reshape(batch, math.prod(z0.shape[1:]))
    best, best_residual = z.clone(), z.new_full((batch,), math.inf)
    iterations = z.new_zeros(batch, dtype=torch.int64)
    status = z.new_full((batch,), Status.CAPPED, dtype=torch.int8)
    rows = torch.arange(batch, device=z.device)
    running = z.new_ones(batch, dtype=torch.bool)
    history = solver.start(z)

    for iteration in range(solver.max_iter):
        if len(rows) == 0:
            break
        fz = apply_flat(f, z, z0.shape[1:], inputs)
        residual = vector_norm(fz - z, dim=1)
        if iteration == 0:
            first, first_residual = fz.clone(), residual
        proposal = solver.propose(iteration, z, fz, history)
        distance = vector_norm(proposal - z, dim=1) if solver.stop == "step" else residual
        scale = vector_norm(fz, dim=1) if solver.stop == "relative" else torch.ones_like(residual)

        failed = running & ~(residual + scale).isfinite()
        converged = running & ~failed & (distance <= solver.tol * scale)
        improved = converged | (running & ~failed & (residual < best_residual[rows]))
        best[rows] = torch.where(improved[:, None], fz if image else z, best[rows])
        best_residual[rows] = torch.where(improved, residual, best_residual[rows]).masked_fill(failed, math.inf)
        status[rows] = status[rows].masked_fill(converged, Status.CONVERGED).masked_fill(failed, Status.NON_FINITE)
        iterations[rows] += running
        running = running & ~converged & ~failed
        z = torch.where(running[:, None], proposal, z)

        if iteration + 1 == solver.max_iter:
            if solver.at_cap == "last":
                best[rows] = torch.where(running[:, None], fz, best[rows])
                best_residual[rows] = torch.where(running, residual, best_residual[rows])
            else:
                # Only a smaller residual replaces the start.
                unmoved = (status == Status.CAPPED) & (best_residual == first_residual)
                best = torch.where(unmoved[:, None], first, best)

        if (iteration + 1) % drop_every == 0:
            kept = running.nonzero()[:, 0]
            if len(kept) < len(rows):
                z, rows, running = z[kept], rows[kept], running[kept]
                inputs = [tensor[kept] for tensor in inputs]
                history = [tensor[kept] for tensor in history]

    return Solution(best.view(z0.shape), iterations, best_residual, status)
