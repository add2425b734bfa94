"""The first paper's main claim."""

from typing import Any

import pandas as pd

from deqlab.analysis.intervals import Interval
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.caveats import (
    NO_ROOM,
    caveat,
    fixed_depth_at_ceiling,
    not_only_under_shift,
    shared_training,
)
from deqlab.experiments.shift.iterations import MIN_CONVERGED_SHARE
from deqlab.experiments.shift.measured import ALL_TASKS, Measured
from deqlab.reporting.captions import estimate, label_of, level_text
from deqlab.reporting.results import Results, select

_FLOOR = 0.05


@caveat("Few shifted solves converge within the cap")
def _unconverged(results: Results, experiment: Any, _: pd.DataFrame) -> str:
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": False}
    shares = results.table("metrics", metric="converged", **labels).groupby("variant").value.mean()
    few = shares[shares < MIN_CONVERGED_SHARE]
    return ", ".join(f"{label_of(experiment, variant)} {share:.0%}" for variant, share in few.items())


@caveat(NO_ROOM)
def _no_room(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    return fixed_depth_at_ceiling(results.table("metrics", experiment=experiment.experiment, probe="native"))


@caveat("The effect is a mean over the shifted levels, and at a single one the gain may be larger")
def _best_level(results: Results, experiment: Any, rows: pd.DataFrame) -> str:
    scores, found = _shifted_accuracy(results, experiment), []
    for row in select(rows, verdict="inconclusive").itertuples():
        if {row.variant, "fixed"} <= set(scores.columns):
            gains = {level: Interval.of(own) for level, own in (scores[row.variant] - scores["fixed"]).groupby("level")}
            level, gain = max(gains.items(), key=lambda item: item[1].high)
            if len(gains) > 1 and gain.high > row.ci_high:
                points = estimate(100 * gain.mean, 100 * gain.low, 100 * gain.high)
                found.append(f"{label_of(experiment, row.variant)} {points} points at {_place(experiment, level)}")
    return ", ".join(found)


@caveat("At some levels the models are almost always wrong, which pulls the mean towards zero and narrows its interval")
def _at_the_floor(results: Results, experiment: Any, rows: pd.DataFrame) -> str:
    best = _shifted_accuracy(results, experiment).filter([*rows.variant, "fixed"]).groupby("level").mean().max(axis=1)
    low = best[best < _FLOOR]
    return ", ".join(f"at most {share:.1%} right at {_place(experiment, level)}" for level, share in low.items())


def _shifted_accuracy(results: Results, experiment: Any) -> pd.DataFrame:
    """Return a column for each variant, by level and seed."""
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": False}
    rows = results.table("metrics", metric="accuracy", **labels)
    return rows.pivot(index=["level", "seed"], columns="variant", values="value")


def _place(experiment: Any, level: float) -> str:
    return f"{experiment.level_name} {level_text(experiment, level)}"


CLAIMS = [
    BuiltIn[Measured](
        name="deq_better_ood",
        statement="Under distribution shift, a DEQ is more accurate than a fixed-depth network.",
        question="On harder data than it trained on, does a DEQ beat a fixed depth?",
        effect="DEQ − fixed accuracy over the shifted levels, in points",
        evidence=lambda measured: measured.accuracy_gains(measured.twins("equilibrium"), "fixed"),
        caveats=[_best_level, _at_the_floor, _unconverged, shared_training, _no_room, not_only_under_shift],
        above=0,
        percent=True,
        figure="accuracy",
        made_for=ALL_TASKS,
        order=10,
    )
]
