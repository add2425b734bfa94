"""The solver loop in plain torch, for any solver. It defines what the faster loops must return."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.linalg import vector_norm

from deqlab.solvers.base import Operator, Solution, Status, apply_checked
from deqlab.solvers.methods import Solver


def iterate(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Solver, *, image: bool = False
) -> Solution[Tensor]:
    """Run `solver` until every sample has stopped. With `image`, the solution holds f(z) in place of z."""
    batch, *sample_shape = z0.shape
    z = z0.reshape(batch, math.prod(sample_shape))
    best, best_residual = z.clone(), z.new_full((batch,), math.inf)
    iterations = z.new_zeros(batch, dtype=torch.int64)
    status = z.new_full((batch,), Status.CAPPED, dtype=torch.int8)
    # The places in the batch of the samples that still run.
    rows = torch.arange(batch, device=z.device)
    history = solver.start(z)

    for iteration in range(solver.max_iter):
        if len(rows) == 0:
            break
        fz = apply_checked(f, z.view(len(z), *sample_shape), inputs).reshape(z.shape)
        residual = vector_norm(fz - z, dim=1)
        if iteration == 0:
            first, first_residual = fz.clone(), residual
        proposal = solver.propose(iteration, z, fz, history)
        distance = vector_norm(proposal - z, dim=1) if solver.stop == "step" else residual
        scale = vector_norm(fz, dim=1) if solver.stop == "relative" else torch.ones_like(residual)

        failed = ~(residual + scale).isfinite()
        if solver.stop == "batch_step":
            distance = vector_norm((proposal - z)[~failed])
        converged = ~failed & (distance <= solver.tol * scale)
        improved = converged | (~failed & (residual < best_residual[rows]))
        places = improved.nonzero()[:, 0]
        best.index_copy_(0, rows[places], (fz if image else z).index_select(0, places))
        best_residual[rows] = torch.where(improved, residual, best_residual[rows]).masked_fill(failed, math.inf)
        status[rows] = status[rows].masked_fill(converged, Status.CONVERGED).masked_fill(failed, Status.NON_FINITE)
        iterations[rows] += 1

        running = ~converged & ~failed
        kept = running.nonzero()[:, 0]
        z, rows = proposal.index_select(0, kept), rows[kept]
        if len(rows) < len(running):
            inputs, history = ([tensor.index_select(0, kept) for tensor in tensors] for tensors in (inputs, history))

    if len(rows) and solver.at_cap == "last":
        best[rows], best_residual[rows] = fz[running], residual[running]
    elif len(rows):
        # A sample whose best iterate is its start gets the first call's result.
        unmoved = rows[best_residual[rows] == first_residual[rows]]
        best[unmoved] = first[unmoved]
    return Solution(best.view(z0.shape), iterations, best_residual, status)
