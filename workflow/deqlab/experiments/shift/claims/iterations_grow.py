"""The first paper's claim that a DEQ adapts its computation to the input."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Evidence, Wording, slopes_by_seed
from deqlab.analysis.intervals import Interval
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.caveats import caveat
from deqlab.experiments.shift.iterations import MIN_CONVERGED_SHARE, iteration_counts
from deqlab.experiments.shift.measured import ALL_TASKS, Measured
from deqlab.reporting.captions import estimate, label_of
from deqlab.reporting.results import Results


def _evidence(measured: Measured) -> Iterator[Evidence]:
    for rows, evidence in iteration_counts(measured, shifted_only=False):
        obstacle = "a slope needs two test levels" if rows.level.nunique() == 1 else evidence.obstacle
        # A least-squares slope is a weighted sum of the levels' means.
        centred = rows.level - rows.level.mean()
        terms = None if obstacle else rows.assign(weight=centred / (centred**2).groupby(rows.seed).transform("sum"))
        slopes = slopes_by_seed(rows.seed, rows.level, rows.value)
        yield replace(evidence, effects=slopes, obstacle=obstacle, terms=terms)


@caveat("Where the cap hides the count, see how many solves converge from first level to last")
def _capped(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    converged = _converged(results, experiment)
    if not converged.min() < MIN_CONVERGED_SHARE:
        return None
    return ", ".join(
        f"{label_of(experiment, variant)} {shares.iloc[0]:.0%} to {shares.iloc[-1]:.0%}"
        for variant, shares in converged.groupby("variant")
    )


@caveat("An absolute tolerance tightens as states grow, so compare the slope with a relative one")
def _relative_slope(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    rows = results.table("metrics", experiment=experiment.experiment, probe="relative_stop", metric="iterations")
    slope = Interval.of(slopes_by_seed(rows.seed, rows.level, rows.value))
    if slope.count < 2 or _converged(results, experiment).min() < MIN_CONVERGED_SHARE:
        return None
    return estimate(slope.mean, slope.low, slope.high)


def _converged(results: Results, experiment: Any) -> pd.Series:
    rows = results.table("metrics", experiment=experiment.experiment, probe="native", metric="converged")
    return rows.groupby(["variant", "level"]).value.mean()


CLAIMS = [
    BuiltIn(
        name="iterations_grow",
        statement="A DEQ takes more iterations on harder inputs.",
        question="Does a DEQ iterate longer on harder inputs?",
        wording=Wording("a rise", "a fall", "iterations per unit of difficulty"),
        effect="slope of mean iterations against level",
        evidence=_evidence,
        caveats=[_capped, _relative_slope],
        above=0,
        half_width=0.1,
        figure="iterations",
        made_for=ALL_TASKS,
        section="iterations",
        order=30,
    )
]
