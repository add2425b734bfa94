"""The first paper's claims that a DEQ adapts its computation to the input, and predictably so.

A solve that hits its cap hides its iteration count, so the counts are read at a cap where most solves converge.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from deqlab.analysis.claims import Evidence, Reason
from deqlab.analysis.intervals import Interval, slopes_by_seed
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.measured import ALL_TASKS, Measured
from deqlab.reporting.captions import estimate
from deqlab.reporting.results import MIN_CONVERGED_SHARE, Results, by_cap, select, sufficient_cap


def _iteration_counts(measured: Measured, shifted_only: bool) -> Iterator[tuple[pd.DataFrame, Evidence]]:
    """Yield each DEQ's counts at the smallest cap that suffices, and evidence that lacks only its effects."""
    if measured.plan.domains:
        # Named domains have no order, so they have no trend.
        return
    for variant in measured.matched("equilibrium"):
        metrics, budgets = (measured.table(name, variant=variant) for name in ("metrics", "budgets"))
        caps = by_cap(metrics, budgets, measured.plan.caps.get(variant, 0))
        cap, share = sufficient_cap(caps, shifted_only)
        notes = [Reason("cap_raised", "with the cap raised to {cap:,}", cap=int(cap))] if cap != min(caps) else []
        obstacle = None
        if share < MIN_CONVERGED_SHARE:
            obstacle = Reason("capped", "most solves hit the iteration cap: {share:.0%} converge", share=share)
        yield select(caps[cap], metric="iterations"), Evidence([], variant, obstacle=obstacle, notes=notes)


def _slopes(measured: Measured) -> Iterator[Evidence]:
    for rows, evidence in _iteration_counts(measured, shifted_only=False):
        obstacle = evidence.obstacle
        if rows.level.nunique() == 1:
            obstacle = Reason("too_few_levels", "a slope needs two test levels")
        # A least-squares slope is a weighted sum of the levels' means.
        centred = rows.level - rows.level.mean()
        terms = None if obstacle else rows.assign(weight=centred / (centred**2).groupby(rows.seed).transform("sum"))
        slopes = slopes_by_seed(rows.seed, rows.level, rows.value)
        yield replace(evidence, effects=slopes, obstacle=obstacle, terms=terms)


def _errors_of_the_trend(measured: Measured) -> Iterator[Evidence]:
    for rows, evidence in _iteration_counts(measured, shifted_only=True):
        if len(rows) and (rows[rows.in_distribution].level.nunique() < 2 or rows.in_distribution.all()):
            obstacle = Reason("too_few_levels", "it needs two training levels and a shifted one")
            yield Evidence([], evidence.variant, obstacle=obstacle)
        else:
            yield replace(evidence, effects=[_error_of_the_trend(of_seed) for _, of_seed in rows.groupby("seed")])


def _error_of_the_trend(rows: pd.DataFrame) -> float:
    """The control is to predict the training levels' mean: with a slight trend, any line would be close."""
    seen, unseen = rows[rows.in_distribution], rows[~rows.in_distribution]
    (slope,) = slopes_by_seed(seen.seed, seen.level, seen.value)
    change = unseen.value - seen.value.mean()
    missed, flat = (change - slope * (unseen.level - seen.level.mean())).abs().mean(), change.abs().mean()
    return float(missed / flat) if flat else math.nan


def _slope_with_a_relative_tolerance(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    for name in rows.experiment.unique():
        counts = results.table("metrics", experiment=name, probe="relative_stop", metric="iterations")
        slope = Interval.of(slopes_by_seed(counts.seed, counts.level, counts.value))
        converged = results.table("metrics", experiment=name, probe="native", metric="converged")
        is_capped = converged.groupby(["variant", "level"]).value.mean().min() < MIN_CONVERGED_SHARE
        if slope.count >= 2 and not is_capped:
            rise = estimate(slope.mean, slope.low, slope.high)
            yield f"With a tolerance relative to the state's size, the rise in iterations is {rise}."


CLAIMS = [
    BuiltIn(
        name="iterations_grow",
        statement="A DEQ takes more iterations on harder inputs.",
        short="{variant} iterates longer on harder inputs",
        unit="iterations per unit of {level}",
        effect="slope of mean iterations against level",
        evidence=_slopes,
        caveats=[_slope_with_a_relative_tolerance],
        above=0,
        half_width=0.1,
        figure="iterations",
        made_for=ALL_TASKS,
        order=30,
    ),
    BuiltIn(
        name="iterations_extend",
        statement="The trend in iterations extends predictably beyond the training levels.",
        short="The trend in the iterations of {variant} extends to shifted levels",
        effect="error at the shifted levels of a line fitted to the training levels ÷ that of predicting no change",
        evidence=_errors_of_the_trend,
        below=0.5,
        half_width=0.1,
        figure="iterations",
        made_for=ALL_TASKS,
        is_detail=True,
        order=31,
    ),
]
