"""The evidence for the first paper's claims on a DEQ's number of iterations."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from deqlab.analysis.claims import Evidence, slopes_by_seed
from deqlab.config.solver import LONGER
from deqlab.experiments.shift.paper import CLAIMS

_MIN_CONVERGED_SHARE = 0.5


def iteration_evidence(variant: str, cap: int | None, tables: Mapping[str, pd.DataFrame]) -> Iterator[Evidence]:
    """A solve that hits its cap hides its count, so each claim uses the smallest cap at which most converge."""
    caps = _by_cap(variant, cap or 0, tables)

    rows, obstacle, notes = _smallest_sufficient(caps, shifted_only=False)
    obstacle = "a slope needs two test levels" if rows.level.nunique() == 1 else obstacle
    slopes = slopes_by_seed(rows.seed, rows.level, rows.value)
    yield Evidence(CLAIMS["iterations_grow"], variant, slopes, obstacle, notes=notes)

    rows, obstacle, notes = _smallest_sufficient(caps, shifted_only=True)
    if len(rows) and (rows[rows.in_distribution].level.nunique() < 2 or rows.in_distribution.all()):
        yield Evidence(CLAIMS["iterations_extend"], variant, [], "it needs two training levels and a shifted one")
    else:
        errors = [_error_of_the_trend(own) for _, own in rows.groupby("seed")]
        yield Evidence(CLAIMS["iterations_extend"], variant, errors, obstacle, notes=notes)


def _by_cap(variant: str, cap: int, tables: Mapping[str, pd.DataFrame]) -> dict[int, pd.DataFrame]:
    """Return the model's rows at its own cap, and then at each larger one that was evaluated."""
    metrics, budgets = (tables[name][tables[name].variant == variant] for name in ("metrics", "budgets"))
    larger = dict(list(budgets[budgets.probe == "native"].groupby("budget")))
    larger[LONGER * cap] = metrics[metrics.probe == "long"]
    own = {cap: metrics[metrics.probe == "native"]}
    return own | {
        size: larger[size] for size in sorted(larger) if size > cap and "converged" in set(larger[size].metric)
    }


def _smallest_sufficient(
    caps: Mapping[int, pd.DataFrame], shifted_only: bool
) -> tuple[pd.DataFrame, str | None, list[str]]:
    """Return the iteration counts, an obstacle if even the largest cap hides them, and notes."""
    for cap, rows in caps.items():
        solves = rows[(rows.metric == "converged") & ~(rows.in_distribution.astype(bool) & shifted_only)]
        counts, share = rows[rows.metric == "iterations"], solves.value.mean()
        notes = [f"with the cap raised to {cap:,}"] * (cap != min(caps))
        if not share < _MIN_CONVERGED_SHARE:
            return counts, None, notes
    return counts, f"most solves hit the iteration cap: {share:.0%} converge", notes


def _error_of_the_trend(rows: pd.DataFrame) -> float:
    """The control is to predict the training levels' mean: with a slight trend, any line would be close."""
    seen, unseen = rows[rows.in_distribution], rows[~rows.in_distribution]
    (slope,) = slopes_by_seed(seen.seed, seen.level, seen.value)
    change = unseen.value - seen.value.mean()
    missed, flat = (change - slope * (unseen.level - seen.level.mean())).abs().mean(), change.abs().mean()
    return float(missed / flat) if flat else np.nan
