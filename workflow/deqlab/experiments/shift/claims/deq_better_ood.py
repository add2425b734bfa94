"""The first paper's main claim."""

from typing import Any

import pandas as pd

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
from deqlab.reporting.captions import label_of
from deqlab.reporting.results import Results


@caveat("Few shifted solves converge within the cap")
def _unconverged(results: Results, experiment: Any, _: pd.DataFrame) -> str:
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": False}
    shares = results.table("metrics", metric="converged", **labels).groupby("variant").value.mean()
    few = shares[shares < MIN_CONVERGED_SHARE]
    return ", ".join(f"{label_of(experiment, variant)} {share:.0%}" for variant, share in few.items())


@caveat(NO_ROOM)
def _no_room(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    return fixed_depth_at_ceiling(results.table("metrics", experiment=experiment.experiment, probe="native"))


CLAIMS = [
    BuiltIn[Measured](
        name="deq_better_ood",
        statement="Under distribution shift, a DEQ is more accurate than a fixed-depth network.",
        question="On harder data than it trained on, does a DEQ beat a fixed depth?",
        effect="DEQ − fixed accuracy over the shifted levels, in points",
        evidence=lambda measured: measured.accuracy_gains(measured.twins("equilibrium"), "fixed"),
        caveats=[_unconverged, shared_training, _no_room, not_only_under_shift],
        above=0,
        percent=True,
        figure="accuracy",
        made_for=ALL_TASKS,
        order=10,
    )
]
