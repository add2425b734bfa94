"""t intervals over seeds, and the verdict that an interval gives."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri, stdtr, stdtrit

MIN_SEEDS = 3
LEVEL = 0.05
_UPPER_QUANTILE = 1 - LEVEL / 2


@dataclass(frozen=True)
class Interval:
    """A mean with its 95% t interval. The ends are NaN with fewer than two values."""

    mean: float
    low: float
    high: float
    count: int
    deviation: float

    @staticmethod
    def of(values: Iterable[float], step: float = 0) -> "Interval":
        """Values that move in a `step` can tie by chance, so their spread is at least that, unless all are 0."""
        finite = np.array([value for value in values if math.isfinite(value)])
        if len(finite) < 2:
            return Interval(float(finite[0]) if len(finite) else math.nan, math.nan, math.nan, len(finite), math.nan)
        mean, deviation = float(finite.mean()), max(float(finite.std(ddof=1)), step * bool(finite.any()))
        half = _half_width(deviation, len(finite))
        return Interval(mean, mean - half, mean + half, len(finite), deviation)

    def verdict(self, above: float, below: float) -> str:
        """Judge the claim that the true mean lies between `above` and `below`."""
        if self.count >= MIN_SEEDS and above < self.low and self.high < below:
            return "supported"
        if self.count >= MIN_SEEDS and (self.high < above or self.low > below):
            return "contradicted"
        return "inconclusive"

    def distance(self, above: float, below: float) -> float:
        """Return how far the mean lies from the nearer bound."""
        return min(abs(self.mean - above), abs(self.mean - below))

    def p_value(self, above: float, below: float) -> float | None:
        """Return the two-sided t test's, against the nearer bound. It is below 5% just when the verdict is decided."""
        if self.count < MIN_SEEDS:
            return None
        distance, error = self.distance(above, below), self.deviation / math.sqrt(self.count)
        return float(2 * stdtr(self.count - 1, -distance / error)) if error else float(distance == 0)

    def seeds_for(self, half_width: float) -> int | None:
        """Return the seed count that would give ± `half_width` at the present spread."""
        if not math.isfinite(self.deviation):
            return None
        # The normal quantile is below every t quantile, so this starts just short of the answer.
        count = max(MIN_SEEDS, math.floor(min((ndtri(_UPPER_QUANTILE) * self.deviation / half_width) ** 2, 1e12)))
        while count < 1e12 and _half_width(self.deviation, count) > half_width:
            count += 1
        return count


def seed_means(rows: pd.DataFrame, column: str = "value") -> pd.Series:
    """Average each seed's rows. One without a finite value leaves its seed without a result."""
    return rows.groupby("seed")[column].mean(skipna=False)


def over_seeds(rows: pd.DataFrame, column: str = "value") -> Interval:
    return Interval.of(seed_means(rows, column))


def share_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) 95% interval of a chance of success."""
    low = betaincinv(successes, trials - successes + 1, LEVEL / 2) if successes else 0
    high = betaincinv(successes + 1, trials - successes, _UPPER_QUANTILE) if successes < trials else 1
    return float(low), float(high)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return adjusted p-values: the chance that any true null hypothesis gets one below α is at most α."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def _half_width(deviation: float, count: int) -> float:
    return float(stdtrit(count - 1, _UPPER_QUANTILE)) * deviation / math.sqrt(count)
