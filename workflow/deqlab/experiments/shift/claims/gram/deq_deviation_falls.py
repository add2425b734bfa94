"""The first paper's explanation of its result: a DEQ pulls shifted inputs towards familiar states."""

from typing import Any

import pandas as pd

from deqlab.analysis.claims import Wording
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.caveats import caveat
from deqlab.experiments.shift.claims.gram import CHANGE, Deviations, rare_under_shift, under_each_reading
from deqlab.experiments.shift.iterations import MIN_CONVERGED_SHARE
from deqlab.reporting.results import Results


@caveat("Few shifted solves converge, so this describes the solver at its cap and may not describe the equilibria")
def _unconverged(results: Results, experiment: Any, rows: pd.DataFrame) -> str | None:
    labels = {"experiment": experiment.experiment, "probe": "native", "in_distribution": False}
    solves = results.table("metrics", metric="converged", **labels)
    share = solves[solves.variant.isin(rows.variant[rows.verdict != "untestable"])].value.mean()
    return f"{share:.0%}" if share < MIN_CONVERGED_SHARE else None


CLAIMS = under_each_reading(
    BuiltIn[Deviations](
        name="deq_deviation_falls",
        statement="Under shift, a DEQ's Gram deviations fall as it converges.",
        question="As it iterates, does a DEQ make unfamiliar inputs look more familiar?",
        wording=Wording("a rise", "a fall", "in their deviation"),
        effect=CHANGE,
        evidence=lambda found: [found.change(deq, is_shifted=True) for deq in found.deqs],
        caveats=[rare_under_shift],
        warnings=[_unconverged],
        below=0,
        figure="gram",
        order=41,
    )
)
