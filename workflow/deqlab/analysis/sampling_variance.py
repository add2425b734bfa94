"""Test-set sampling variance: how much a mean effect would vary if other test examples had been drawn."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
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
    Examples that share a number in `groups`, at any level, are not independent.
    """

    seed: int
    model: Hashable
    weight: float
    values: NDArray[np.float64]
    test_set: str = ""
    is_domain: bool = False
    groups: NDArray[np.int64] | None = None


def example_variances(terms: Sequence[Term], is_share: bool = False) -> list[Variance]:
    """Return the independent parts that the examples add to the variance of the mean over two or more seeds."""
    seeds = {seed: row for row, seed in enumerate(dict.fromkeys(term.seed for term in terms))}
    grouped = [term for term in terms if term.groups is not None]
    variances = _of_single_examples([term for term in terms if term.groups is None], seeds)
    variances += [_of_groups(grouped, seeds)] if grouped else []
    if is_share or all(((term.values == 0) | (term.values == 1) | np.isnan(term.values)).all() for term in terms):
        weights_of_one: dict[Hashable, float] = defaultdict(float)
        for term in terms:
            weights_of_one[term.seed, term.model, term.test_set] += term.weight / _effective_size(term)
        variances.append(Variance(_UNSEEN_EXAMPLES * max(weight**2 for weight in weights_of_one.values()), np.inf))
    return variances


def _effective_size(term: Term) -> float:
    """Return the number of examples, or that of equal groups which would give as precise a mean (Kish's)."""
    applies = ~np.isnan(term.values)
    if term.groups is None:
        return int(np.count_nonzero(applies))
    _, sizes = np.unique(term.groups[applies], return_counts=True)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def _of_single_examples(terms: Sequence[Term], seeds: Mapping[int, int]) -> list[Variance]:
    effects: dict[Hashable, NDArray[np.float64]] = {}
    for term in terms:
        # Numbered levels may share inputs under other targets. Pairing by position is right then, and else harmless.
        size = len(term.values)
        stratum = size, term.test_set if term.is_domain else None
        if stratum not in effects:
            effects[stratum] = np.zeros((len(seeds), size))
        effects[stratum][seeds[term.seed]] += term.weight * _linearised(term.values, ~np.isnan(term.values))
    return list(map(_of_the_columns, effects.values()))


def _of_groups(terms: Sequence[Term], seeds: Mapping[int, int]) -> Variance:
    """A jackknife that leaves out one group at a time, from every level at once."""
    every_group = np.unique(np.concatenate([term.groups for term in terms]))
    changes, weights = np.zeros((len(seeds), len(every_group))), np.zeros(len(every_group))
    fewest = len(every_group)
    for term in terms:
        assert term.groups is not None
        applies = ~np.isnan(term.values)
        values, columns = term.values[applies], np.searchsorted(every_group, term.groups[applies])
        sizes = np.bincount(columns, minlength=len(every_group))
        count = int(np.count_nonzero(sizes))
        if count == 1:
            # One group shows no spread, so all of its effect may be sampling error.
            change = np.sign(sizes) * values.mean()
        else:
            sums = np.bincount(columns, values - values.mean(), minlength=len(every_group))
            change = np.sqrt((count - 1) / count) * sums / (len(values) - sizes)
        changes[seeds[term.seed]] += term.weight * change
        weights += abs(term.weight) * sizes / len(values)
        fewest = min(fewest, count)
    # As for single examples, the noise that the seeds' spread already has is taken off.
    noise = float(changes.var(0, ddof=1).sum())
    variance = np.square(changes.mean(0)).sum() - noise / len(seeds)
    # Satterthwaite's, if all examples of a group move together. A few large groups then decide.
    degrees = np.square(weights).sum() ** 2 / (weights**4).sum() - 1
    return Variance(max(0.0, float(variance)), 1 if fewest == 1 else max(1.0, float(degrees)), noise)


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
        # One example shows no spread, so all of its effect may be sampling error.
        return Variance(float(by_example[0] ** 2), 1)
    residuals = effects - effects.mean(1, keepdims=True) - by_example + effects.mean()
    noise = np.square(residuals).sum() / ((n_seeds - 1) * (n_examples - 1))
    variance = max(0.0, float(by_example.var(ddof=1) - noise / n_seeds) / n_examples)
    return Variance(variance, n_examples - 1, float(noise) / n_examples)
