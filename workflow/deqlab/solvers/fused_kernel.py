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

# The history's rows are padded with zeros to a multiple of this, so that no loop has a scalar tail.
ROW_MULTIPLE = 32
# The values of `Status`. Numba's cache would not notice a change to an imported constant.
_CONVERGED, _NON_FINITE = 1, 2
# Samples advance in blocks of about this many bytes of history, which stay in the processor's cache.
_BLOCK_BYTES = 1 << 18
# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_jit = functools.partial(numba.njit, fastmath={"reassoc", "contract"}, error_model="numpy")


@_jit()
def _mixing_weights(systems: Floats, weights: Floats, filled: int, count: int) -> None:
    """Solve each system·w = 1 by symmetric elimination, and leave Σw in the last row of `weights`.

    Samples are the last axis, so that each step of the elimination is one vector operation.
    """
    weights[:filled], weights[-1] = 1.0, 0.0
    for pivot in range(filled):
        for s in range(count):
            systems[pivot, pivot, s] = 1.0 / systems[pivot, pivot, s]
        for i in range(pivot + 1, filled):
            for s in range(count):
                systems[i, pivot, s] = systems[pivot, i, s] * systems[pivot, pivot, s]
            for s in range(count):
                weights[i, s] -= systems[i, pivot, s] * weights[pivot, s]
            for j in range(i, filled):
                for s in range(count):
                    systems[i, j, s] -= systems[i, pivot, s] * systems[pivot, j, s]
    for i in range(filled - 1, -1, -1):
        for j in range(i + 1, filled):
            for s in range(count):
                weights[i, s] -= systems[i, j, s] * weights[j, s]
        for s in range(count):
            weights[i, s] *= systems[i, i, s]
        for s in range(count):
            weights[-1, s] += weights[i, s]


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
    image: bool,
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
    (_, memory, padded), size = residuals.shape, z.shape[1]
    slot, filled = iteration % memory, min(iteration + 1, memory)
    block = min(64, max(1, _BLOCK_BYTES // (2 * memory * padded * z.itemsize)))
    systems, weights, mixed = (
        np.empty((memory, memory, block)),
        np.empty((memory + 1, block)),
        np.empty(padded, z.dtype),
    )
    zero, beta = z.dtype.type(0), z.dtype.type(mixing)
    outcome = fz if image else z
    n_kept = 0
    for first in range(0, len(z), block):
        count = min(block, len(z) - first)
        for s in range(count):
            sample, row = first + s, rows[first + s]
            for d in range(size):
                residuals[row, slot, d] = fz[sample, d] - z[sample, d]
            for d in range(size):
                points[row, slot, d] = z[sample, d] + beta * residuals[row, slot, d]
            for i in range(filled):
                product = zero
                for d in range(padded):
                    product += residuals[row, i, d] * residuals[row, slot, d]
                gram[row, slot, i] = gram[row, i, slot] = product
            shift = ridge * gram[row, slot, slot] if scaled_ridge else ridge
            for i in range(filled):
                systems[i, i, s] = gram[row, i, i] * (1.0 + allowance) + shift
                for j in range(i + 1, filled):
                    systems[i, j, s] = gram[row, i, j]

        _mixing_weights(systems, weights, filled, count)

        for s in range(count):
            sample, row = first + s, rows[first + s]
            iterations[row] += 1
            distance = residual = np.sqrt(gram[row, slot, slot])
            scale = 1.0
            if stop_relative:
                square = zero
                for d in range(size):
                    square += fz[sample, d] * fz[sample, d]
                scale = np.sqrt(square)
            if not np.isfinite(residual + scale):
                status[row], best_residual[row] = _NON_FINITE, np.inf
                continue

            inverse_total = 1.0 / weights[-1, s]
            singular = not np.isfinite(inverse_total) or not np.isfinite(weights[-1, s])
            for d in range(padded):
                mixed[d] = 0
            for i in range(filled):
                weight = z.dtype.type(i == slot if singular else weights[i, s] * inverse_total)
                for d in range(padded):
                    mixed[d] += weight * points[row, i, d]
            if stop_on_step:
                square = zero
                for d in range(size):
                    square += (mixed[d] - z[sample, d]) ** 2
                distance = np.sqrt(square)

            converged = distance <= tol * scale
            if converged or residual < best_residual[row]:
                best_residual[row] = residual
                for d in range(size):
                    best[row, d] = outcome[sample, d]
            if converged:
                status[row] = _CONVERGED
            else:
                for d in range(size):
                    proposal[n_kept, d] = mixed[d]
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
        *(double, flag, flag, flag, double, flag, double, double),
    )
    # Numba's cache index is not safe against two writers, and one compilation can serve them all.
    with FileLock(Path(_advance.stats.cache_path) / "fused_kernel.lock"):
        kernel: Callable[..., int] = _advance.compile(signature)
    return kernel
