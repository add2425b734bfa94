"""Gram statistics against a class's ranges, as one numba kernel. `gram.py` defines what it must return."""

import functools
from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray

from deqlab.analysis.gram import DENOMINATOR_FLOOR
from deqlab.solvers.kernel_cache import compile_kernels

Floats = NDArray[np.floating]

_TINY = float(np.finfo(np.float32).tiny)
# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_jit = functools.partial(numba.njit, fastmath={"reassoc"}, error_model="numpy")
_inner = _jit(no_cpython_wrapper=True, no_cfunc_wrapper=True)


@_inner
def _signed_root(value: float, order: int) -> float:
    return np.copysign(abs(value) ** (1 / order), value)


@_inner
def _row_sums(features: Floats, real: Floats, unit: Floats, power: Floats, out: Floats) -> None:
    """Write one state's statistics to `out`, as (order, channel). `unit` and `power` are working space."""
    (positions, channels), scale, count = features.shape, _TINY, 0.0
    for position in range(positions):
        count += real[position]
        for c in range(channels):
            scale = max(scale, abs(features[position, c] * real[position]))
    for position in range(positions):
        for c in range(channels):
            unit[position, c], power[position, c] = features[position, c] * real[position] / scale, 1.0
    for row in range(len(out)):
        total = 0.0
        for c in range(channels):
            out[row, c] = 0.0
        for position in range(positions):
            total = 0.0
            for c in range(channels):
                power[position, c] *= unit[position, c]
                total += power[position, c]
            for c in range(channels):
                out[row, c] += total * power[position, c]
        if positions == 1:
            root = _signed_root(total, row + 1) * scale**2
            for c in range(channels):
                out[row, c] = root * (abs(unit[0, c]) if row % 2 else unit[0, c])
        else:
            for c in range(channels):
                out[row, c] = _signed_root(out[row, c] / count, row + 1) * scale**2


@_inner
def _triangle(vector: Floats, out: Floats) -> None:
    """Write the products of a vector's pairs to the first row of `out`, and their sizes to any second."""
    first = 0
    for i in range(len(vector)):
        rest = vector[i:]
        for row in range(len(out)):
            into, factor = out[row, first : first + len(rest)], np.float64(vector[i])
            for j in range(len(rest)):
                into[j] = abs(factor * rest[j]) if row else factor * rest[j]
        first += len(rest)


@_inner
def _deviation(found: Floats, low: Floats, high: Floats, repeats: Floats) -> float:
    total = 0.0
    for row in range(len(found)):
        # Most states lie inside, and comparing is cheaper than dividing.
        inside = 0
        for c in range(found.shape[1]):
            inside += (low[row, c] <= found[row, c]) & (found[row, c] <= high[row, c])
        for c in range(found.shape[1] if inside < found.shape[1] else 0):
            below, above = low[row, c] - found[row, c], found[row, c] - high[row, c]
            distance, end = (below, low[row, c]) if below > 0 else (0.0 if above <= 0 else above, high[row, c])
            total += repeats[row] * distance / (abs(end) + DENOMINATOR_FLOOR)
    return total


@_jit
def _scan(
    steps: Floats,
    real: Floats,
    rows: NDArray[np.int64],
    low: Floats,
    high: Floats,
    repeats: Floats,
    is_triangle: bool,
    widen: bool,
    work: Floats,
    found: Floats,
    out: Floats,
) -> None:
    """Take the samples `rows` through every step. With `widen`, stretch the ranges. Else write their deviations.

    `low` and `high` are (step, order, entry), with the pooled range after the last step. `out` is (reading, step,
    sample). `work` and `found` are working space.
    """
    for sample in rows:
        for step in range(len(steps)):
            # A solve that has stopped repeats its state.
            now, before, changed = steps[step, sample], steps[max(step - 1, 0), sample], step == 0
            for position in range(len(now)):
                for c in range(now.shape[1]):
                    changed |= now[position, c] != before[position, c]
            if changed and is_triangle:
                _triangle(now[0], found)
            elif changed:
                _row_sums(now, real[sample], work[0], work[1], found)
            if widen:
                lows, highs = low[step], high[step]
                for row in range(len(found)):
                    for c in range(found.shape[1]):
                        lows[row, c] = np.minimum(lows[row, c], found[row, c])
                        highs[row, c] = np.maximum(highs[row, c], found[row, c])
            else:
                out[1, step, sample] = own = _deviation(found, low[step], high[step], repeats)
                # The pooled range holds each step's.
                out[0, step, sample] = 0.0 if own == 0 else _deviation(found, low[-1], high[-1], repeats)


@functools.cache
def load_kernel() -> Callable[..., None]:
    """Return the kernel, from numba's disk cache after its first use on a machine."""
    vector, matrix, stack = numba.float64[::1], numba.float64[:, ::1], numba.float64[:, :, ::1]
    states, rows, flag = numba.float32[:, :, :, ::1], numba.int64[::1], numba.boolean
    compile_kernels({_scan: (states, matrix, rows, stack, stack, vector, flag, flag, stack, matrix, stack)})
    # Other types would be cached outside the lock.
    _scan.disable_compile()
    return _scan
