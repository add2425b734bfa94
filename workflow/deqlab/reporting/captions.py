"""Numbers and names as text, for captions, sentences and tables."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from deqlab.analysis import intervals

BANDS = "Values are means over seeds, and bands or bars are 95% t intervals over seeds alone."
BOUNDARY = "A dashed line parts the training levels from the shifted ones."
_SMALL_SHARE = 0.005
_DATASETS = {"mnist": "MNIST", "ellipses": "CT of ellipses", "lodopab": "LoDoPaB-CT"}
_DATASETS |= {"ellipses_128": "CT at 128 × 128", "ellipses_streamed": "CT of fresh ellipses"}


def words(name: str) -> str:
    return name.replace("_", " ").strip()


def dataset_text(name: str) -> str:
    return _DATASETS.get(name, name)


def labels_of(experiment: Any) -> dict[str, str]:
    """Return the label of each variant in one row of the table `experiments`. Older tables have only names."""
    labels = getattr(experiment, "labels", None)
    return dict(zip(experiment.variants, experiment.variants if labels is None else labels, strict=True))


def label_of(experiment: Any, variant: str) -> str:
    return labels_of(experiment).get(variant, variant)


def listing(items: Iterable[str]) -> str:
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last


def place_text(experiment: Any, level: float) -> str:
    return f"{experiment.level_name} {level_text(experiment, level)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(values: Iterable[float], write: Callable[[float], str] | None = None) -> str:
    """Write the smallest and largest value as `a to b`, or once if they read the same."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(write or number, (ordered[0], ordered[-1]))))


def number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return "–"
    rounded = float(f"{_settled(value):.{digits}g}")
    return (f"{rounded:,.0f}" if 10**digits <= abs(rounded) < 1e7 else f"{rounded:.{digits}g}").replace("-", "−")


def _settled(value: float) -> float:
    """Drop a sum's last bits. They depend on its order, and would round 81.75 up in one place and down in another."""
    return float(f"{value:.11g}")


def percent(share: float, decimals: int = 1) -> str:
    """Write a share in percent, without the sign."""
    return f"{_settled(100 * share):.{decimals}f}"


def level_text(experiment: Any, level: float) -> str:
    """Write a level of one row of the table `experiments`: a number, or the name of the domain that it stands for."""
    return str(experiment.domains[int(level)]) if len(experiment.domains) and not math.isnan(level) else number(level)


def percentage(share: float) -> str:
    """Keep two digits of a small share, which one decimal would show as zero."""
    return f"{number(100 * share, 2)}%"


def estimate(mean: float, low: float, high: float) -> str:
    """Write `mean [low, high]`, rounded at the second digit of the interval's half-width."""
    if not math.isfinite(high - low):
        return number(mean)
    if low == high:
        return f"{number(mean)} in every seed"
    # An interval that is far narrower than its mean would otherwise print a dozen digits.
    scale = _settled(max((high - low) / 2, abs(mean) / 100))
    decimals = 1 - math.floor(math.log10(scale))
    texts = [f"{round(_settled(value), decimals) + 0.0:,.{max(decimals, 0)}f}" for value in (mean, low, high)]
    return (texts[0] if len(set(texts)) == 1 else "{} [{}, {}]".format(*texts)).replace("-", "−")


def mean_text(rows: pd.DataFrame, column: str = "value", percent: bool = False) -> str:
    """Write the mean over seeds with its 95% half-width."""
    interval = intervals.over_seeds(rows, column)
    if interval.count == 0:
        return "no result"
    values = [interval.mean] if interval.count == 1 else [interval.mean, interval.high - interval.mean]
    if percent and 0 < interval.mean < _SMALL_SHARE:
        return " ± ".join(number(100 * value, 2) for value in values) + "%"
    if percent:
        return " ± ".join(f"{_settled(100 * value):.1f}" for value in values) + "%"
    return " ± ".join(number(value, digits) for value, digits in zip(values, (3, 2), strict=False))


# Its name in users' copies of released notebooks.
over_seeds = mean_text


def by_variant(rows: pd.DataFrame, variants: Iterable[str], column: str = "value", percent: bool = False) -> str:
    """`variants` are names, or map each name to its label."""
    labels = variants if isinstance(variants, Mapping) else {name: name for name in variants}
    return "; ".join(
        f"{label} {mean_text(rows[rows.variant == name], column, percent)}" for name, label in labels.items()
    )
