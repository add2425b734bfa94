"""The ranges and deviations of a vector's Gram triangle, as numba kernels.

A state of 90 units has 4,095 products, and torch would write out those of every example at every step. `states` are
(steps, examples, channels), and `low` and `high` are (steps, entries). All are float64. The entries are the
products, and then their absolute values if there is room for those.
"""

import functools

import numba
import numpy as np
from numpy.typing import NDArray

from deqlab.solvers.kernel_cache import compile_kernels

Floats = NDArray[np.float64]
# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_jit = functools.partial(numba.njit, fastmath={"reassoc"}, error_model="numpy")
# Numba tests every signed index for counting from the end.
_index = np.uint64


@_jit(inline="always")
def _write_products(products: Floats, state: Floats) -> None:
    start = 0
    for i in range(len(state)):
        factor = state[i]
        for j in range(len(state) - i):
            products[_index(start + j)] = factor * state[_index(i + j)]
        start += len(state) - i
    for k in range(len(products) - start):
        products[_index(start + k)] = abs(products[_index(k)])


@_jit()
def widen(states: Floats, low: Floats, high: Floats) -> None:
    """Change `low` and `high` in place, so that they hold the products of these states."""
    products = np.empty(low.shape[1])
    for step in range(len(states)):
        lows, highs = low[step], high[step]
        for state in states[step]:
            _write_products(products, state)
            for k in range(len(products)):
                lows[k], highs[k] = min(lows[k], products[k]), max(highs[k], products[k])


@_jit(inline="always")
def _deviation(products: Floats, low: Floats, high: Floats, repeats: Floats, floor: float) -> float:
    total, size = 0.0, len(products) // len(repeats)
    for order in range(len(repeats)):
        of_order = 0.0
        for entry in range(size):
            k = _index(order * size + entry)
            nearest = min(max(products[k], low[k]), high[k])
            of_order += abs(products[k] - nearest) / (abs(nearest) + floor)
        total += repeats[order] * of_order
    return total


@_jit(inline="always")
def _is_inside(products: Floats, low: Floats, high: Floats) -> bool:
    inside = 0
    for k in range(len(products)):
        inside += (low[k] <= products[k]) & (products[k] <= high[k])
    return inside == len(products)


@_jit()
def deviations(
    states: Floats, pooled_low: Floats, pooled_high: Floats, low: Floats, high: Floats, repeats: Floats, floor: float
) -> Floats:
    """Return (2, steps, examples): the deviations from the one pooled range, and from each step's own."""
    result, products = np.zeros((2, len(states), states.shape[1])), np.empty(low.shape[1])
    for step in range(len(states)):
        for example in range(states.shape[1]):
            _write_products(products, states[step, example])
            # Most states lie inside their step's range, and so inside the pooled one. They need no division.
            if not _is_inside(products, low[step], high[step]):
                result[0, step, example] = _deviation(products, pooled_low[0], pooled_high[0], repeats, floor)
                result[1, step, example] = _deviation(products, low[step], high[step], repeats, floor)
    return result


@functools.cache
def load_kernels() -> None:
    """Compile them, or load them from numba's disk cache."""
    stack, matrix, vector = numba.float64[:, :, ::1], numba.float64[:, ::1], numba.float64[::1]
    compile_kernels({widen: (stack, matrix, matrix), deviations: (stack, *[matrix] * 4, vector, numba.float64)})
