"""A DEQ's iteration counts. A solve that hits its cap hides its count, so they are read where most converge."""

from collections.abc import Iterator

import pandas as pd

from deqlab.analysis.claims import Evidence
from deqlab.config.solver import LONGER
from deqlab.experiments.shift.measured import Measured
from deqlab.reporting.results import select

MIN_CONVERGED_SHARE = 0.5


def iteration_counts(measured: Measured, shifted_only: bool) -> Iterator[tuple[pd.DataFrame, Evidence]]:
    """Yield each DEQ's counts at the smallest cap that suffices, and evidence that lacks only its effects."""
    if measured.experiment["domains"]:
        # Named domains have no order, so they have no trend.
        return
    for variant in measured.twins("equilibrium"):
        metrics, budgets = (select(measured.table(name), variant=variant) for name in ("metrics", "budgets"))
        caps = by_cap(metrics, budgets, measured.plan["caps"].get(variant, 0))
        cap, share = sufficient_cap(caps, shifted_only)
        notes = [f"with the cap raised to {cap:,}"] if cap != min(caps) else []
        obstacle = f"most solves hit the iteration cap: {share:.0%} converge" if share < MIN_CONVERGED_SHARE else None
        yield select(caps[cap], metric="iterations"), Evidence([], variant, obstacle=obstacle, notes=notes)


def by_cap(metrics: pd.DataFrame, budgets: pd.DataFrame, cap: int) -> dict[int, pd.DataFrame]:
    """Return one variant's rows at its own `cap`, and then at each larger one that was evaluated."""
    larger = dict(list(budgets[budgets.probe == "native"].groupby("budget")))
    larger[LONGER * cap] = metrics[metrics.probe == "long"]
    own = {cap: metrics[metrics.probe == "native"]}
    return own | {
        size: larger[size] for size in sorted(larger) if size > cap and "converged" in set(larger[size].metric)
    }


def sufficient_cap(caps: dict[int, pd.DataFrame], shifted_only: bool) -> tuple[int, float]:
    """Return the smallest cap at which most solves converge, or else the largest, with the share that do."""
    shares = [
        (cap, rows[(rows.metric == "converged") & ~(rows.in_distribution.astype(bool) & shifted_only)].value.mean())
        for cap, rows in caps.items()
    ]
    return next(((cap, share) for cap, share in shares if not share < MIN_CONVERGED_SHARE), shares[-1])
