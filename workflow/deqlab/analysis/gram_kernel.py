"""Row-sum Gram statistics against a class's ranges, as one numba kernel. `gram.py` defines what it must return."""

import functools
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray

from deqlab.solvers.kernel_cache import intact_cache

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


@_jit(cache=True)
def _scan(
    steps: Floats, real: Floats, rows: NDArray[np.int64], ranges: Floats, widen: bool, work: Floats, out: Floats
) -> None:
    """Take the samples `rows` through every step. With `widen`, stretch the ranges. Else write their deviations.

    `ranges` is (5, order, channel): the lows, the highs, the weights of falling outside either, and working space.
    """
    low, high, low_weight, high_weight, found = ranges[0], ranges[1], ranges[2], ranges[3], ranges[4]
    for sample in rows:
        deviation = 0.0
        for step in range(len(steps)):
            # A solve that has stopped repeats its state.
            now, before, changed = steps[step, sample], steps[max(step - 1, 0), sample], step == 0
            for position in range(len(now)):
                for c in range(now.shape[1]):
                    changed |= now[position, c] != before[position, c]
            if changed:
                _row_sums(now, real[sample], work[0], work[1], found)
                deviation = 0.0
                for row in range(len(found)):
                    for c in range(found.shape[1] if widen else 0):
                        low[row, c] = np.minimum(low[row, c], found[row, c])
                        high[row, c] = np.maximum(high[row, c], found[row, c])
                    for c in range(0 if widen else found.shape[1]):
                        below, above = low[row, c] - found[row, c], found[row, c] - high[row, c]
                        deviation += (0.0 if below <= 0 else below) * low_weight[row, c]
                        deviation += (0.0 if above <= 0 else above) * high_weight[row, c]
            out[step, sample] = deviation


@functools.cache
def load_kernel() -> Callable[..., None]:
    """Return the kernel, from numba's disk cache after its first use on a machine."""
    matrix, stack = numba.float64[:, ::1], numba.float64[:, :, ::1]
    signature = numba.float32[:, :, :, ::1], matrix, numba.int64[::1], stack, numba.boolean, stack, matrix
    with intact_cache(Path(_scan.stats.cache_path), "gram_kernel"):
        _scan.compile(signature)
    # Other types would be cached outside the lock.
    _scan.disable_compile()
    return _scan
