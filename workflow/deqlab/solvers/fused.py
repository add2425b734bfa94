"""The fast Anderson loop for CPU tensors. `reference.iterate` defines what it must return."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from deqlab.solvers.anderson import Anderson, rounding_allowance
from deqlab.solvers.base import Operator, Solution, Status, apply_checked

# Beyond about this many samples for each thread, the history no longer fits the processor's cache.
_PART_SIZE = 640


def iterate_in_parts(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Anderson, *, image: bool = False
) -> Solution[Tensor]:
    """Solve a large batch part by part. Samples are independent, so the result is the same."""
    count = math.ceil(len(z0) / (_PART_SIZE * torch.get_num_threads()))
    if count <= 1:
        return iterate(f, z0, inputs, solver, image=image)
    pieces = zip(*(tensor.tensor_split(count) for tensor in (z0, *inputs)), strict=True)
    parts = [iterate(f, start, rest, solver, image=image) for start, *rest in pieces]
    columns = zip(*((part.z, part.iterations, part.residual, part.status) for part in parts), strict=True)
    z, iterations, residual, status = map(torch.cat, columns)
    return Solution(z, iterations, residual, status)


def iterate(
    f: Operator, z0: Tensor, inputs: Sequence[Tensor], solver: Anderson, *, image: bool = False
) -> Solution[Tensor]:
    """Run Anderson acceleration with one kernel call per iteration."""
    # Importing numba takes half a second, which GPU jobs need not pay.
    from deqlab.solvers.fused_kernel import ROW_MULTIPLE, load_kernel

    batch, *sample_shape = z0.shape
    z = z0.detach().reshape(batch, math.prod(sample_shape)).contiguous()
    best, best_residual = z.clone(), z.new_full((batch,), math.inf)
    iterations = torch.zeros(batch, dtype=torch.int64)
    status = torch.full((batch,), Status.CAPPED, dtype=torch.int8)
    padded_size = ROW_MULTIPLE * (math.ceil(z.shape[1] / ROW_MULTIPLE) or 1)
    residuals, points, gram = solver.start(z.new_empty(batch, padded_size))
    residuals[..., z.shape[1] :] = 0
    state = [tensor.numpy() for tensor in (residuals, points, gram, best, best_residual, iterations, status)]
    settings = (
        *(float(solver.tol), solver.stop == "step", solver.stop == "relative", image),
        *(float(solver.ridge), solver.ridge_mode == "scaled", float(solver.mixing), rounding_allowance(z.dtype)),
    )
    iterate = z.numpy()
    advance = load_kernel(iterate.dtype)
    rows, kept = np.arange(batch, dtype=np.int64), np.empty(batch, dtype=np.int64)

    for iteration in range(solver.max_iter):
        if len(iterate) == 0:
            break
        # Each call into torch shows in a small cell's step, so views are taken in numpy and `detach` only if needed.
        output = apply_checked(f, torch.from_numpy(iterate.reshape(len(iterate), *sample_shape)), inputs)
        fz = np.ascontiguousarray((output.detach() if output.requires_grad else output).numpy()).reshape(iterate.shape)
        proposal = np.empty_like(iterate)
        n_kept = advance(iteration, iterate, fz, rows, proposal, kept, *state, *settings)
        if n_kept < len(iterate):
            positions = torch.from_numpy(kept[:n_kept])
            inputs = [tensor.index_select(0, positions) for tensor in inputs]
        iterate = proposal[:n_kept]

    return Solution(best.view(z0.shape), iterations, best_residual, status)
