"""Numbers as text, for captions and tables."""

import math
from collections.abc import Iterable

import pandas as pd

from deqlab.analysis.intervals import Interval

BANDS = "Lines are means over seeds and bands are 95% t intervals."
BOUNDARY = "The dashed line marks the end of the training levels."


def number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return "–"
    rounded = float(f"{value:.{digits}g}")
    return (f"{rounded:,.0f}" if 10**digits <= abs(rounded) < 1e7 else f"{rounded:.{digits}g}").replace("-", "−")


def over_seeds(rows: pd.DataFrame, column: str = "value", percent: bool = False) -> str:
    """Average each seed's rows, and give the mean of those with its 95% half-width."""
    interval = Interval.of(rows.groupby("seed")[column].mean())
    if interval.count == 0:
        return "no result"
    values = [interval.mean] if interval.count == 1 else [interval.mean, interval.high - interval.mean]
    if percent:
        return " ± ".join(f"{100 * value:.1f}" for value in values) + "%"
    return " ± ".join(number(value, digits) for value, digits in zip(values, (3, 2), strict=False))


def by_variant(rows: pd.DataFrame, variants: Iterable[str], column: str = "value", percent: bool = False) -> str:
    return ", ".join(f"{variant} {over_seeds(rows[rows.variant == variant], column, percent)}" for variant in variants)
