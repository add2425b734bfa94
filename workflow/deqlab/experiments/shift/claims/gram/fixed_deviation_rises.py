"""The other half of the first paper's explanation: a fixed-depth network drives shifted inputs further away."""

from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.claims.gram import CHANGE, UNIT, Deviations, rare_under_shift, under_each_reading

CLAIMS = under_each_reading(
    BuiltIn[Deviations](
        name="fixed_deviation_rises",
        statement="Under shift, a fixed-depth network's Gram deviations rise with depth.",
        short="Gram deviations rise with depth in {variant}",
        unit=UNIT,
        effect=CHANGE,
        evidence=lambda found: [found.change("fixed", is_shifted=True)],
        caveats=[rare_under_shift],
        above=0,
        figure="gram",
        order=42,
    )
)
