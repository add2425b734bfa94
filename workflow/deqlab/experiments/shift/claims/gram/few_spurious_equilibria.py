"""The first paper's claim that a shifted input seldom settles at an unfamiliar state."""

from collections.abc import Iterator

from deqlab.analysis.claims import Evidence
from deqlab.experiments.claims import BuiltIn
from deqlab.experiments.shift.claims.gram import Deviations, under_each_reading
from deqlab.reporting.results import select

MIN_CONVERGED_SAMPLES = 100


def _evidence(found: Deviations) -> Iterator[Evidence]:
    level, reading = found.experiment["spurious_level"], found.reading
    for deq in found.deqs:
        rows = select(found.detection, variant=deq, reading=reading, metric="spurious_share", level=level)
        enough, obstacle = rows[rows.n >= MIN_CONVERGED_SAMPLES], found.blind(level, (deq, reading))
        if level is not None and enough.empty and len(found.by_step(deq, reading, is_shifted=True)):
            domains = found.experiment["domains"]
            place = domains[int(level)] if domains else f"level {level:g}"
            obstacle = f"fewer than {MIN_CONVERGED_SAMPLES} samples converge at {place}"
        yield Evidence(enough.value, deq, obstacle=obstacle)


CLAIMS = under_each_reading(
    BuiltIn(
        name="few_spurious_equilibria",
        statement="Few shifted inputs converge to a spurious equilibrium.",
        short="Under 5% of the shifted equilibria of {variant} are spurious",
        unit="%",
        effect="share of converged samples beyond the in-distribution 99th percentile, in %",
        evidence=_evidence,
        below=0.05,
        percent=True,
        figure="equilibria",
        order=43,
    )
)
