"""t intervals over seeds, and the verdict that an interval gives."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

MIN_SEEDS = 3
_UPPER_QUANTILE = 0.975


@dataclass(frozen=True)
class Interval:
    """A mean with its 95% t interval. The ends are NaN with fewer than two values."""

    mean: float
    low: float
    high: float
    count: int
    deviation: float

    @staticmethod
    def of(values: Iterable[float]) -> "Interval":
        finite = np.array([value for value in values if math.isfinite(value)])
        if len(finite) < 2:
            return Interval(float(finite[0]) if len(finite) else math.nan, math.nan, math.nan, len(finite), math.nan)
        mean, deviation = float(finite.mean()), float(finite.std(ddof=1))
        half = _half_width(deviation, len(finite))
        return Interval(mean, mean - half, mean + half, len(finite), deviation)

    def verdict(self, above: float, below: float) -> str:
        """Judge the claim that the true mean lies between `above` and `below`."""
        if self.count >= MIN_SEEDS and above < self.low and self.high < below:
            return "supported"
        if self.count >= MIN_SEEDS and (self.high < above or self.low > below):
            return "contradicted"
        return "inconclusive"

    def seeds_for(self, half_width: float) -> int | None:
        """Return the seed count that would give ± `half_width` at the present spread."""
        if not math.isfinite(self.deviation):
            return None
        # The normal quantile is below every t quantile, so this starts just short of the answer.
        count = max(MIN_SEEDS, math.floor(min((ndtri(_UPPER_QUANTILE) * self.deviation / half_width) ** 2, 1e12)))
        while count < 1e12 and _half_width(self.deviation, count) > half_width:
            count += 1
        return count


def _half_width(deviation: float, count: int) -> float:
    return float(stdtrit(count - 1, _UPPER_QUANTILE)) * deviation / math.sqrt(count)
