"""Rows of the table `claims` in the page's words: one by one, as a table, and as the answer to a question."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from markupsafe import Markup

from deqlab.analysis.claims import CLAIMS_TABLE, SEEDS, ClaimResult
from deqlab.analysis.intervals import MIN_SEEDS
from deqlab.reporting.captions import counted, estimate, listing, number, rounded
from deqlab.reporting.exports import PageTable
from deqlab.reporting.results import Results

_MAX_NAMED = 4
_HELPS = {
    "Yes": "it helps",
    "No": "it hurts",
    "Probably": "it probably helps",
    "Probably not": "it probably hurts",
    "Unclear": "no clear difference",
}


def claim_results(results: Results, **equal: Any) -> list[ClaimResult]:
    """Return the rows of the table `claims` whose columns have the given values."""
    return [ClaimResult.from_row(row) for row in results.table("claims", **equal).to_dict("records")]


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
        if result.verdict == "untestable":
            return "Not testable"
        if result.interim:
            return "Not finished"
        if result.is_decided:
            return "Not established" if result.primary else "Probably" if holds else "Probably not"
        ties = result.seed_ci_low == result.seed_ci_high == 0
        return "No difference" if ties and result.n_seeds >= MIN_SEEDS and not result.n_failed else "Unclear"

    @property
    def tone(self) -> str:
        """The CSS class of its word."""
        return "inconclusive" if self.word in ("Not established", "Not finished") else self.result.verdict

    @property
    def values(self) -> tuple[float, float, float]:
        """The effect and its interval's ends, in the units shown."""
        scale = 100 if self.percent else 1
        return scale * self.result.effect, scale * self.result.ci_low, scale * self.result.ci_high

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
            parts.append("beyond the paper")
        return "; ".join(parts)


def bounds_text(result: ClaimResult, percent: bool) -> str:
    bounds, scale = {"above": result.holds_above, "below": result.holds_below}, 100 if percent else 1
    parts = (f"{side} {scale * bound:g}" for side, bound in bounds.items() if math.isfinite(bound))
    return " and ".join(parts).replace("-", "−")


@dataclass(frozen=True)
class VerdictTable:
    """A short table joins the findings of one text into a line, and a `whole` one adds each one's test."""

    name: str
    title: str
    findings: Sequence[Finding]
    whole: bool = False

    def lines(self) -> list[list[Finding]]:
        groups: dict[int | str, list[Finding]] = {}
        for index, finding in enumerate(self.findings):
            groups.setdefault(index if self.whole else finding.text, []).append(finding)
        return list(groups.values())

    def subject(self, finding: Finding) -> str:
        has_places = len({other.place for other in self.findings}) > 1
        return f"{finding.place}: {finding.text}" if has_places else finding.text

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


def leading(findings: Sequence[Finding], usual: Sequence[Finding]) -> list[Finding]:
    """Return the primary findings, or else the `usual` ones, and then any other that decides the claim differently."""
    first = [finding for finding in findings if finding.result.primary] or list(usual)
    verdicts = {finding.result.verdict for finding in first}
    return first + [each for each in findings if each.result.is_decided and each.result.verdict not in verdicts]


def answer(findings: Sequence[Finding], phrases: Mapping[str, str] | None = None) -> Markup:
    """Say where each verdict was reached, those of primary tests first. With `phrases`, also by how much."""
    clauses = []
    for group in by_word(findings):
        first, places = group[0], list(dict.fromkeys(finding.place for finding in group))
        if len(places) > _MAX_NAMED:
            places[_MAX_NAMED - 1 :] = [f"{len(places) - _MAX_NAMED + 1} more"]
        where = f"in all {len(group)} tests" if len(group) == len(findings) > _MAX_NAMED else f"on {listing(places)}"
        if phrases and first.word in ("Yes", "No", "Probably", "Probably not"):
            where += f", by {sizes(group, signed=False)}"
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


def which_hold(findings: Sequence[Finding]) -> Markup:
    """Quote each claim that is established, under its verdict, and count the others.

    One that fails against another baseline gets no plain yes, and comes last.
    """
    clauses = []
    for group in by_word([each for each in findings if not (each.result.established and each.rival)]):
        word = stressed(group[0].word.lower(), group[0].tone)
        if group[0].result.established:
            clauses.append(Markup("{}: {}").format(word, listing(f"“{each.text.rstrip('.')}”" for each in group)))
        else:
            clauses.append(Markup("{} for {} of {}").format(word, len(group), len(findings)))
    clauses += [
        Markup("“{}” holds, {}").format(each.text.rstrip("."), stressed(each.rival, "contradicted"))
        for each in findings
        if each.result.established and each.rival
    ]
    return Markup("; ").join(clauses)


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


def sizes(findings: Sequence[Finding], signed: bool = True) -> str:
    """Write the range of the effects, each rounded as it is beside its interval."""
    values = [each.values for each in findings]
    ordered = sorted(((mean if signed else abs(mean), low, high) for mean, low, high in values), key=lambda x: x[0])
    ends = dict.fromkeys(rounded(*end)[0] for end in (ordered[0], ordered[-1]))
    return f"{' to '.join(ends)} {findings[0].unit}".strip()
