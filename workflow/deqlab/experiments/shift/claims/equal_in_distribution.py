"""The first paper's claim that the two kinds of model differ only under shift."""

from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.measured import ALL_TASKS, Measured

CLAIMS = [
    BuiltIn[Measured](
        name="equal_in_distribution",
        statement="In distribution, a DEQ is as accurate as a fixed-depth network.",
        short="Without shift, {variant} is within 1 point of {baseline}",
        effect="DEQ − fixed accuracy over the training levels, in points",
        evidence=lambda measured: measured.accuracy_gains(measured.twins("equilibrium"), "fixed", levels="training"),
        above=-0.01,
        below=0.01,
        half_width=0.005,
        percent=True,
        figure="scores",
        made_for=ALL_TASKS,
        order=20,
    )
]
