"""A control that the paper lacks: whether a DEQ only gains by iterating longer."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from deqlab.analysis.claims import Evidence
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.caveats import NO_ROOM, caveat, fixed_depth_at_ceiling
from deqlab.experiments.shift.measured import Measured
from deqlab.reporting.results import Results, select


def _evidence(measured: Measured) -> Iterator[Evidence]:
    if budget := measured.plan["equal_budget"]:
        yield from measured.accuracy_gains(measured.twins("equilibrium"), "fixed", budget=budget, probe="picard")


@caveat(NO_ROOM)
def _no_room(results: Results, experiment: Any, _: pd.DataFrame) -> str | None:
    rows = results.table("budgets", experiment=experiment.experiment, probe="picard")
    return fixed_depth_at_ceiling(select(rows, budget=rows.budget.max()))


CLAIMS = [
    BuiltIn(
        name="deq_better_at_equal_budget",
        statement="Under shift, a DEQ is more accurate even if both may iterate as long.",
        short="{variant} beats {baseline} at an equal budget",
        effect="DEQ − fixed accuracy over the shifted levels, by plain iteration at the largest budget, in points",
        evidence=_evidence,
        caveats=[_no_room],
        above=0,
        percent=True,
        figure="scores",
        order=11,
    )
]
