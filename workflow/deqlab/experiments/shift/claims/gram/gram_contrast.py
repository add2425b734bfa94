"""The first paper's contrast between the two models' last states."""

from collections.abc import Iterator

from deqlab.analysis.claims import Evidence
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.claims.gram import UNIT, Deviations, under_each_reading


def _evidence(found: Deviations) -> Iterator[Evidence]:
    """The `unequal` reading pools the DEQ's iterates, as the paper says, and keeps its algorithm's layers."""
    of_deq, of_fixed = ("pooled", "per_step") if found.reading == "unequal" else (found.reading, found.reading)
    for deq in found.deqs:
        sides = (deq, of_deq), ("fixed", of_fixed)
        ours, theirs = (found.by_step(*side, is_shifted=True).groupby("seed").last() for side in sides)
        yield Evidence(theirs - ours, deq, "fixed", found.blind(found.experiment["claim_level"], *sides))


CLAIMS = under_each_reading(
    BuiltIn(
        name="gram_contrast",
        statement="Under shift, a fixed-depth network ends further from its training range than a DEQ.",
        short="Gram deviations end lower in {variant} than in {baseline}",
        unit=UNIT,
        effect="fixed − DEQ mean log(1 + deviation) at the last step",
        evidence=_evidence,
        above=0,
        figure="gram",
        order=44,
    ),
    readings=("pooled", "per_step", "unequal"),
)
