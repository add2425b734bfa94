"""What follows each call of f in plain iteration, for a whole batch, as a single numba kernel."""

import functools
from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray

from deqlab.solvers.kernel_cache import compile_kernels

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

# The values of `Status`.
_CONVERGED, _NON_FINITE = 1, 2
# Numba tests every signed index for counting from the end.
_index = np.uint64


# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
@numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _advance(
    z: Floats,
    fz: Floats,
    following: Floats,
    takes_result: bool,
    rows: Integers,
    kept: Integers,
    best: Floats,
    best_residual: Floats,
    iterations: Integers,
    status: Integers,
    tol: float,
    stop_relative: bool,
    image: bool,
) -> int:
    """Account for one call, and return how many samples still run. With `takes_result`, their `best` becomes `fz`.

    `z` and `fz` hold only the running samples, and `rows` maps them to the arrays from `best` to `status`, which keep
    the whole batch. The samples that go on are packed to the front of `following` and `rows`, with their former
    positions in `kept`.
    """
    real, n_kept = z.dtype.type, 0
    for position in range(len(z)):
        sample, row, target = _index(position), _index(rows[position]), _index(n_kept)
        change, size = real(0), real(0)
        for d in range(z.shape[1]):
            # If the sample stops here, the next one overwrites this.
            following[target, d] = value = fz[sample, d]
            change += (value - z[sample, d]) ** 2
            size += value * value
        iterations[row] += 1
        # The step of plain iteration is its residual, so two of the rules are one.
        residual, scale = np.sqrt(change), np.sqrt(size) if stop_relative else real(1)
        failed = not np.isfinite(residual + scale)
        converged = not failed and residual <= real(tol) * scale
        if failed:
            status[row], best_residual[row] = _NON_FINITE, np.inf
            if iterations[row] == 1:
                for d in range(z.shape[1]):
                    best[row, d] = z[sample, d]
            continue
        if converged or takes_result or residual < best_residual[row]:
            outcome = fz if image or (takes_result and not converged) else z
            best_residual[row] = residual
            for d in range(z.shape[1]):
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
    real, flag, indices = numba.from_dtype(dtype), numba.boolean, numba.int64[::1]
    matrix = real[:, ::1]
    signature = (
        *(matrix, matrix, matrix, flag, indices, indices),
        *(matrix, real[::1], indices, numba.int8[::1], numba.float64, flag, flag),
    )
    compile_kernels({_advance: signature})
    return _advance.get_overload(signature)
