"""The first paper's explanation of its result: a DEQ pulls shifted inputs towards familiar states."""

from collections.abc import Iterator

import pandas as pd

from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.claims.gram import (
    CHANGE,
    UNIT,
    Deviations,
    opposite_contrasts,
    rare_under_shift,
    unconverged,
    under_each_reading,
)
from deqlab.experiments.shift.readings import READINGS
from deqlab.reporting.captions import listing
from deqlab.reporting.results import Results


def _the_papers_contrast(results: Results, _: pd.DataFrame) -> Iterator[str]:
    if opposite := opposite_contrasts(results):
        readings = " or ".join(dict.fromkeys(READINGS[reading] for reading, _, _ in opposite))
        places = listing(dict.fromkeys(results.experiment(row.experiment).title for *_, row in opposite))
        yield f"{readings}, they probably look more familiar than in a fixed depth on {places}"


CLAIMS = under_each_reading(
    BuiltIn[Deviations](
        name="deq_deviation_falls",
        statement="Under shift, a DEQ's Gram deviations fall as it converges.",
        question="Does iterating make shifted inputs look more familiar inside a DEQ?",
        short="Gram deviations fall as {variant} iterates",
        unit=UNIT,
        effect=CHANGE,
        evidence=lambda found: [found.change(deq, is_shifted=True) for deq in found.deqs],
        caveats=[rare_under_shift],
        warnings=[_the_papers_contrast, unconverged],
        bottom_line=lambda results: "it depends on the reading" if opposite_contrasts(results) else "",
        below=0,
        figure="gram",
        order=41,
    )
)
