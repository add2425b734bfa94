"""The first paper's claim that a DEQ adapts its computation to the input."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Evidence, slopes_by_seed
from deqlab.analysis.intervals import Interval
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.caveats import caveat
from deqlab.experiments.shift.iterations import MIN_CONVERGED_SHARE, iteration_counts
from deqlab.experiments.shift.measured import ALL_TASKS, Measured
from deqlab.reporting.captions import estimate
from deqlab.reporting.results import Results


def _evidence(measured: Measured) -> Iterator[Evidence]:
    for rows, evidence in iteration_counts(measured, shifted_only=False):
        obstacle = "a slope needs two test levels" if rows.level.nunique() == 1 else evidence.obstacle
        # A least-squares slope is a weighted sum of the levels' means.
        centred = rows.level - rows.level.mean()
        terms = None if obstacle else rows.assign(weight=centred / (centred**2).groupby(rows.seed).transform("sum"))
        slopes = slopes_by_seed(rows.seed, rows.level, rows.value)
        yield replace(evidence, effects=slopes, obstacle=obstacle, terms=terms)


@caveat("With a tolerance relative to the state's size, the rise in iterations is {}.")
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
        short="{variant} iterates longer on harder inputs",
        unit="iterations per unit of {level}",
        effect="slope of mean iterations against level",
        evidence=_evidence,
        caveats=[_relative_slope],
        above=0,
        half_width=0.1,
        figure="iterations",
        made_for=ALL_TASKS,
        order=30,
    )
]
