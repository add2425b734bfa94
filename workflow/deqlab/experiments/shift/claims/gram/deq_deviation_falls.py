"""The first paper's explanation of its result: a DEQ pulls shifted inputs towards familiar states."""

from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.claims.gram import (
    CHANGE,
    UNIT,
    Deviations,
    rare_under_shift,
    unconverged,
    under_each_reading,
)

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
        warnings=[unconverged],
        below=0,
        figure="gram",
        order=41,
    )
)
