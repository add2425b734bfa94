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
    shifted_accuracy,
)
from deqlab.experiments.shift.measured import ALL_TASKS, Measured
from deqlab.reporting.captions import estimate, label_of, place_text
from deqlab.reporting.results import Results, select


@caveat(NO_ROOM)
def _no_room(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    return fixed_depth_at_ceiling(results.table("metrics", experiment=experiment.experiment, probe="native"))


@caveat("Effects are means over levels: {}.")
def _best_level(results: Results, experiment: Any, rows: pd.DataFrame) -> str:
    scores, found = shifted_accuracy(results, experiment), []
    for row in select(rows, verdict="inconclusive").itertuples():
        if {row.variant, "fixed"} <= set(scores.columns):
            gains = {level: Interval.of(own) for level, own in (scores[row.variant] - scores["fixed"]).groupby("level")}
            level, gain = max(gains.items(), key=lambda item: item[1].high)
            if len(gains) > 1 and gain.high > row.ci_high:
                points = estimate(100 * gain.mean, 100 * gain.low, 100 * gain.high)
                found.append(
                    f"at {place_text(experiment, level)} alone, that of {label_of(experiment, row.variant)} is {points}"
                )
    return ", ".join(found)


CLAIMS = [
    BuiltIn[Measured](
        name="deq_better_ood",
        statement="Under distribution shift, a DEQ is more accurate than a fixed-depth network.",
        short="{variant} beats {baseline}",
        effect="DEQ − fixed accuracy over the shifted levels, in points",
        evidence=lambda measured: measured.accuracy_gains(measured.twins("equilibrium"), "fixed"),
        caveats=[_best_level, _no_room, not_only_under_shift],
        above=0,
        percent=True,
        figure="scores",
        made_for=ALL_TASKS,
        order=10,
    )
]
