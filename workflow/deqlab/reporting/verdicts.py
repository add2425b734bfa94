"""The claims table as the report shows it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from deqlab.analysis.claims import Claim
from deqlab.analysis.intervals import LEVEL
from deqlab.reporting.captions import estimate, number
from deqlab.reporting.results import Results

VERDICTS = ("supported", "contradicted", "inconclusive", "untestable")


class Context(NamedTuple):
    """`place` is a row's experiment or data set, and `variant` tells it from the claim's other rows there."""

    place: str
    variant: str
    subject: str
    scale: list[str]


@dataclass(frozen=True)
class Finding:
    """One row. `drawn` holds the low end, effect and high end, and `region` where the claim holds, from 0 to 100."""

    place: str
    variant: str
    subject: str
    scale: str
    verdict: str
    reason: str
    beyond_paper: bool
    interval: str
    significance: str
    drawn: tuple[float, float, float] | None
    region: tuple[float, float]


@dataclass(frozen=True)
class ClaimSummary:
    claim: Claim
    anchor: str
    holds_if: str
    findings: list[Finding]
    caveats: list[str]


class Group(NamedTuple):
    """A grid of claims by `places`, each of which has a name, a title and a size. `credit` names their source."""

    heading: str
    credit: str
    places: list[tuple[str, str, str]]
    summaries: list[ClaimSummary]


class Section(ABC):
    """What a kind of experiment gives the page. Its template can call its other methods."""

    def __init__(self, results: Results) -> None:
        self.results = results

    @abstractmethod
    def is_present(self) -> bool: ...

    @abstractmethod
    def titles(self) -> dict[str, str]:
        """Return the title of each of its experiments."""

    @abstractmethod
    def groups(self) -> list[Group]:
        """Return its built-in claims."""

    @abstractmethod
    def context(self, claim: Claim, row: Any) -> Context: ...

    def hypotheses(self) -> list[ClaimSummary]:
        """Return the user's own claims."""
        return []

    def overview(self, findings: Sequence[Finding]) -> list[tuple[str, str]]:
        """Return the verdicts and details in one cell of a grid."""
        return [(finding.verdict, labelled(finding.variant, finding.interval)) for finding in findings]

    def summary(self, claim: Claim, caveats: list[str], **equal: str) -> ClaimSummary:
        rows = self.results.table("claims", claim=claim.name, **equal).itertuples()
        findings = [_finding(claim, row, self.context(claim, row)) for row in rows]
        return ClaimSummary(
            claim, "-".join(["claim", *equal.values(), claim.name]), _holds_if(claim), findings, caveats
        )


def labelled(label: str, text: str) -> str:
    return f"{label}: {text}" if label else text


def _shown(claim: Claim, value: float) -> str:
    return number(value * (100 if claim.percent else 1), 2 if claim.percent else 3)


def _holds_if(claim: Claim) -> str:
    ends = (("above", claim.above), ("below", claim.below))
    return " and ".join(f"{side} {_shown(claim, end)}" for side, end in ends if math.isfinite(end))


def _significance(row: Any) -> str:
    if pd.isna(row.p_value):
        return "primary" if row.primary else ""
    if not row.primary:
        return _p(row.p_value)
    return f"{_p(row.p_value)}; primary, corrected {_p(row.p_adjusted)}{': established' * (row.p_adjusted < LEVEL)}"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {number(value, 2)}"


def _finding(claim: Claim, row: Any, context: Context) -> Finding:
    values = [value for value in (row.ci_low, row.effect, row.ci_high) if math.isfinite(value)]
    marks = [*values, *(end for end in (claim.above, claim.below) if math.isfinite(end))]
    margin = 0.15 * ((max(marks) - min(marks)) or 1)
    left, span = min(marks) - margin, max(marks) - min(marks) + 2 * margin

    def place(value: float) -> float:
        return round(min(max(100 * (value - left) / span, 0), 100), 1)

    interval = estimate(*(value * (100 if claim.percent else 1) for value in (row.effect, row.ci_low, row.ci_high)))
    drawn = (place(min(values)), place(row.effect), place(max(values))) if values else None
    return Finding(
        context.place,
        context.variant,
        context.subject,
        ", ".join([f"{row.n_seeds} seed{'' if row.n_seeds == 1 else 's'}", *context.scale]),
        row.verdict,
        row.reason,
        bool(claim.made_for) and not row.in_paper,
        interval,
        _significance(row),
        drawn,
        (place(claim.above), place(claim.below)),
    )
