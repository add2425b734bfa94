"""The transformer block and its derivative as two numba kernels. One file, since numba's cache watches no other.

Samples are sorted by length and taken in groups, which fit the processor's cache and skip most padding.
A group's activations have one row for each channel. Column t·size + b is token t of its sample b, so
every inner loop runs along a row, and the key δ tokens before a query lies δ·size columns to its left.
Attention weights are indexed (head, δ, the query's column).
"""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Four = tuple[np.float32, np.float32, np.float32, np.float32]

GROUP = 16
# Imported by name, so that unrolled models do not depend on the solvers' code.
_CACHE_MODULE = "deqlab.solvers.kernel_cache"
# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_jit = functools.partial(numba.njit, fastmath={"reassoc", "contract"}, error_model="numpy")
_inner = _jit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
# Numba tests every signed index for counting from the end, and takes a bare 0.5 for a float64.
_index, _real = np.uint64, np.float32
# Not bare constants, for each of which numba would compile a function again.
_TO_QUERIES, _TO_KEYS = _UNMASKED, _MASKED = np.bool_(False), np.bool_(True)
_EXP_SERIES = tuple(_real(1 / math.factorial(power)) for power in range(7, -1, -1))
# Abramowitz and Stegun's 7.1.26, which torch uses too: erfc to within 1.5e-7.
_ERFC_SCALE = _real(0.3275911 / math.sqrt(2))
_ERFC_SERIES = tuple(map(_real, (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)))


@_inner
def _exp(x: np.float32) -> np.float32:
    """Return eˣ for x ≤ 0, and 0 below e⁻⁶⁰. Unlike the C library's, it vectorises."""
    twos = np.floor((x if x > _real(-60) else _real(-60)) * _real(1 / math.log(2)) + _real(0.5))
    rest, (a, b, c, d, e, f, g, h) = x - twos * _real(math.log(2)), _EXP_SERIES
    series = ((((((a * rest + b) * rest + c) * rest + d) * rest + e) * rest + f) * rest + g) * rest + h
    power = np.int32((np.int32(twos) + 127) << 23).view(np.float32)
    return _real(0) if x < _real(-60) else series * power


@_inner
def _gelu(x: Floats, slopes: Floats) -> None:
    """Replace `x` by GELU(x), and write its derivative."""
    a, b, c, d, e = _ERFC_SERIES
    for row in range(x.shape[0]):
        for n in range(x.shape[1]):
            value = x[row, n]
            bell, t = _exp(_real(-0.5) * value * value), _real(1) / (_real(1) + _ERFC_SCALE * abs(value))
            tail = _real(0.5) * ((((a * t + b) * t + c) * t + d) * t + e) * t * bell
            share = tail if value < 0 else _real(1) - tail
            x[row, n], slopes[row, n] = value * share, share + value * bell * _real(1 / math.sqrt(2 * math.pi))


@_inner
def _clear(x: Floats) -> None:
    for row in range(x.shape[0]):
        for n in range(x.shape[1]):
            x[row, n] = 0


@intrinsic
def _use_widest_vectors(_: Any) -> Any:
    """On Intel's processors, LLVM would otherwise leave half of each 512-bit register empty."""
    return numba.void(), lambda _, builder, *__: set.add(builder.function.attributes, '"prefer-vector-width"="512"')


@_inner
def _four(x: Floats, row: np.uint64, column: np.uint64) -> Four:
    return x[row, column], x[row + _index(1), column], x[row + _index(2), column], x[row + _index(3), column]


@_inner
def _plus(total: Four, factor: np.float32, x: Four) -> Four:
    return total[0] + factor * x[0], total[1] + factor * x[1], total[2] + factor * x[2], total[3] + factor * x[3]


@_inner
def _add_product(weight: Floats, x: Floats, out: Floats) -> None:
    """Add weight·x to `out`, by blocks of 4 × 4 weights that stay in registers. BLAS would first repack `x`."""
    _use_widest_vectors()
    for row in range(0, len(out), 4):
        for channel in range(0, len(x), 4):
            i, k = _index(row), _index(channel)
            a, b = _four(weight, i, k), _four(weight, i, k + _index(1))
            c, d = _four(weight, i, k + _index(2)), _four(weight, i, k + _index(3))
            for n in range(_index(x.shape[1])):
                p, q, r, s = _four(x, k, n)
                sums = _plus(_plus(_plus(_plus(_four(out, i, n), p, a), q, b), r, c), s, d)
                out[i, n], out[i + _index(1), n], out[i + _index(2), n], out[i + _index(3), n] = sums


