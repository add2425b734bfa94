"""The claims table as the report shows it."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from deqlab.analysis.claims import CLAIMS, Claim
from deqlab.reporting.captions import estimate, number
from deqlab.reporting.caveats import caveats
from deqlab.reporting.results import Results

VERDICTS = ("supported", "contradicted", "inconclusive", "untestable")


@dataclass(frozen=True)
class Finding:
    """One row. `drawn` holds the low end, effect and high end, and `region` where the claim holds, from 0 to 100.

    `place` is its experiment or data set, and `variant` tells it from the claim's other rows there.
    """

    subject: str
    scale: str
    verdict: str
    reason: str
    in_paper: bool
    interval: str
    drawn: tuple[float, float, float] | None
    region: tuple[float, float]
    place: str = ""
    variant: str = ""


@dataclass(frozen=True)
class ClaimSummary:
    claim: Claim
    holds_if: str
    findings: list[Finding]
    caveats: list[str] = field(default_factory=list)

    def at(self, place: str) -> Self:
        return replace(self, findings=[finding for finding in self.findings if finding.place == place])

    @property
    def overview(self) -> list[tuple[str, str]]:
        """Return each verdict with its variant and effect, or for the bounds with a count of architectures."""
        if "bounds" not in self.claim.made_for:
            return [(finding.verdict, _labelled(finding.variant, finding.interval)) for finding in self.findings]
        totals = Counter(finding.variant for finding in self.findings)
        reached = Counter((finding.variant, finding.verdict) for finding in self.findings)
        return [
            (verdict, _labelled(variant and f"{variant} weights", f"{count} of {total} architectures"))
            for variant, total in totals.items()
            for verdict in VERDICTS
            if (count := reached[variant, verdict])
        ]


def _labelled(label: str, text: str) -> str:
    return f"{label}: {text}" if label else text


def summarise_claims(results: Results) -> list[ClaimSummary]:
    return [
        ClaimSummary(
            claim,
            _holds_if(claim),
            [_finding(results, claim, row) for row in rows.itertuples()],
            caveats(results, name),
        )
        for name, claim in CLAIMS.items()
        if len(rows := results.table("claims", claim=name))
    ]


def _shown(claim: Claim, value: float) -> str:
    return number(value * (100 if claim.percent else 1), 2 if claim.percent else 3)


def _holds_if(claim: Claim) -> str:
    ends = (("above", claim.above), ("below", claim.below))
    return " and ".join(f"{side} {_shown(claim, end)}" for side, end in ends if math.isfinite(end))


def _finding(results: Results, claim: Claim, row: Any) -> Finding:
    values = [value for value in (row.ci_low, row.effect, row.ci_high) if math.isfinite(value)]
    marks = [*values, *(end for end in (claim.above, claim.below) if math.isfinite(end))]
    margin = 0.15 * ((max(marks) - min(marks)) or 1)
    left, span = min(marks) - margin, max(marks) - min(marks) + 2 * margin

    def place(value: float) -> float:
        return round(min(max(100 * (value - left) / span, 0), 100), 1)

    interval = estimate(*(value * (100 if claim.percent else 1) for value in (row.effect, row.ci_low, row.ci_high)))
    drawn = (place(min(values)), place(row.effect), place(max(values))) if values else None
    if row.experiment == "bounds":
        where, variant = row.dataset, row.variant if pd.notna(row.variant) else ""
        subject, sizes = _bounds_context(results, row)
    else:
        has_siblings = len(results.table("claims", claim=claim.name, experiment=row.experiment)) > 1
        where, variant = row.experiment, row.variant if has_siblings else ""
        subject, sizes = _shift_context(results, claim, row, variant)
    scale = ", ".join([f"{row.n_seeds} seed{'' if row.n_seeds == 1 else 's'}", *sizes])
    region = place(claim.above), place(claim.below)
    return Finding(subject, scale, row.verdict, row.reason, row.in_paper, interval, drawn, region, where, variant)


def _shift_context(results: Results, claim: Claim, row: Any, variant: str) -> tuple[str, list[str]]:
    experiment = results.table("experiments", experiment=row.experiment).iloc[0]
    subject = f"{experiment.title}, {variant}" if variant else experiment.title
    level = {"equilibria": experiment.spurious_level, "gram": experiment.claim_level}.get(claim.figure)
    at_one_level = pd.notna(level) and claim.name != "deviation_falls_in_distribution"
    scale = [f"{experiment.level_name} = {level:g}"] if at_one_level else []
    runs = results.table("runs", experiment=row.experiment, status="ok")
    if len(runs):
        scale += [f"{runs.n_params.max():,.0f} weights", f"{runs.n_train.max():,.0f} examples"]
    return subject, scale


def _bounds_context(results: Results, row: Any) -> tuple[str, list[str]]:
    subject = ", ".join(part for part in (row.dataset, row.architecture, row.variant) if pd.notna(part))
    gaps, constants = (
        results.table(name, dataset=row.dataset, architecture=row.architecture) for name in ("gaps", "constants")
    )
    scale = [f"{constants.n_params.max():,} weights"] if len(constants) else []
    return subject, scale + ([f"N ≤ {gaps.n_samples.max():,}"] if len(gaps) else [])
