"""Answers in plain sentences, from the rows of the claims table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

from deqlab.analysis.claims import Wording
from deqlab.analysis.intervals import MIN_SEEDS
from deqlab.reporting.captions import estimate, listing, number, span
from deqlab.reporting.verdicts import ClaimSummary, Finding

_MAX_NAMED = 3
_WIDE = 3


class Clause(NamedTuple):
    """`word` answers the question for the tests that `where` names, and `tone` is the verdict that colours it."""

    word: str
    tone: str
    where: str
    numbers: str


@dataclass(frozen=True)
class Question:
    """`anchor` is the id of its evidence on the page. If it `is_technical`, its numbers wait until there.

    Only one that `leads` stands at the top of the page.
    """

    anchor: str
    text: str
    answer: list[Clause]
    controls: Sequence["Question"] = ()
    is_technical: bool = False
    note: str = ""
    leads: bool = True


def ask(text: str, summary: ClaimSummary, wording: Wording, controls: Sequence[Question] = ()) -> Question:
    """Tests that were chosen beforehand give the answer. Others follow only if they decide it differently."""
    every = summary.findings
    leading = [finding for finding in every if finding.row.primary] or every
    verdicts = {finding.row.verdict for finding in leading}
    differing = [finding for finding in every if finding.is_decided and finding.row.verdict not in verdicts]
    return Question(summary.anchor, text, answer(leading, wording) + answer(differing, wording, every), controls)


def answer(findings: Sequence[Finding], wording: Wording, among: Sequence[Finding] = ()) -> list[Clause]:
    """Return a clause for each group of tests that agree. What is established comes first, and then the largest.

    `among` holds the claim's tests, if `findings` are only some of them.
    """
    widths = {id(finding): _width(finding) for finding in findings if _word(finding) == "Unclear"}
    usual = median_low([width for width in widths.values() if width > 0] or [0])
    groups: dict[tuple[str, str, bool, str], list[Finding]] = {}
    for finding in findings:
        # One far wider interval would hide what the others rule out. Only points compare across tasks.
        is_wide = finding.claim.percent and widths.get(id(finding), 0) > _WIDE * usual
        verdict = "" if _word(finding) == "Not finished" else finding.row.verdict
        groups.setdefault((_word(finding), verdict, is_wide, _doubt(finding)), []).append(finding)
    counts = Counter(map(_word, findings))

    def rank(own: Sequence[Finding]) -> tuple[bool, bool, int, str, int]:
        word = _word(own[0])
        return not own[0].is_established, word in ("Not testable", "Not finished"), -counts[word], word, -len(own)

    clauses = []
    for own in sorted(groups.values(), key=rank):
        word = _word(own[0])
        tone = "inconclusive" if word in ("Not established", "Not finished") else own[0].row.verdict
        clauses.append(Clause(word, tone, _where(own, among or findings), _numbers(own, wording)))
    return clauses


def _width(finding: Finding) -> float:
    return finding.row.ci_high - finding.row.ci_low


def _word(finding: Finding) -> str:
    holds = finding.row.verdict == "supported"
    if finding.is_established:
        return "Yes" if holds else "No"
    if finding.row.interim and finding.row.verdict != "untestable":
        return "Not finished"
    if finding.is_decided:
        return "Not established" if finding.row.primary else "Probably" if holds else "Probably not"
    if finding.row.verdict == "untestable":
        return "Not testable"
    ties = finding.row.seed_ci_low == finding.row.seed_ci_high == 0
    return "No difference" if ties and finding.row.n_seeds >= MIN_SEEDS and not finding.row.n_failed else "Unclear"


def _doubt(finding: Finding) -> str:
    """Say what keeps a measured effect from being taken at its word."""
    row = finding.row
    if row.verdict == "untestable" or row.interim:
        return ""
    if row.n_failed:
        return f"but only in {row.n_seeds} seeds, since {row.n_failed} more diverged or have no finite score"
    if finding.is_decided and row.primary and not finding.is_established:
        correction = "which does not survive the correction for the number of primary tests"
        return f"but {row.withheld}" if isinstance(row.withheld, str) else correction
    return ""


def _where(own: Sequence[Finding], every: Sequence[Finding]) -> str:
    """Name a place alone if all its tests are among `own`."""
    here, anywhere = (Counter(finding.context.place for finding in group) for group in (own, every))
    names = dict.fromkeys(
        finding.context.place if here[finding.context.place] == anywhere[finding.context.place] else finding.subject
        for finding in own
    )
    if len(names) <= _MAX_NAMED:
        return f"on {listing(names)}"
    return f"in all {len(own)} tests" if len(own) == len(every) else f"in {len(own)} of {len(every)} tests"


def _numbers(own: Sequence[Finding], wording: Wording) -> str:
    first = own[0]
    if first.row.verdict == "untestable":
        reasons = [finding.context.reason.partition(";")[0] for finding in own]
        # What follows a colon is one row's own figure.
        causes = reasons if len(own) == 1 else list(dict.fromkeys(reason.partition(":")[0] for reason in reasons))
        return causes[0] if len(causes) == 1 else "its table gives the reasons"
    means, lows, highs = zip(*(finding.values for finding in own), strict=True)
    if not first.is_decided and any(finding.row.n_seeds < MIN_SEEDS for finding in own):
        return f"{_effects(means, wording)}, from too few seeds to judge"
    measured = _effect(*first.values, wording) if len(own) == 1 else _effects(means, wording)
    if first.row.interim:
        return f"so far {measured}"
    if doubt := _doubt(first):
        return f"{measured}, {doubt}"
    if _word(first) == "No difference":
        return "exactly none in any seed"
    low, high = min(lows), max(highs)
    if first.is_decided or low == high:
        return measured
    upper = f"{number(high, 2)} {wording.unit}"
    start = "on average over the levels, " if wording.is_mean else ""
    if low < 0 < high:
        return f"{start}{wording.up} above {upper} is ruled out, as is {wording.down} above {number(-low, 2)}"
    return f"{start}{wording.up} below {number(low, 2)} or above {upper} is ruled out"


def _effect(mean: float, low: float, high: float, wording: Wording) -> str:
    noun, values = (wording.down, (-mean, -high, -low)) if mean < 0 else (wording.up, (mean, low, high))
    size, _, rest = estimate(*values).partition(" ")
    return " ".join(filter(None, [noun, "of", size, wording.unit, rest]))


def _effects(means: Sequence[float], wording: Wording) -> str:
    falls = max(means) < 0
    sizes = span([-mean if falls else mean for mean in means], lambda size: number(size, 2))
    unit = "point" if (sizes, wording.unit) == ("1", "points") else wording.unit
    return f"{wording.down if falls else wording.up} of {sizes} {unit}"
