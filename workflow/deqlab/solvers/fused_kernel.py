"""One Anderson iteration for a whole batch, as a single numba kernel."""

import functools
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

# The values of `Status`. Numba's cache would not notice a change to an imported constant.
_CONVERGED, _NON_FINITE = 1, 2
# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_jit = functools.partial(numba.njit, fastmath={"reassoc", "contract"}, error_model="numpy")


@_jit(inline="always")
def _mixing_weights(system: Floats, weights: Floats, filled: int) -> bool:
    """Solve system·w = 1 by symmetric elimination, and scale w to sum to 1. False if singular."""
    for i in range(filled):
        weights[i] = 1.0
    for pivot in range(filled):
        inverse = 1.0 / system[pivot, pivot]
        system[pivot, pivot] = inverse
        for i in range(pivot + 1, filled):
            factor = system[pivot, i] * inverse
            weights[i] -= factor * weights[pivot]
            for j in range(i, filled):
                system[i, j] -= factor * system[pivot, j]
    total = 0.0
    for i in range(filled - 1, -1, -1):
        value = weights[i]
        for j in range(i + 1, filled):
            value -= system[i, j] * weights[j]
        weights[i] = value * system[i, i]
        total += weights[i]
    for i in range(filled):
        weights[i] /= total
    return bool(np.isfinite(total) and total != 0.0)


@_jit(cache=True)
def _advance(
    iteration: int,
    z: Floats,
    fz: Floats,
    rows: Integers,
    proposal: Floats,
    kept: Integers,
    residuals: Floats,
    points: Floats,
    gram: Floats,
    best: Floats,
    best_residual: Floats,
    iterations: Integers,
    status: Integers,
    tol: float,
    stop_on_step: bool,
    stop_relative: bool,
    ridge: float,
    scaled_ridge: bool,
    mixing: float,
    allowance: float,
) -> int:
    """Advance the running samples, and return how many still run.

    `z` and `fz` hold only the running samples, and `rows` maps them to the arrays from `residuals`
    to `status`, which keep the whole batch. The samples that go on are packed to the front of
    `proposal` and `rows`, with their former positions in `kept`.
    """
    memory, size = residuals.shape[1], z.shape[1]
    slot, filled = iteration % memory, min(iteration + 1, memory)
    system, weights = np.empty((memory, memory)), np.empty(memory)
    zero, beta = z.dtype.type(0), z.dtype.type(mixing)
    n_kept = 0
    for sample in range(z.shape[0]):
        row = rows[sample]
        iterations[row] += 1
        output_square = zero
        for d in range(size):
            difference = fz[sample, d] - z[sample, d]
            residuals[row, slot, d] = difference
            points[row, slot, d] = z[sample, d] + beta * difference
            output_square += fz[sample, d] * fz[sample, d]
        for i in range(filled):
            product = zero
            for d in range(size):
                product += residuals[row, i, d] * residuals[row, slot, d]
            gram[row, slot, i] = gram[row, i, slot] = product
        residual = np.sqrt(gram[row, slot, slot])
        scale = np.sqrt(output_square) if stop_relative else 1.0
        if not np.isfinite(residual + scale):
            status[row], best_residual[row] = _NON_FINITE, np.inf
            continue

        converged = not stop_on_step and residual <= tol * scale
        if not converged:
            shift = ridge * gram[row, slot, slot] if scaled_ridge else ridge
            for i in range(filled):
                for j in range(i, filled):
                    system[i, j] = gram[row, i, j]
                system[i, i] = system[i, i] * (1.0 + allowance) + shift
            if not _mixing_weights(system, weights, filled):
                weights[:] = 0.0
                weights[slot] = 1.0
            weight = z.dtype.type(weights[0])
            for d in range(size):
                proposal[n_kept, d] = weight * points[row, 0, d]
            for i in range(1, filled):
                weight = z.dtype.type(weights[i])
                for d in range(size):
                    proposal[n_kept, d] += weight * points[row, i, d]
        if stop_on_step:
            step_square = zero
            for d in range(size):
                step_square += (proposal[n_kept, d] - z[sample, d]) ** 2
            converged = np.sqrt(step_square) <= tol

        if converged or residual < best_residual[row]:
            best_residual[row] = residual
            for d in range(size):
                best[row, d] = z[sample, d]
        if converged:
            status[row] = _CONVERGED
        else:
            rows[n_kept], kept[n_kept] = row, sample
            n_kept += 1
    return n_kept


@functools.cache
def load_kernel(dtype: np.dtype[np.floating]) -> Callable[..., int]:
    """Return the kernel for `dtype`, from numba's disk cache after its first use on a machine."""
    real, index, double, flag = numba.from_dtype(dtype), numba.int64, numba.float64, numba.boolean
    matrix, stack, indices = real[:, ::1], real[:, :, ::1], index[::1]
    signature = (
        *(index, matrix, matrix, indices, matrix, indices),
        *(stack, stack, double[:, :, ::1], matrix, real[::1], indices, numba.int8[::1]),
        *(double, flag, flag, double, flag, double, double),
    )
    # Numba's cache index is not safe against two writers, and one compilation can serve them all.
    with FileLock(Path(_advance.stats.cache_path) / "fused_kernel.lock"):
        kernel: Callable[..., int] = _advance.compile(signature)
    return kernel
