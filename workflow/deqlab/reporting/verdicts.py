"""The claims table as the report shows it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from deqlab.analysis.claims import SEEDS, Claim
from deqlab.reporting.captions import counted, estimate, number
from deqlab.reporting.sheets import Sheet

VERDICTS = ("supported", "contradicted", "inconclusive", "untestable")


class Context(NamedTuple):
    """`place` is a row's task or data set, and `model` tells it from the claim's other rows there.

    `reason` is the row's, in the page's words.
    """

    place: str
    model: str
    scale: list[str]
    reason: str


@dataclass(frozen=True)
class Finding:
    """One row of the claims table."""

    claim: Claim
    row: Any
    context: Context

    @property
    def subject(self) -> str:
        place, model, *_ = self.context
        return f"{place} ({model})" if model else place

    @property
    def scale(self) -> str:
        return "; ".join([counted(self.row.n_seeds, "seed"), *self.context.scale])

    @property
    def covers(self) -> str:
        if math.isnan(self.row.ci_low):
            return ""
        return "over seeds alone" if self.row.covers == SEEDS else f"over {self.row.covers}"

    @property
    def beyond_paper(self) -> bool:
        return bool(self.claim.made_for) and not self.row.in_paper

    @property
    def is_decided(self) -> bool:
        return self.row.verdict in ("supported", "contradicted")

    @property
    def is_established(self) -> bool:
        return bool(self.row.established)

    @property
    def values(self) -> tuple[float, float, float]:
        """The effect and its interval's ends, in the units shown."""
        scale = 100 if self.claim.percent else 1
        return scale * self.row.effect, scale * self.row.ci_low, scale * self.row.ci_high

    @property
    def interval(self) -> str:
        return estimate(*self.values)

    @property
    def significance(self) -> str:
        if pd.isna(self.row.p_value):
            return "primary" if self.row.primary else ""
        if not self.row.primary:
            return _p(self.row.p_value)
        if self.row.interim:
            return f"{_p(self.row.p_value)}; primary, corrected once all seeds have run"
        if pd.notna(self.row.withheld):
            return f"{_p(self.row.p_value)}; primary, not corrected"
        return f"{_p(self.row.p_value)}; primary, corrected {_p(self.row.p_adjusted)}"

    @property
    def drawing(self) -> dict[str, list[float]]:
        """Where the claim holds, and the effect with its interval's ends if it has any, each from 0 to 100."""
        values = [value for value in (self.row.effect, self.row.ci_low, self.row.ci_high) if math.isfinite(value)]
        region = [self.claim.above, self.claim.below]
        marks = [*values, *filter(math.isfinite, region)]
        margin = 0.15 * ((max(marks) - min(marks)) or 1)
        left, width = min(marks) - margin, max(marks) - min(marks) + 2 * margin
        return {
            name: [round(min(max(100 * (value - left) / width, 0), 100), 1) for value in own]
            for name, own in (("region", region), ("effect", values))
        }


@dataclass(frozen=True)
class ClaimSummary:
    """`notes` are what a reader should know before quoting it, and `data` its rows of the claims table."""

    claim: Claim
    anchor: str
    findings: list[Finding]
    notes: list[str]
    data: pd.DataFrame

    @property
    def holds_if(self) -> str:
        return holds_if(self.claim)

    def sheet(self) -> Sheet:
        cells = {
            "Tested on": [finding.subject for finding in self.findings],
            "Verdict": [finding.row.verdict + ", established" * finding.is_established for finding in self.findings],
            "Effect [95% interval]": [finding.interval for finding in self.findings],
            "Covers": [finding.row.covers for finding in self.findings],
            "Test": [finding.significance for finding in self.findings],
            "Seeds": [str(finding.row.n_seeds) for finding in self.findings],
        }
        return Sheet.of(self.anchor, f"{self.claim.statement} Effect: {self.claim.effect}.", cells, self.data, keys=2)


def holds_if(claim: Claim) -> str:
    ends = (("above", claim.above), ("below", claim.below))
    scale = 100 if claim.percent else 1
    return " and ".join(f"{side} {number(scale * end)}" for side, end in ends if math.isfinite(end))


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {number(value, 2)}"
