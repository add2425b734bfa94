"""Rows of the table `claims` in the page's words: one by one, as a table, and as the answer to a question."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from markupsafe import Markup

from deqlab.analysis.claims import CLAIMS_TABLE, SEEDS, ClaimResult
from deqlab.analysis.intervals import MIN_SEEDS
from deqlab.reporting.captions import counted, estimate, listing, number, rounded
from deqlab.reporting.exports import PageTable
from deqlab.reporting.results import Results, select

_MAX_NAMED = 4
_HELPS = {
    "Yes": "it helps",
    "No": "it hurts",
    "Probably": "it probably helps",
    "Probably not": "it probably hurts",
    "Unclear": "no clear difference",
}


def claim_results(results: Results, **equal: Any) -> list[ClaimResult]:
    """Return the rows of the table `claims` whose columns have the given values.

    Where a hypothesis makes the same comparison as a built-in claim, one verdict stands for both.
    """
    rows = []
    for row in results.table("claims", **equal).to_dict("records"):
        standing = ClaimResult.from_row(_standing_for(results, row))
        rows.append(replace(standing, claim=row["claim"], in_paper=bool(row["in_paper"])))
    return rows


def _standing_for(results: Results, row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the primary one of the rows that make this row's comparison, or else the hypothesis."""
    claims = results.table("claims")
    if (claims.effect == row["effect"]).sum() < 2:
        return row
    keys = ("experiment", "variant", "baseline", "effect", "holds_above", "holds_below")
    stated = results.table("hypotheses", experiment=row["experiment"])
    # With a shift or a budget, an equal effect is another comparison's by chance.
    others = set(stated.claim[stated["shift"].notna() | stated.budget.notna()])
    alike = select(claims[~claims.claim.isin(others)], **{key: row[key] for key in keys})
    is_stated = alike.claim.isin(stated.claim)
    if row["claim"] in others or is_stated.all() or not is_stated.any():
        return row
    return alike.assign(is_stated=is_stated).sort_values(["primary", "is_stated"]).to_dict("records")[-1]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A claim's `result`, with the page's words for it.

    Attributes:
        text, place: What was tested, and on which experiment or network.
        measure, unit: What the effect is, and what follows its size. A `percent` effect is shown times 100.
        reason: The result's reasons, with the variants' labels.
        figure: The figure that shows its measurements.
        limits: They stand beside the verdict wherever it is given.
        rival: It names a baseline against which the claim fails.
        is_beyond_the_paper: A paper makes the claim, but not for this experiment.
    """

    result: ClaimResult
    text: str
    place: str
    measure: str
    unit: str
    percent: bool
    reason: str
    figure: str = ""
    limits: Sequence[str] = ()
    rival: str = ""
    is_beyond_the_paper: bool = False

    @property
    def word(self) -> str:
        result, holds = self.result, self.result.verdict == "supported"
        if result.established:
            return "Yes" if holds else "No"
        if result.verdict == "untestable" and (result.n_seeds or not result.interim):
            return "Not testable"
        if result.interim:
            return "Not finished"
        if result.is_decided:
            return "Not established" if result.primary else "Probably" if holds else "Probably not"
        ties = result.seed_ci_low == result.seed_ci_high == 0
        return "No difference" if ties and result.n_seeds >= MIN_SEEDS and not result.n_failed else "Unclear"

    @property
    def tone(self) -> str:
        return tone(self.word, self.result.verdict)

    @property
    def values(self) -> tuple[float, float, float]:
        """The effect and its interval's ends, in the units shown."""
        scale = 100 if self.percent else 1
        return scale * self.result.effect, scale * self.result.ci_low, scale * self.result.ci_high

    @property
    def size(self) -> str:
        """The effect with its interval, and without its unit."""
        return estimate(*self.values)

    @property
    def effect(self) -> str:
        return estimate(*self.values, self.unit) if self.result.n_seeds else "–"

    @property
    def holds_if(self) -> str:
        return bounds_text(self.result, self.percent)

    @property
    def remarks(self) -> str:
        return "; ".join(filter(None, [self.rival, self.reason, *self.limits]))

    @property
    def test(self) -> str:
        result = self.result
        parts = [counted(result.n_seeds, "seed")]
        if not math.isnan(result.ci_low):
            parts.append("covers seeds alone" if result.covers == SEEDS else f"covers {result.covers}")
        for name, value in (("p", result.p_value), ("corrected p", result.p_adjusted)):
            if value is not None:
                parts.append(f"{name} < 0.001" if value < 0.001 else f"{name} = {number(value, 2)}")
        if self.is_beyond_the_paper:
            parts.append("no paper makes this claim here")
        return "; ".join(parts)