@_inner
def _add_row_products(v: Floats, x: Floats, out: Floats) -> None:
    """Add v·xᵀ to `out`, by blocks of 2 × 4 sums that stay in registers, while four rows of `x` stay in the cache."""
    _use_widest_vectors()
    for channel in range(0, len(x), 4):
        for row in range(0, len(v), 2):
            i, j, k = _index(row), _index(row + 1), _index(channel)
            first = second = _real(0), _real(0), _real(0), _real(0)
            for n in range(_index(x.shape[1])):
                four = _four(x, k, n)
                first, second = _plus(first, v[i, n], four), _plus(second, v[j, n], four)
            for place in range(4):
                out[i, k + _index(place)] += first[place]
                out[j, k + _index(place)] += second[place]


@_inner
def _add_linear(weight: Floats, bias: Floats, x: Floats, out: Floats) -> None:
    for row in range(len(out)):
        shift = bias[row]
        for n in range(out.shape[1]):
            out[row, n] += shift
    _add_product(weight, x, out)


@_inner
def _normalise(x: Floats, gain: Floats, bias: Floats, eps: np.float32, out: Floats, kept: Floats) -> None:
    """Write LayerNorm(x). `kept` gets the same before gain and bias, then rows of means and of 1/deviation."""
    rows, columns = x.shape
    share, stats = _real(1 / rows), kept[rows:]
    _clear(stats)
    for row in range(rows):
        for n in range(columns):
            stats[0, n] += share * x[row, n]
    for row in range(rows):
        for n in range(columns):
            centred = x[row, n] - stats[0, n]
            stats[1, n] += centred * centred
    for n in range(columns):
        stats[1, n] = _real(1) / np.sqrt(share * stats[1, n] + eps)
    for row in range(rows):
        scale, shift = gain[row], bias[row]
        for n in range(columns):
            value = (x[row, n] - stats[0, n]) * stats[1, n]
            kept[row, n], out[row, n] = value, value * scale + shift


@_inner
def _normalise_back(
    v: Floats, gain: Floats, kept: Floats, total: Floats, by_gain: Floats, by_bias: Floats, sums: Floats
) -> None:
    """Add the gradient of `_normalise`'s x to `total`, and likewise those of its gain and bias."""
    rows, columns = v.shape
    _clear(sums)
    for row in range(rows):
        scale, plain_sum, weighted_sum = gain[row] / _real(rows), _real(0), _real(0)
        for n in range(columns):
            plain = v[row, n]
            weighted = plain * kept[row, n]
            sums[0, n] += scale * plain
            sums[1, n] += scale * weighted
            plain_sum, weighted_sum = plain_sum + plain, weighted_sum + weighted
        by_gain[row] += weighted_sum
        by_bias[row] += plain_sum
    for row in range(rows):
        scale, inverse = gain[row], _index(rows + 1)
        for n in range(columns):
            total[row, n] += kept[inverse, n] * (scale * v[row, n] - sums[0, n] - kept[row, n] * sums[1, n])


@_inner
def _linear_back(
    v: Floats, weight: Floats, inputs: Floats, out: Floats, by_weight: Floats, by_bias: Floats, wanted: bool
) -> None:
    """Write the gradient of a linear layer's inputs. If `wanted`, add those of its weight and bias."""
    _clear(out)
    _add_product(weight.T, v, out)
    if wanted:
        _add_row_products(v, inputs, by_weight)
        for row in range(v.shape[0]):
            total = _real(0)
            for n in range(v.shape[1]):
                total += v[row, n]
            by_bias[row] += total


