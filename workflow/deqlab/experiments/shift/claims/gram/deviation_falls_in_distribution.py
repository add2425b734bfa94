"""The first paper's claim on the Gram deviations of familiar inputs."""

from typing import Any

import pandas as pd

from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.caveats import caveat
from deqlab.experiments.shift.claims.gram import (
    CHANGE,
    RARE_DEVIATIONS,
    UNIT,
    Deviations,
    rare_share,
    under_each_reading,
)
from deqlab.reporting.captions import label_of
from deqlab.reporting.results import Results, select

_NOTABLE_FALL = 0.05


@caveat(RARE_DEVIATIONS)
def _rare(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    return rare_share(results.table("gram", experiment=experiment.experiment, in_distribution=True))


@caveat("Without shift, the pooled deviation does fall from its peak: {}.")
def _early_peak(results: Results, experiment: Any, rows: pd.DataFrame) -> str:
    peaks = []
    for variant in select(rows, verdict="contradicted").variant:
        steps = results.table("gram", experiment=experiment.experiment, variant=variant, in_distribution=True)
        curve = steps.groupby("step").log_deviation.mean()
        if (fall := 1 - curve.iloc[-1] / curve.max()) > _NOTABLE_FALL:
            peaks.append(f"{label_of(experiment, variant)} by {fall:.0%} after step {curve.idxmax()}")
    return ", ".join(peaks)


CLAIMS = under_each_reading(
    BuiltIn[Deviations](
        name="deviation_falls_in_distribution",
        statement="In distribution, Gram deviations fall with depth in both models.",
        short="Without shift, Gram deviations fall with depth in {variant}",
        unit=UNIT,
        effect=f"{CHANGE}, at the training levels",
        evidence=lambda found: [found.change(variant, is_shifted=False) for variant in (*found.deqs, "fixed")],
        caveats=[_rare, _early_peak],
        below=0,
        figure="gram",
        order=40,
    )
)
