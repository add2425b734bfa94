"""The fast Anderson loop for CPU tensors. `reference.iterate` defines what it must return."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad

from deqlab.solvers.base import Operator, Solution, Status, apply_checked
from deqlab.solvers.methods import Anderson, rounding_allowance

# Beyond about this many samples for each thread, the history no longer fits the processor's cache.
_PART_SIZE = 640
_NUMPY_DTYPES = (torch.float32, torch.float64, torch.int64)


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
    from deqlab.solvers._loops.anderson_kernel import ROW_MULTIPLE, load_kernel

    batch, *sample_shape = z0.shape
    # Beside a small cell, each call into torch has a measurable cost, so the loop uses numpy arrays.
    size = math.prod(sample_shape)
    iterate = np.ascontiguousarray(_as_array(z0)).reshape(batch, size)
    best, best_residual = z0.new_empty(batch, size).numpy(), np.full(batch, np.inf, iterate.dtype)
    iterations, status = np.zeros(batch, np.int64), np.full(batch, Status.CAPPED.value, np.int8)
    padded_size = ROW_MULTIPLE * (math.ceil(size / ROW_MULTIPLE) or 1)
    # From torch's allocator, whose alignment suits vector loads.
    residuals, points = torch.empty(2, batch, solver.memory, padded_size, dtype=z0.dtype, device="cpu").numpy()
    residuals[..., size:] = 0
    gram = np.empty((batch, solver.memory, solver.memory))
    state = residuals, points, gram, best, best_residual, iterations, status
    # The kernel judges each sample alone, so under the batch's rule it gets a tolerance that none can meet.
    stops_at_once = solver.stop == "batch_step"
    settings = (
        *(-1.0 if stops_at_once else float(solver.tol), solver.stop == "step", solver.stop == "relative", image),
        *(float(solver.ridge), solver.ridge_mode == "scaled", float(solver.mixing), rounding_allowance(z0.dtype)),
    )
    advance = load_kernel(iterate.dtype)
    rows, kept = np.arange(batch, dtype=np.int64), np.empty(batch, dtype=np.int64)
    n_kept = 0
    sources = [_as_array(tensor) if _is_plain(tensor) else tensor for tensor in inputs]

    for iteration in range(solver.max_iter):
        if len(iterate) == 0:
            break
        output = apply_checked(f, torch.from_numpy(iterate.reshape(len(iterate), *sample_shape)), inputs)
        fz = np.ascontiguousarray(_as_array(output)).reshape(iterate.shape)
        proposal = np.empty_like(iterate)
        n_kept = advance(iteration, iterate, fz, rows, proposal, kept, *state, *settings)
        if iteration == 0:
            if n_kept < batch:
                # The kernel has written `best` for all but these.
                failed = status == Status.NON_FINITE.value
                best[failed] = iterate[failed]
            # A copy, since f may return a buffer that it overwrites in its next call.
            first, first_residual = None if image else fz.copy(), best_residual.copy()
        if stops_at_once:
            running = kept[:n_kept] if n_kept < len(iterate) else slice(None)
            if np.linalg.norm(proposal[:n_kept] - iterate[running]) <= solver.tol:
                stopped, slot, n_kept = rows[:n_kept], iteration % solver.memory, 0
                best[stopped], status[stopped] = (fz if image else iterate)[running], Status.CONVERGED.value
                best_residual[stopped] = np.sqrt(gram[stopped, slot, slot])
        if n_kept < len(iterate):
            sources = [_take(source, kept[:n_kept]) for source in sources]
            inputs = [source if isinstance(source, Tensor) else torch.from_numpy(source) for source in sources]
        iterate = proposal[:n_kept]

    capped = rows[:n_kept]
    if n_kept and solver.at_cap == "last":
        slot = (solver.max_iter - 1) % solver.memory
        best[capped], best_residual[capped] = fz[kept[:n_kept]], np.sqrt(gram[capped, slot, slot])
    elif n_kept and first is not None:
        unmoved = capped[best_residual[capped] == first_residual[capped]]
        best[unmoved] = first[unmoved]
    z, counts, residual, reasons = map(torch.from_numpy, (best.reshape(z0.shape), iterations, best_residual, status))
    return Solution(z, counts, residual, reasons)


def _is_plain(tensor: Tensor) -> bool:
    """Say whether numpy can hold all that `tensor` is, outside autograd."""
    dense = type(tensor) is Tensor and tensor.is_cpu and tensor.layout == torch.strided and tensor.is_contiguous()
    return dense and tensor.dtype in _NUMPY_DTYPES and not tensor.is_neg() and forward_ad._current_level < 0


def _take(source: Tensor | NDArray[np.floating], rows: NDArray[np.int64]) -> Tensor | NDArray[np.floating]:
    return source.index_select(0, torch.from_numpy(rows)) if isinstance(source, Tensor) else source.take(rows, 0)


def _as_array(tensor: Tensor) -> NDArray[np.floating]:
    return (tensor.detach() if tensor.requires_grad else tensor).numpy()
