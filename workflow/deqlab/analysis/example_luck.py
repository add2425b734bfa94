"""How much a mean effect would vary if other test examples had been drawn."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deqlab.analysis.intervals import Variance

# A share that few examples move may well differ on others that the test set lacks, and its sample variance is then
# too small: with none among N, the share can still be 3.7/N. As in a "plus four" interval, this many more are counted.
_UNSEEN_EXAMPLES = 4


class Term(NamedTuple):
    """A seed's effect is the sum over its terms of `weight` × the mean of `values`: one model's scores at one level.

    Levels with one `test_set` hold the same examples in the same order. A level `is_domain` if it has a name.
    """

    seed: int
    model: Hashable
    weight: float
    values: NDArray[np.float64]
    test_set: str = ""
    is_domain: bool = False


def example_variances(terms: Sequence[Term], is_share: bool = False) -> list[Variance]:
    """Return the independent parts that the examples add to the variance of the mean over two or more seeds."""
    seeds = {seed: row for row, seed in enumerate(dict.fromkeys(term.seed for term in terms))}
    effects: dict[Hashable, NDArray[np.float64]] = {}
    weights_of_one: dict[Hashable, float] = defaultdict(float)
    for term in terms:
        # Numbered levels may share inputs under other targets. Pairing by position is right then, and else harmless.
        size = len(term.values)
        stratum = size, term.test_set if term.is_domain else None
        if stratum not in effects:
            effects[stratum] = np.zeros((len(seeds), size))
        applies = ~np.isnan(term.values)
        effects[stratum][seeds[term.seed]] += term.weight * _linearised(term.values, applies)
        weights_of_one[term.seed, term.model, term.test_set] += term.weight / np.count_nonzero(applies)
    variances = list(map(_of_the_columns, effects.values()))
    if is_share or all(((term.values == 0) | (term.values == 1) | np.isnan(term.values)).all() for term in terms):
        variances.append(Variance(_UNSEEN_EXAMPLES * max(weight**2 for weight in weights_of_one.values()), np.inf))
    return variances


def _linearised(values: NDArray[np.float64], applies: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Fill in the examples to which a metric does not apply, keeping its mean and that mean's variance."""
    if applies.all():
        return values
    mean = values[applies].mean()
    return mean + np.where(applies, values - mean, 0) / applies.mean()


def _of_the_columns(effects: NDArray[np.float64]) -> Variance:
    """`effects` is seeds × examples. Noise that belongs to neither is taken off: the seeds' spread has it."""
    n_seeds, n_examples = effects.shape
    by_example = effects.mean(0)
    if n_examples == 1:
        # One example shows no spread, so all of its effect may be luck.
        return Variance(float(by_example[0] ** 2), 1)
    residuals = effects - effects.mean(1, keepdims=True) - by_example + effects.mean()
    noise = np.square(residuals).sum() / ((n_seeds - 1) * (n_examples - 1))
    return Variance(max(0.0, float(by_example.var(ddof=1) - noise / n_seeds) / n_examples), n_examples - 1)