def tone(word: str, verdict: str) -> str:
    """Return the CSS class of the `word` for a `verdict`."""
    is_open = word in ("Not established", "Not finished") or verdict in ("partly", "mixed", "doubtful")
    return "inconclusive" if is_open else verdict


def bounds_text(result: ClaimResult, percent: bool) -> str:
    bounds, scale = {"above": result.holds_above, "below": result.holds_below}, 100 if percent else 1
    parts = (f"{side} {scale * bound:g}" for side, bound in bounds.items() if math.isfinite(bound))
    return " and ".join(parts).replace("-", "−")


@dataclass(frozen=True)
class VerdictTable:
    """A `whole` table adds each finding's test. Places are named if there are several, or with `names_places`."""

    name: str
    title: str
    findings: Sequence[Finding]
    whole: bool = False
    names_places: bool = False

    def subject(self, finding: Finding) -> str:
        has_places = self.names_places or len({other.place for other in self.findings}) > 1
        return f"{finding.place}: {finding.text}" if has_places or finding.result.dataset else finding.text

    def exported(self) -> PageTable:
        findings = self.findings
        cells = {
            "Claim": list(map(self.subject, findings)),
            "Verdict": [each.word + (" (primary)" if each.result.primary else "") for each in findings],
            "Effect [95% interval]": [each.effect for each in findings],
            "Test": ["; ".join(filter(None, [each.test, each.rival, *each.limits])) for each in findings],
        }
        data = CLAIMS_TABLE.of(each.result.row() for each in findings).drop_columns("reason_data").to_pandas()
        return PageTable.of(self.name, self.title, cells, data.assign(statement=cells["Claim"]), keys=2)


class Question(NamedTuple):
    """`anchor` is the id of its evidence on the page. `limits` qualify the answer."""

    anchor: str
    text: str
    answer: Markup
    limits: str = ""


def stressed(word: str, tone: str) -> Markup:
    return Markup('<strong class="{}">{}</strong>').format(tone, word)


def answer(findings: Sequence[Finding], phrases: Mapping[str, str] | None = None) -> Markup:
    """Say where each verdict was reached, those of primary tests first. With `phrases`, also by how much."""
    clauses = []
    for group in by_word(findings):
        first, places = group[0], list(dict.fromkeys(finding.place for finding in group))
        if len(places) > _MAX_NAMED:
            places[_MAX_NAMED - 1 :] = [f"{len(places) - _MAX_NAMED + 1} more"]
        where = f"in all {len(group)} tests" if len(group) == len(findings) > _MAX_NAMED else f"on {listing(places)}"
        if phrases and first.word in ("Yes", "No", "Probably", "Probably not"):
            where += f", by {_sizes(group)}"
        word = (phrases or {}).get(first.word, first.word.lower())
        clauses.append(Markup("{} {}").format(stressed(word, first.tone), where))
    return Markup("; ").join(clauses)


def whether_it_helps(findings: Sequence[Finding]) -> Markup:
    """Give the bottom line first, where the experiments do not agree."""
    verdicts, details = [finding.result.verdict for finding in findings], answer(findings, _HELPS)
    if {"supported", "contradicted"} <= set(verdicts):
        return stressed("it depends on the task", "inconclusive") + ": " + details
    if {"supported", "inconclusive"} <= set(verdicts) and not any(each.result.established for each in findings):
        return stressed("that is not established", "inconclusive") + ": " + details
    if "supported" in verdicts and 2 * verdicts.count("inconclusive") > len(findings):
        return stressed("mostly unclear", "inconclusive") + ": " + details
    return details


def limits_of(findings: Sequence[Finding]) -> str:
    """Name each limit once, with the places of the verdicts that it qualifies."""
    places: dict[str, list[str]] = {}
    for finding in findings:
        for limit in finding.limits:
            places.setdefault(limit, []).append(finding.place)
    return "; ".join(f"on {listing(dict.fromkeys(where))}, {limit}" for limit, where in places.items())


def by_word(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the findings by their word, the most certain first."""

    def doubt(finding: Finding) -> tuple[bool, ...]:
        return not finding.result.established, not finding.result.primary, not finding.result.is_decided

    groups: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=doubt):
        groups.setdefault(finding.word, []).append(finding)
    return list(groups.values())


def _sizes(findings: Sequence[Finding]) -> str:
    """Write the range of the effects' magnitudes, each rounded as it is beside its interval."""
    values = [each.values for each in findings]
    ordered = sorted(((abs(mean), low, high) for mean, low, high in values), key=lambda x: x[0])
    ends = dict.fromkeys(rounded(*end)[0] for end in (ordered[0], ordered[-1]))
    return f"{' to '.join(ends)} {findings[0].unit}".strip()
