"""A control that the paper lacks: whether repeating the cell helps at all."""

from collections.abc import Iterator

from deqlab.analysis.claims import Evidence
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.measured import Measured


def _evidence(measured: Measured) -> Iterator[Evidence]:
    if single := measured.plan["depth_one"]:
        deep = [name for name in (*measured.twins("equilibrium"), "fixed") if name in measured.plan["twins"]]
        yield from measured.accuracy_gains([name for name in deep if name != single], single)


CLAIMS = [
    BuiltIn(
        name="beats_depth_one",
        statement="Under shift, repeating the cell is more accurate than applying it once.",
        question="Does repeating the layer beat applying it once?",
        control_of="deq_better_ood",
        effect="variant − depth-1 accuracy over the shifted levels, in points",
        evidence=_evidence,
        above=0,
        percent=True,
        figure="accuracy",
        order=12,
    )
]
