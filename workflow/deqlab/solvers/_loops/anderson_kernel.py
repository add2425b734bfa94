"""One Anderson iteration for a whole batch, as a single numba kernel."""

import functools
from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray

from deqlab.solvers.kernel_cache import compile_kernels

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

# The stored residuals are padded with zeros to a multiple of this, so that their products have no scalar tail.
ROW_MULTIPLE = 32
# The values of `Status`.
_CONVERGED, _NON_FINITE = 1, 2
# Samples advance in blocks of about this many bytes of history, which stay in the processor's cache.
_BLOCK_BYTES = 1 << 18
# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_jit = functools.partial(numba.njit, fastmath={"reassoc", "contract"}, error_model="numpy")
# Numba tests every signed index for counting from the end.
_index = np.uint64


@_jit(inline="always")
def _five_slots(start: int, filled: int) -> tuple[np.uint64, ...]:
    """Return five slots from `start` on, repeating the last filled one.

    Rows are short, so starting a loop costs more than running it: each loop serves five slots.
    """
    last = filled - 1
    return (
        _index(start),
        _index(min(start + 1, last)),
        _index(min(start + 2, last)),
        _index(min(start + 3, last)),
        _index(min(start + 4, last)),
    )


@_jit()
def _update_gram(gram: Floats, residuals: Floats, rows: Integers, slot: np.uint64, filled: int) -> None:
    """Write the products of the residual in `slot` with all filled ones."""
    for start in range(0, filled, 5):
        a, b, c, d, e = _five_slots(start, filled)
        for s in range(len(rows)):
            row = _index(rows[s])
            with_a = with_b = with_c = with_d = with_e = residuals.dtype.type(0)
            for k in range(residuals.shape[2]):
                newest = residuals[row, slot, k]
                with_a += newest * residuals[row, a, k]
                with_b += newest * residuals[row, b, k]
                with_c += newest * residuals[row, c, k]
                with_d += newest * residuals[row, d, k]
                with_e += newest * residuals[row, e, k]
            for other, product in ((a, with_a), (b, with_b), (c, with_c), (d, with_d), (e, with_e)):
                gram[row, slot, other] = gram[row, other, slot] = product


@_jit()
def _gather_systems(
    systems: Floats, gram: Floats, rows: Integers, slot: np.uint64, filled: int, lift: float, ridge: float, scaled: bool
) -> None:
    """Write each sample's Gram matrix, with its diagonal lifted and the ridge added, samples last."""
    for i in range(filled):
        for s in range(len(rows)):
            row = _index(rows[s])
            systems[i, i, s] = gram[row, i, i] * lift + (ridge * gram[row, slot, slot] if scaled else ridge)
        for j in range(i + 1, filled):
            for s in range(len(rows)):
                systems[i, j, s] = gram[_index(rows[s]), i, j]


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


@_jit(inline="always")
def _mix(proposal: Floats, target: np.uint64, points: Floats, row: np.uint64, shares: Floats, filled: int) -> None:
    """Write Σ shareᵢ·pointᵢ. `shares` has at least five entries, and zeros beyond `filled`."""
    a, b, c, d, e = _five_slots(0, filled)
    of_a, of_b, of_c, of_d, of_e = shares[0], shares[1], shares[2], shares[3], shares[4]
    for k in range(proposal.shape[1]):
        proposal[target, k] = (
            of_a * points[row, a, k]
            + of_b * points[row, b, k]
            + of_c * points[row, c, k]
            + of_d * points[row, d, k]
            + of_e * points[row, e, k]
        )
    for i in range(5, filled):
        for k in range(proposal.shape[1]):
            proposal[target, k] += shares[i] * points[row, i, k]


@_jit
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
    slot, filled = _index(iteration % memory), min(iteration + 1, memory)
    block = min(64, max(1, _BLOCK_BYTES // (2 * memory * padded * z.itemsize)))
    systems, weights = np.empty((memory, memory, block)), np.empty((memory + 1, block))
    shares = np.zeros(max(5, memory), z.dtype)
    zero, beta = z.dtype.type(0), z.dtype.type(mixing)
    outcome = fz if image else z
    n_kept = 0
    for first in range(0, len(z), block):
        block_rows = rows[first : min(first + block, len(z))]
        count = len(block_rows)
        for s in range(count):
            sample, row = _index(first + s), _index(block_rows[s])
            for d in range(size):
                change = fz[sample, d] - z[sample, d]
                residuals[row, slot, d], points[row, slot, d] = change, z[sample, d] + beta * change
        _update_gram(gram, residuals, block_rows, slot, filled)
        _gather_systems(systems, gram, block_rows, slot, filled, 1.0 + allowance, ridge, scaled_ridge)
        _mixing_weights(systems, weights, filled, count)

        for s in range(count):
            sample, row = _index(first + s), _index(block_rows[s])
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
            for i in range(filled):
                shares[i] = i == slot if singular else weights[i, s] * inverse_total
            # If the sample stops here, the next one overwrites its proposal.
            target = _index(n_kept)
            _mix(proposal, target, points, row, shares, filled)
            if stop_on_step:
                square = zero
                for d in range(size):
                    square += (proposal[target, d] - z[sample, d]) ** 2
                distance = np.sqrt(square)

            converged = distance <= tol * scale
            if converged or residual < best_residual[row]:
                best_residual[row] = residual
                for d in range(size):
                    best[row, d] = outcome[sample, d]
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
        *(double, flag, flag, flag, double, flag, double, double),
    )
    compile_kernels({_advance: signature})
    return _advance.get_overload(signature)