@_inner
def _pair_products(queries: Floats, keys: Floats, products: Floats) -> None:
    """Write the product of each query with each key up to it, head by head. A head's size is a multiple of 4."""
    heads, length, columns = products.shape
    size, batch = len(queries) // heads, columns // length
    for head in range(heads):
        for distance in range(length):
            gap, count = _index(distance * batch), _index(columns - distance * batch)
            for n in range(count):
                products[head, distance, n + gap] = 0
            for row in range(head * size, (head + 1) * size, 4):
                a, b, c, d = _index(row), _index(row + 1), _index(row + 2), _index(row + 3)
                for n in range(count):
                    products[head, distance, n + gap] += (
                        queries[a, n + gap] * keys[a, n]
                        + queries[b, n + gap] * keys[b, n]
                        + queries[c, n + gap] * keys[c, n]
                        + queries[d, n + gap] * keys[d, n]
                    )


@_inner
def _mix(weights: Floats, values: Floats, to_keys: np.bool_, out: Floats) -> None:
    """Write to each query's column the weighted sum of its keys' `values`, or with `to_keys` the reverse."""
    _clear(out)
    heads, length, columns = weights.shape
    size, batch = len(values) // heads, columns // length
    for head in range(heads):
        for row in range(head * size, (head + 1) * size, 2):
            a, b = _index(row), _index(row + 1)
            for distance in range(length):
                gap = _index(distance * batch)
                source, target = (gap, _index(0)) if to_keys else (_index(0), gap)
                for n in range(_index(columns) - gap):
                    weight = weights[head, distance, n + gap]
                    first, second = weight * values[a, n + source], weight * values[b, n + source]
                    out[a, n + target] += first
                    out[b, n + target] += second


@_inner
def _softmax(weights: Floats, scale: np.float32, penalties: Floats, scratch: Floats) -> None:
    """Turn pair products p into the softmax of scale·p − penalties[head, δ] over δ. A penalty may be infinite."""
    heads, length, columns = weights.shape
    batch, end = columns // length, _index(columns)
    for head in range(heads):
        for n in range(columns):
            scratch[0, n], scratch[1, n] = -np.inf, 0
        for distance in range(length):
            penalty = penalties[head, distance]
            for n in range(_index(distance * batch), end):
                score, highest = scale * weights[head, distance, n] - penalty, scratch[0, n]
                weights[head, distance, n], scratch[0, n] = score, score if score > highest else highest
        for distance in range(length):
            for n in range(_index(distance * batch), end):
                weights[head, distance, n] = weight = _exp(weights[head, distance, n] - scratch[0, n])
                scratch[1, n] += weight
        for distance in range(length):
            for n in range(_index(distance * batch), end):
                weights[head, distance, n] /= scratch[1, n]


@_inner
def _softmax_back(v: Floats, weights: Floats, scale: np.float32, means: Floats) -> None:
    """Replace `v`, the gradient of `_softmax`'s weights, by that of its products."""
    heads, length, columns = weights.shape
    batch, end = columns // length, _index(columns)
    for head in range(heads):
        _clear(means)
        for distance in range(length):
            for n in range(_index(distance * batch), end):
                means[0, n] += v[head, distance, n] * weights[head, distance, n]
        for distance in range(length):
            for n in range(_index(distance * batch), end):
                v[head, distance, n] = scale * weights[head, distance, n] * (v[head, distance, n] - means[0, n])


@_inner
def _sort_by_length(real: Floats, order: Integers, lengths: Integers) -> None:
    """Write the samples from the longest down, and their lengths up to the last real token, at least 1."""
    batch, longest = real.shape[:2]
    for sample in range(batch):
        length, place = longest, sample
        while length > 1 and real[sample, length - 1, 0] == 0:
            length -= 1
        while place > 0 and lengths[place - 1] < length:
            order[place], lengths[place] = order[place - 1], lengths[place - 1]
            place -= 1
        order[place], lengths[place] = sample, length


