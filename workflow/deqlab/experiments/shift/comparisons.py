"""What the report's first figure shows: intervals, in blocks that share a unit."""

from typing import Any, NamedTuple

import pandas as pd

from deqlab.analysis.claims import SEEDS, is_share
from deqlab.analysis.intervals import over_seeds
from deqlab.experiments.shift.claims import built_in
from deqlab.experiments.shift.stated import hypotheses
from deqlab.reporting.captions import label_of, labels_of, words
from deqlab.reporting.results import Results, select


class Bar(NamedTuple):
    variant: str
    label: str
    mean: float
    low: float
    high: float
    decided: bool
    covers: str = SEEDS


def main_comparisons(results: Results) -> dict[str, list[Bar]]:
    """Return the user's hypotheses, or else the comparison under shift and its controls: the primary ones, if any."""
    blocks: dict[str, list[Bar]] = {}

    def add(experiment: Any, row: Any, metric: str, where: str, label: str) -> None:
        if pd.notna(row.effect):
            scale = 100 if is_share(metric) else 1
            decided = row.verdict in ("supported", "contradicted") and not row.interim
            # A table of an earlier release has no `covers`.
            covers = getattr(row, "covers", SEEDS)
            bar = Bar(row.variant, label, scale * row.effect, scale * row.ci_low, scale * row.ci_high, decided, covers)
            title = f"{experiment.title}: {words(metric)}{where}{', in points' * is_share(metric)}"
            title += f" ({row.n_seeds} of {experiment.planned_seeds} seeds so far)" * row.interim
            blocks.setdefault(title, []).append(bar)

    for own in hypotheses(results) if results.hypotheses_lead() else ():
        add(own.experiment, own.row, own.stated.metric, "", f"{own.difference}, {own.conditions}")
    claims = [claim for claim in built_in().values() if "deq_better_ood" in (claim.name, claim.control_of)]
    rows = results.table("claims")
    rows = rows[rows.claim.isin([claim.name for claim in claims])]
    rows = rows[rows.primary] if rows.primary.any() else rows
    for experiment in [] if blocks else results.experiments():
        for claim in claims:
            note = ", at an equal budget" if claim.figure == "budgets" else ""
            for row in select(rows, claim=claim.name, experiment=experiment.experiment).itertuples():
                label = f"{label_of(experiment, row.variant)} − {label_of(experiment, row.baseline)}{note}"
                add(experiment, row, "accuracy", " under shift", label)
    return blocks


def mean_scores(results: Results) -> dict[str, list[Bar]]:
    """Return each variant's mean score over the training levels, and over the shifted ones."""
    blocks: dict[str, list[Bar]] = {}
    for experiment in results.experiments():
        metric = experiment.headline
        rows = results.table("metrics", experiment=experiment.experiment, probe="native", metric=metric)
        scale, unit = (100, " (%)") if is_share(metric) else (1, "")
        for variant, label in labels_of(experiment).items():
            for where, familiar in (("training", True), ("shifted", False)):
                found = over_seeds(select(rows, variant=variant, in_distribution=familiar))
                if found.count:
                    bar = Bar(
                        variant,
                        f"{label}, at the {where} levels",
                        scale * found.mean,
                        scale * found.low,
                        scale * found.high,
                        True,
                    )
                    blocks.setdefault(f"{experiment.title}: {words(metric)}{unit}", []).append(bar)
    return blocks
