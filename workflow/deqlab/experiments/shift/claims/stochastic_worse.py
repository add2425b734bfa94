"""The first paper's claim on training at random depths."""

from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.caveats import not_only_under_shift
from deqlab.experiments.shift.measured import MNIST, Measured

CLAIMS = [
    BuiltIn[Measured](
        name="stochastic_worse",
        statement="Training at random depths does worse under shift than training at a fixed depth.",
        short="{variant} does worse than {baseline}",
        effect="random-depth − fixed-depth accuracy over the shifted levels, in points",
        evidence=lambda measured: measured.accuracy_gains(measured.twins("stochastic"), "fixed"),
        caveats=[not_only_under_shift],
        below=0,
        percent=True,
        figure="scores",
        made_for=MNIST,
        order=21,
    )
]
