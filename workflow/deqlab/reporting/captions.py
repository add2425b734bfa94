"""Numbers and names as text, for captions, sentences and tables. An `experiment` is a row of `experiments`."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from deqlab.reporting.terms import plain

BANDS = "Values are means over seeds, and bands or bars are 95% t intervals over seeds alone."
BOUNDARY = "A dashed line parts the training levels from the shifted ones."
PROBES = {
    "picard": "plain iteration",
    "anderson": "Anderson's solver",
    "broyden": "Broyden's solver",
    "native": "its own rule",
    "long": "four times the iterations",
    "relative_stop": "a relative tolerance",
    "swapped": "the DEQ unrolled or the fixed depth solved",
}
READINGS = {"pooled": "pooled", "per_step": "per step", "unequal": "pooled in the DEQ only"}
_DATASETS = {"mnist": "MNIST", "ellipses": "CT of ellipses", "lodopab": "LoDoPaB-CT"}
_DATASETS |= {"ellipses_128": "CT at 128 × 128", "ellipses_streamed": "CT of fresh ellipses"}
_DATASETS |= {"mnist_paper": "MNIST at norm 1", "ellipses_paper": "CT at 128 × 128, norm 1"}
# The built-in claims name these even where the run lacks them.
_USUAL_LABELS = {"deq": "DEQ", "fixed": "fixed depth", "stochastic": "random depth"}


def is_share(metric: str) -> bool:
    """Say whether a `metric` lies between 0 and 1, and so is shown in percent."""
    return metric.endswith(("accuracy", "converged", "diverged"))


def words(name: str) -> str:
    """Write a `name` with spaces for its underscores."""
    return name.replace("_", " ").strip()


def dataset_text(name: str) -> str:
    """Return the title of the bound's data set `name`."""
    return _DATASETS.get(name, name)


def loss_text(dataset: str) -> str:
    """Name the loss of the bound's `dataset`, if it is a built-in one."""
    return "loss" if dataset not in _DATASETS else "cross-entropy" if dataset.startswith("mnist") else "CT loss"


def reading_text(reading: str, definition: str) -> str:
    """Name a `reading` of the Gram statistics, and their `definition` unless that is empty."""
    return READINGS[reading] + (f", from {plain(definition)}" if definition else "")


def labels_of(experiment: Any) -> dict[str, str]:
    return dict(zip(experiment.variants, experiment.labels, strict=True))


def label_of(experiment: Any, variant: str) -> str:
    """Return what the report calls a `variant` of an `experiment`."""
    return (_USUAL_LABELS | labels_of(experiment)).get(variant, variant)


def level_text(experiment: Any, level: float) -> str:
    """Write a `level` of an `experiment`: a number, or the name of the domain that it stands for."""
    return str(experiment.domains[int(level)]) if len(experiment.domains) and not math.isnan(level) else number(level)


def place_text(experiment: Any, level: float) -> str:
    """Write a `level` after what the `experiment` calls its levels, as in "blur σ 3"."""
    return f"{experiment.level_name} {level_text(experiment, level)}"


def listing(items: Iterable[str]) -> str:
    """Join one or more `items` as "a, b and c"."""
    *rest, last = items
    return f"{', '.join(rest)} and {last}" if rest else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(values: Iterable[float], write: Callable[[float], str] | None = None) -> str:
    """Write the smallest and largest of the `values` as "a to b", or once if `write` gives both the same text."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(write or number, (ordered[0], ordered[-1]))))


def number(value: float | None, digits: int = 3) -> str:
    """Write a `value` to so many significant `digits`, or a dash if there is none."""
    if value is None or math.isnan(value):
        return "–"
    rounded = float(f"{_without_noise(value):.{digits}g}")
    return (f"{rounded:,.0f}" if 10**digits <= abs(rounded) < 1e7 else f"{rounded:.{digits}g}").replace("-", "−")


def percent(share: float, decimals: int = 1) -> str:
    """Write a `share` in percent with so many `decimals`, without the percent sign."""
    return f"{_without_noise(100 * share):.{decimals}f}"


def percentage(share: float) -> str:
    """Write a `share` in percent with two significant digits, so that a small one does not read as zero."""
    return f"{number(100 * share, 2)}%"


def estimate(mean: float, low: float, high: float, unit: str = "") -> str:
    """Write `mean [low, high] unit`, or say that all seeds agree."""
    return f"{interval_text(mean, low, high)} {unit}".strip() + (" in every seed" if high - low == 0 else "")


def interval_text(mean: float, low: float, high: float) -> str:
    texts = rounded(mean, low, high)
    return texts[0] if len(set(texts)) == 1 else "{} [{}, {}]".format(*texts)


def rounded(mean: float, low: float, high: float) -> list[str]:
    """Round the three at the second digit of the interval's half-width. Without a width, return the mean alone."""
    if not math.isfinite(high - low) or low == high:
        return [number(mean)]
    # An interval that is far narrower than its mean would otherwise print a dozen digits.
    decimals = 1 - math.floor(math.log10(_without_noise(max((high - low) / 2, abs(mean) / 100))))
    values = (round(_without_noise(value), decimals) + 0.0 for value in (mean, low, high))
    return [f"{value:,.{max(decimals, 0)}f}".replace("-", "−") for value in values]


def _without_noise(value: float) -> float:
    """Drop a sum's last bits. They depend on its order, and would round 81.75 up in one place and down in another."""
    return float(f"{value:.11g}")
