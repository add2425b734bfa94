"""t intervals over seeds and test examples, and the verdict that an interval gives."""

import bisect
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # It loads a submodule at its first use, so the controller does not wait for one.

MIN_SEEDS = 3
# A model that fails in a fifth of its seeds shows no failure in 3 of them 51% of the time, and in 15 of them 3.5%.
# Such a sample looks just like a real effect, so no test can make up for fewer seeds than this.
SEEDS_TO_ESTABLISH = 15
LEVEL = 0.05
_UPPER_QUANTILE = 1 - LEVEL / 2
# Tukey's outer fence, in interquartile ranges beyond the quartiles.
_FAR_OUT = 3
_MAX_SEEDS = 10**12


class Variance(NamedTuple):
    """One independent part of a mean's variance, with the degrees of freedom of its estimate.

    `in_each_seed` is the variance that the same examples add to one seed's effect, and that the seeds' spread holds.
    """

    value: float
    degrees: float
    in_each_seed: float = 0


@dataclass(frozen=True)
class Interval:
    """A mean of `count` seeds with its 95% t interval. The ends are NaN with fewer than two values.

    `deviation` is the seeds' spread, and `examples` the test-set sampling variance of the mean.
    `with_another_outlier` is a second interval that this one also covers.
    """

    mean: float
    low: float
    high: float
    count: int
    deviation: float
    examples: Sequence[Variance] = ()
    with_another_outlier: "Interval | None" = None

    @staticmethod
    def of(values: Iterable[float], step: float = 0, examples: Sequence[Variance] = ()) -> "Interval":
        """Values that move in a `step` can tie by chance, so their spread counts as at least that."""
        finite = np.array([value for value in values if math.isfinite(value)])
        if len(finite) < 2:
            return Interval(float(finite[0]) if len(finite) else math.nan, math.nan, math.nan, len(finite), math.nan)
        mean, deviation = float(finite.mean()), max(float(finite.std(ddof=1)), step)
        half = _half_width(deviation, len(finite), examples)
        return Interval(mean, mean - half, mean + half, len(finite), deviation, examples)

    @staticmethod
    def allowing_for_outliers(values: Sequence[float], step: float, examples: Sequence[Variance]) -> "Interval":
        """Where a seed lies far from the others, as one that fails outright does, also cover one more such seed.

        A rare failure is often rarer in the sample than it is. The mean and its spread are then both too hopeful.
        """
        plain, finite = Interval.of(values, step, examples), [value for value in values if math.isfinite(value)]
        if plain.count < MIN_SEEDS:
            return plain
        lower, median, upper = np.quantile(finite, [0.25, 0.5, 0.75])
        farthest, reach = max(finite, key=lambda value: abs(value - median)), _FAR_OUT * max(upper - lower, step)
        if lower - reach <= farthest <= upper + reach:
            return plain
        other = Interval.of([*finite, farthest], step, examples)
        return replace(
            plain, low=min(plain.low, other.low), high=max(plain.high, other.high), with_another_outlier=other
        )

    def verdict(self, above: float, below: float) -> str:
        """Judge the claim that the true mean lies between `above` and `below`."""
        if self.count >= MIN_SEEDS and above < self.low and self.high < below:
            return "supported"
        if self.count >= MIN_SEEDS and (self.high < above or self.low > below):
            return "contradicted"
        return "inconclusive"

    def nearer_bound(self, above: float, below: float) -> float:
        return min(above, below, key=lambda bound: abs(self.mean - bound))

    def distance(self, above: float, below: float) -> float:
        return abs(self.mean - self.nearer_bound(above, below))

    def p_value(self, above: float, below: float) -> float | None:
        """Return the two-sided t test's, against the nearer bound. It is below 5% just when the verdict is decided."""
        if self.count < MIN_SEEDS:
            return None
        bound = self.nearer_bound(above, below)
        other = self.with_another_outlier
        if other is None:
            return self._p_value_at(bound)
        if (other.mean - bound) * (self.mean - bound) <= 0:
            return 1.0
        return max(self._p_value_at(bound), *(other._p_value_at(each) for each in (above, below)))

    def _p_value_at(self, bound: float) -> float:
        distance = abs(self.mean - bound)
        return max(
            float(2 * scipy.special.stdtr(degrees, -distance / math.sqrt(variance)))
            if variance
            else float(distance == 0)
            for variance, degrees, _ in _variances(self.deviation, self.count, self.examples)
        )

    def seeds_for(self, half_width: float) -> int | None:
        """Return the seed count that would give ± `half_width` at the present spread, if any would."""
        if not math.isfinite(self.deviation):
            return None
        counts = range(MIN_SEEDS, _MAX_SEEDS)
        first = bisect.bisect(
            counts, False, key=lambda count: _half_width(self.deviation, count, self.examples) <= half_width
        )
        return counts[first] if first < len(counts) else None


def seed_means(rows: pd.DataFrame, column: str = "value") -> pd.Series:
    """Average each seed's rows. One without a finite value leaves its seed without a result."""
    return rows.groupby("seed")[column].mean(skipna=False)


def slopes_by_seed(seeds: pd.Series, x: pd.Series, y: pd.Series) -> list[float]:
    """Return the least-squares slope of y against x for each seed that has two distinct x."""
    points = pd.DataFrame({"seed": seeds, "x": x, "y": y})
    centred = (part - part.mean(skipna=False) for _, part in points.groupby("seed") if part.x.nunique() > 1)
    return [float(np.dot(part.x, part.y) / np.dot(part.x, part.x)) for part in centred]


def share_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) 95% interval of a chance of success."""
    low = scipy.special.betaincinv(successes, trials - successes + 1, LEVEL / 2) if successes else 0
    high = scipy.special.betaincinv(successes + 1, trials - successes, _UPPER_QUANTILE) if successes < trials else 1
    return float(low), float(high)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return adjusted p-values: the chance that any true null hypothesis gets one below α is at most α."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def _variances(deviation: float, count: int, examples: Sequence[Variance]) -> list[Variance]:
    """Return the mean's variance over seeds alone, and with the examples' under Satterthwaite's degrees of freedom.

    Whichever gives the wider interval counts. With few seeds the sum has more degrees of freedom, and could give the
    narrower one just when the seeds agree by chance.
    """
    parts = [Variance(deviation**2 / count, count - 1), *examples]
    total = sum(part.value for part in parts)
    if total == parts[0].value:
        return parts[:1]
    inverse_degrees = sum((part.value / total) ** 2 / part.degrees for part in parts)
    return [parts[0], Variance(total, 1 / inverse_degrees if inverse_degrees else math.inf)]


def _half_width(deviation: float, count: int, examples: Sequence[Variance]) -> float:
    variances = _variances(deviation, count, examples)
    return max(
        float(scipy.special.stdtrit(degrees, _UPPER_QUANTILE)) * math.sqrt(variance)
        for variance, degrees, _ in variances
    )