@_inner
def _to_columns(tokens: Floats, real: Floats, masked: np.bool_, rows: Integers, out: Floats) -> None:
    """Lay out `tokens[rows]`, if `masked` times `real[rows]`. A row of −1 gives zeros."""
    for token in range(out.shape[1] // len(rows)):
        for place in range(len(rows)):
            row, column = _index(max(rows[place], 0)), _index(token * len(rows) + place)
            factor = real[row, token, 0] if masked else _real(1)
            for channel in range(len(out)):
                out[channel, column] = factor * tokens[row, token, channel] if rows[place] >= 0 else _real(0)


@_inner
def _to_tokens(columns: Floats, real: Floats, masked: np.bool_, rows: Integers, out: Floats) -> None:
    """Undo `_to_columns`, with the same mask."""
    for token in range(columns.shape[1] // len(rows)):
        for place in range(len(rows)):
            if rows[place] >= 0:
                row, column = _index(rows[place]), _index(token * len(rows) + place)
                factor = real[row, token, 0] if masked else _real(1)
                for channel in range(len(columns)):
                    out[row, token, channel] = factor * columns[channel, column]


def kept_rows(width: int, inner: int, heads: int, length: int) -> int:
    """Return how many rows `_activations` takes."""
    return 9 * width + 6 + 2 * inner + heads * length


def scratch_rows(width: int, inner: int, heads: int, length: int) -> int:
    """Return how many rows `_scratch` takes."""
    return 5 * width + 2 + inner + heads * length


@_inner
def _activations(flat: Floats, width: int, inner: int, heads: int, length: int, columns: int) -> tuple[Floats, ...]:
    """Cut what a group's derivative needs from `flat`, in the order in which the kernels unpack it."""
    mlp = 9 * width + 6
    attention = mlp + 2 * inner
    rows = flat[: attention * columns].reshape(attention, columns)
    weights = flat[attention * columns : (attention + heads * length) * columns].reshape(heads, length, columns)
    norms, step = rows[6 * width : mlp], width + 2
    return (
        *(rows[:width], rows[width : 4 * width], weights, rows[4 * width : 5 * width], rows[5 * width : 6 * width]),
        *(rows[mlp : mlp + inner], rows[mlp + inner :], norms[:step], norms[step : 2 * step], norms[2 * step :]),
    )


@_inner
def _scratch(flat: Floats, width: int, inner: int, heads: int, length: int, columns: int) -> tuple[Floats, ...]:
    """Cut working space from `flat`: two states, a projection, the MLP's width, two rows, and attention weights."""
    pair = 5 * width + inner
    rows = flat[: (pair + 2) * columns].reshape(pair + 2, columns)
    weights = flat[(pair + 2) * columns : (pair + 2 + heads * length) * columns].reshape(heads, length, columns)
    return (
        rows[:width],
        rows[width : 2 * width],
        rows[2 * width : 5 * width],
        rows[5 * width : pair],
        rows[pair:],
        weights,
    )


@_jit
def _forward(
    inputs: Floats,
    real: Floats,
    matrices: tuple[Floats, ...],
    vectors: tuple[Floats, ...],
    penalties: Floats,
    eps: np.float32,
    plan: Integers,
    kept: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """Write block(`inputs`)·`real` to `out`, which is zero. Both are (batch, token, channel).

    `plan` gets the samples' order and lengths. `kept` has a row for each group's activations, or one row for all.
    """
    projection, merging, expansion, contraction = matrices
    gain1, bias1, projection_bias, merging_bias, gain2, bias2, expansion_bias, contraction_bias, gain3, bias3 = vectors
    (inner, width), heads = expansion.shape, len(penalties)
    _sort_by_length(real, plan[0], plan[1])
    for first in range(0, len(inputs), GROUP):
        rows, length = plan[0][first : first + GROUP], plan[1, first]
        sizes = width, inner, heads, length, length * len(rows)
        normed1, projected, weights, attended, normed2, expanded, gelu_slopes, norm1, norm2, norm3 = _activations(
            kept[first // GROUP % len(kept)], *sizes
        )
        hidden, change, _, _, pair, _ = _scratch(scratch, *sizes)
        _to_columns(inputs, real, _UNMASKED, rows, hidden)

        _normalise(hidden, gain1, bias1, eps, normed1, norm1)
        _clear(projected)
        _add_linear(projection, projection_bias, normed1, projected)
        _pair_products(projected[:width], projected[width : 2 * width], weights)
        _softmax(weights, _real(math.sqrt(heads / width)), penalties, pair)
        _mix(weights, projected[2 * width :], _TO_QUERIES, attended)
        _add_linear(merging, merging_bias, attended, hidden)

        _normalise(hidden, gain2, bias2, eps, normed2, norm2)
        _clear(expanded)
        _add_linear(expansion, expansion_bias, normed2, expanded)
        _gelu(expanded, gelu_slopes)
        _add_linear(contraction, contraction_bias, expanded, hidden)

        _normalise(hidden, gain3, bias3, eps, change, norm3)
        _to_tokens(change, real, _MASKED, rows, out)


@_jit
def _backward(
    v: Floats,
    real: Floats,
    matrices: tuple[Floats, ...],
    vectors: tuple[Floats, ...],
    heads: int,
    plan: Integers,
    kept: Floats,
    scratch: Floats,
    out: Floats,
    by_matrices: tuple[Floats, ...],
    by_vectors: tuple[Floats, ...],
    wanted: bool,
) -> None:
    """Take the gradient `v` back through `_forward`, to `out` and, if `wanted`, to the weights. All start at zero.

    `v`, `real` and `out` may lack samples: then `plan` gives each one's row in them, or −1.
    """
    projection, merging, expansion, contraction = matrices
    (inner, width), gain1, gain2, gain3 = expansion.shape, vectors[0], vectors[4], vectors[8]
    for first in range(0, plan.shape[1], GROUP):
        rows, length = plan[0][first : first + GROUP], plan[1, first]
        present = False
        for row in rows:
            present |= row >= 0
        if not present:
            continue
        sizes = width, inner, heads, length, length * len(rows)
        normed1, projected, weights, attended, normed2, expanded, gelu_slopes, norm1, norm2, norm3 = _activations(
            kept[first // GROUP], *sizes
        )
        total, change, by_projected, by_expanded, pair, scores = _scratch(scratch, *sizes)
        _to_columns(v, real, _MASKED, rows, change)
        _clear(total)
        _normalise_back(change, gain3, norm3, total, by_vectors[8], by_vectors[9], pair)

        _linear_back(total, contraction, expanded, by_expanded, by_matrices[3], by_vectors[7], wanted)
        for row in range(inner):
            for n in range(by_expanded.shape[1]):
                by_expanded[row, n] *= gelu_slopes[row, n]
        _linear_back(by_expanded, expansion, normed2, change, by_matrices[2], by_vectors[6], wanted)
        _normalise_back(change, gain2, norm2, total, by_vectors[4], by_vectors[5], pair)

        _linear_back(total, merging, attended, change, by_matrices[1], by_vectors[3], wanted)
        _pair_products(change, projected[2 * width :], scores)
        _softmax_back(scores, weights, _real(math.sqrt(heads / width)), pair)
        _mix(scores, projected[width : 2 * width], _TO_QUERIES, by_projected[:width])
        _mix(scores, projected[:width], _TO_KEYS, by_projected[width : 2 * width])
        _mix(weights, change, _TO_KEYS, by_projected[2 * width :])
        _linear_back(by_projected, projection, normed1, change, by_matrices[0], by_vectors[2], wanted)
        _normalise_back(change, gain1, norm1, total, by_vectors[0], by_vectors[1], pair)
        _to_tokens(total, real, _UNMASKED, rows, out)


@functools.cache
def load_kernels() -> tuple[Callable[..., None], Callable[..., None]]:
    """Return the forward and backward kernels, from numba's disk cache after their first use on a machine."""
    real = numba.float32
    vector, matrix, stack = real[::1], real[:, ::1], real[:, :, ::1]
    weights = numba.types.UniTuple(matrix, 4), numba.types.UniTuple(vector, 10)
    given, spaces = (stack, stack, *weights), (numba.int64[:, ::1], matrix, vector, stack)
    signatures = {
        _forward: (*given, matrix, real, *spaces),
        _backward: (*given, numba.int64, *spaces, *weights, numba.boolean),
    }
    importlib.import_module(_CACHE_MODULE).compile_kernels(signatures)
    # Through the dispatchers, which check the arguments' types. Other types would be cached outside the lock.
    _forward.disable_compile()
    _backward.disable_compile()
    return _forward, _backward
