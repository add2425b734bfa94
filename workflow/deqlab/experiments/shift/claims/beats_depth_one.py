"""A control that the paper lacks: whether repeating the cell helps at all."""

from collections.abc import Iterator

import pandas as pd

from deqlab.analysis.claims import Evidence
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.labels import TASKS
from deqlab.experiments.shift.measured import Measured
from deqlab.reporting.results import Results, select

# Of the published study, whose tables an installed copy lacks. tests/test_published.py holds these to them.
STUDY_DIGITS, STUDY_LOSS = 54_001, 12.9


def _evidence(measured: Measured) -> Iterator[Evidence]:
    if single := measured.plan["depth_one"]:
        deep = [name for name in (*measured.twins("equilibrium"), "fixed") if name in measured.plan["twins"]]
        yield from measured.accuracy_gains([name for name in deep if name != single], single)


def _smaller_than_the_study(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    """The default run would otherwise leave its reader thinking that depth does no harm under blur."""
    rows = select(rows, experiment="blurry_mnist", variant="deq")
    for experiment in results.experiments(having=rows[rows.verdict != "contradicted"]):
        digits = results.table("runs", experiment=experiment.experiment).n_train.max()
        is_blurry_mnist = (experiment.about, experiment.level_name) == (TASKS["deqlab.tasks.mnist:Mnist"], "blur σ")
        if is_blurry_mnist and digits < STUDY_DIGITS:
            yield (
                f"this run has only {digits:,.0f} training digits, and in deqlab's published study, on all of MNIST, "
                f"one layer beats the DEQ by {STUDY_LOSS} points"
            )


CLAIMS = [
    BuiltIn(
        name="beats_depth_one",
        statement="Under shift, repeating the cell is more accurate than applying it once.",
        short="{variant} beats {baseline}",
        effect="variant − depth-1 accuracy over the shifted levels, in points",
        evidence=_evidence,
        warnings=[_smaller_than_the_study],
        above=0,
        percent=True,
        figure="scores",
        order=12,
    )
]
