"""What the report's first figure shows: intervals, in panels that each have one unit."""

from typing import NamedTuple

from deqlab.analysis.claims import is_share
from deqlab.analysis.intervals import over_seeds
from deqlab.experiments.shift.findings import contrast_findings
from deqlab.experiments.shift.stated import hypotheses
from deqlab.reporting.captions import labels_of, words
from deqlab.reporting.results import Results, select


class Bar(NamedTuple):
    """Bars of one `row` stand together, and are told apart by their `series`."""

    variant: str
    label: str
    mean: float
    low: float
    high: float
    decided: bool
    row: str = ""
    series: str = ""


def main_comparisons(results: Results) -> dict[str, list[Bar]]:
    """Return the user's hypotheses, or else what depth and the equilibrium add under each shift."""
    panels: dict[str, list[Bar]] = {}
    stated = hypotheses(results) if results.hypotheses_lead() else []
    for own in stated:
        found, label = own.finding(), own.difference + own.conditions
        label = f"{found.place}: {label}" if len({other.experiment.experiment for other in stated}) > 1 else label
        if own.row.n_seeds:
            bar = Bar(own.row.variant, label, *found.values, found.is_decided and not own.row.interim)
            panels.setdefault(f"difference in {found.unit.removeprefix('in ')}", []).append(bar)
    for found in [] if stated else contrast_findings(results, further_shifts=not results.keeps_to_primary()):
        if found.row.verdict != "untestable":
            decided, label = found.is_decided and not found.row.interim, f"{found.place}: {found.text}"
            bar = Bar(found.row.variant, label, *found.values, decided, found.place, found.claim.name)
            panels.setdefault("gain in accuracy under shift, in points", []).append(bar)
    return panels


def mean_scores(results: Results) -> dict[str, list[Bar]]:
    """Return each variant's mean score over the training levels, and over the shifted ones."""
    panels: dict[str, list[Bar]] = {}
    for experiment in results.experiments():
        rows = results.table("metrics", experiment=experiment.experiment, probe="native", metric=experiment.headline)
        scale, unit = (100, " (%)") if is_share(experiment.headline) else (1, "")
        for variant, label in labels_of(experiment).items():
            for where, familiar in (("without shift", True), ("under shift", False)):
                if (found := over_seeds(select(rows, variant=variant, in_distribution=familiar))).count:
                    bar = Bar(
                        variant, f"{label} {where}", scale * found.mean, scale * found.low, scale * found.high, True
                    )
                    panels.setdefault(f"{experiment.title}: {words(experiment.headline)}{unit}", []).append(bar)
    return panels
