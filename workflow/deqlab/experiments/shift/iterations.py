"""A DEQ's iteration counts. A solve that hits its cap hides its count, so they are read where most converge."""

from collections.abc import Iterator

import pandas as pd

from deqlab.analysis.claims import Evidence
from deqlab.config.solver import LONGER
from deqlab.experiments.shift.measured import Measured

MIN_CONVERGED_SHARE = 0.5


def iteration_counts(measured: Measured, shifted_only: bool) -> Iterator[tuple[pd.DataFrame, Evidence]]:
    """Yield each DEQ's counts at the smallest cap that suffices, and evidence that lacks only its effects."""
    if measured.experiment["domains"]:
        # Named domains have no order, so they have no trend.
        return
    for variant in measured.twins("equilibrium"):
        caps = _by_cap(measured, variant)
        for cap, rows in caps.items():
            solves = rows[(rows.metric == "converged") & ~(rows.in_distribution.astype(bool) & shifted_only)]
            notes = [f"with the cap raised to {cap:,}"] if cap != min(caps) else []
            share = solves.value.mean()
            is_hidden = share < MIN_CONVERGED_SHARE
            if not is_hidden:
                break
        obstacle = f"most solves hit the iteration cap: {share:.0%} converge" if is_hidden else None
        yield rows[rows.metric == "iterations"], Evidence([], variant, obstacle=obstacle, notes=notes)


def _by_cap(measured: Measured, variant: str) -> dict[int, pd.DataFrame]:
    """Return the model's rows at its own cap, and then at each larger one that was evaluated."""
    cap = measured.plan["caps"].get(variant, 0)
    metrics, budgets = (rows[rows.variant == variant] for rows in map(measured.table, ("metrics", "budgets")))
    larger = dict(list(budgets[budgets.probe == "native"].groupby("budget")))
    larger[LONGER * cap] = metrics[metrics.probe == "long"]
    own = {cap: metrics[metrics.probe == "native"]}
    return own | {
        size: larger[size] for size in sorted(larger) if size > cap and "converged" in set(larger[size].metric)
    }
