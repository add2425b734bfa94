"""The claims table as the page shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from deqlab.analysis.claims import CLAIMS_TABLE, SEEDS, Claim
from deqlab.analysis.intervals import MIN_SEEDS
from deqlab.reporting.captions import estimate, number
from deqlab.reporting.sheets import Sheet


@dataclass(frozen=True)
class Finding:
    """One row of the claims table, in the page's words: it tests `text` at `place`, and `figure` shows its rows.

    `limits` stand beside the verdict wherever it is given. `rival` names a baseline against which the claim fails.
    """

    claim: Claim
    row: Any
    text: str
    place: str
    reason: str
    figure: str = ""
    unit: str = ""
    limits: Sequence[str] = ()
    rival: str = ""

    @property
    def is_decided(self) -> bool:
        return self.row.verdict in ("supported", "contradicted")

    @property
    def word(self) -> str:
        row, holds = self.row, self.row.verdict == "supported"
        if row.established:
            return "Yes" if holds else "No"
        if row.verdict == "untestable":
            return "Not testable"
        if row.interim:
            return "Not finished"
        if self.is_decided:
            return "Not established" if row.primary else "Probably" if holds else "Probably not"
        ties = row.seed_ci_low == row.seed_ci_high == 0
        return "No difference" if ties and row.n_seeds >= MIN_SEEDS and not row.n_failed else "Unclear"

    @property
    def tone(self) -> str:
        return "inconclusive" if self.word in ("Not established", "Not finished") else self.row.verdict

    @property
    def values(self) -> tuple[float, float, float]:
        """The effect and its interval's ends, in the units shown."""
        scale = 100 if self.claim.percent else 1
        return scale * self.row.effect, scale * self.row.ci_low, scale * self.row.ci_high

    @property
    def interval(self) -> str:
        """Every sentence, table and figure writes the effect as this does."""
        return estimate(*self.values)

    @property
    def mean(self) -> str:
        return self.interval.partition(" ")[0]

    @property
    def effect(self) -> str:
        size, same, _ = self.interval.partition(" in every seed")
        return f"{size} {self.unit}".strip() + same if self.row.n_seeds else "–"

    @property
    def remarks(self) -> str:
        return "; ".join(filter(None, [self.rival, self.reason, *self.limits]))

    @property
    def test(self) -> str:
        row = self.row
        parts = [f"{row.n_seeds} seed{'' if row.n_seeds == 1 else 's'}"]
        if pd.notna(row.ci_low):
            parts.append("covers seeds alone" if row.covers == SEEDS else f"covers {row.covers}")
        for name, value in (("p", row.p_value), ("corrected p", row.p_adjusted)):
            if pd.notna(value):
                parts.append(f"{name} < 0.001" if value < 0.001 else f"{name} = {number(value, 2)}")
        if self.claim.made_for and not row.in_paper:
            parts.append("beyond the paper")
        return "; ".join(parts)


@dataclass(frozen=True)
class Verdicts:
    """A table of findings. A short one joins those of one text into a line, and a `whole` one adds each one's test."""

    name: str
    title: str
    findings: Sequence[Finding]
    whole: bool = False

    def lines(self) -> list[list[Finding]]:
        groups: dict[Any, list[Finding]] = {}
        for index, finding in enumerate(self.findings):
            groups.setdefault(index if self.whole else finding.text, []).append(finding)
        return list(groups.values())

    def subject(self, finding: Finding) -> str:
        has_places = len({own.place for own in self.findings}) > 1
        return f"{finding.place}: {finding.text}" if has_places else finding.text

    def sheet(self) -> Sheet:
        cells = {
            "Claim": list(map(self.subject, self.findings)),
            "Verdict": [own.word + (" (primary)" if own.row.primary else "") for own in self.findings],
            "Effect [95% interval]": [own.effect for own in self.findings],
            "Test": ["; ".join(filter(None, [own.test, own.rival, *own.limits])) for own in self.findings],
        }
        data = pd.DataFrame([own.row._asdict() for own in self.findings])[CLAIMS_TABLE.schema.names]
        return Sheet.of(self.name, self.title, cells, data.assign(statement=cells["Claim"]), keys=2)
