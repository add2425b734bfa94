"""A question's answer in one sentence, from the findings that bear on it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from deqlab.reporting.captions import listing
from deqlab.reporting.verdicts import Finding

_MAX_NAMED = 4
_HELPS = {
    "Yes": "it helps",
    "No": "it hurts",
    "Probably": "it probably helps",
    "Probably not": "it probably hurts",
    "Unclear": "no clear difference",
}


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
    first = [finding for finding in findings if finding.row.primary] or list(usual)
    verdicts = {finding.row.verdict for finding in first}
    return first + [finding for finding in findings if finding.is_decided and finding.row.verdict not in verdicts]


def answer(findings: Sequence[Finding], phrases: Mapping[str, str] | None = None) -> Markup:
    """Say where each verdict was reached, those of primary tests first. With `phrases`, also by how much."""
    clauses = []
    for own in by_word(findings):
        first, places = own[0], list(dict.fromkeys(finding.place for finding in own))
        if len(places) > _MAX_NAMED:
            places[_MAX_NAMED - 1 :] = [f"{len(places) - _MAX_NAMED + 1} more"]
        where = f"in all {len(own)} tests" if len(own) == len(findings) > _MAX_NAMED else f"on {listing(places)}"
        if phrases and first.word in ("Yes", "No", "Probably", "Probably not"):
            where += f", by {sizes(sorted(own, key=lambda finding: abs(finding.row.effect))).replace('−', '')}"
        word = (phrases or {}).get(first.word, first.word.lower())
        clauses.append(Markup("{} {}").format(stressed(word, first.tone), where))
    return Markup("; ").join(clauses)


def whether_it_helps(findings: Sequence[Finding]) -> Markup:
    """Give the bottom line first, where the experiments do not agree."""
    verdicts, details = {finding.row.verdict for finding in findings}, answer(findings, _HELPS)
    if {"supported", "contradicted"} <= verdicts:
        return stressed("it depends on the task", "inconclusive") + ": " + details
    if {"supported", "inconclusive"} <= verdicts and not any(finding.word == "Yes" for finding in findings):
        return stressed("that is not established", "inconclusive") + ": " + details
    if "supported" in verdicts and 2 * sum(own.row.verdict == "inconclusive" for own in findings) > len(findings):
        return stressed("mostly unclear", "inconclusive") + ": " + details
    return details


def which_hold(findings: Sequence[Finding]) -> Markup:
    """Quote each claim that is established, under its verdict, and count the others.

    One that fails against another baseline gets no plain yes, and comes last.
    """
    clauses, outdone = [], [own for own in findings if own.row.established and own.rival]
    for own in by_word([own for own in findings if not (own.row.established and own.rival)]):
        word = stressed(own[0].word.lower(), own[0].tone)
        if own[0].row.established:
            clauses.append(Markup("{}: {}").format(word, listing(f"“{each.text.rstrip('.')}”" for each in own)))
        else:
            clauses.append(Markup("{} for {} of {}").format(word, len(own), len(findings)))
    clauses += [
        Markup("“{}” holds, {}").format(own.text.rstrip("."), stressed(own.rival, "contradicted")) for own in outdone
    ]
    return Markup("; ").join(clauses)


def limits_of(findings: Sequence[Finding]) -> str:
    """Name each limit once, with the places of the verdicts that it qualifies."""
    places: dict[str, list[str]] = {}
    for own in findings:
        for limit in own.limits:
            places.setdefault(limit, []).append(own.place)
    return "; ".join(f"on {listing(dict.fromkeys(where))}, {limit}" for limit, where in places.items())


def by_word(findings: Sequence[Finding]) -> list[list[Finding]]:
    groups: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda own: (not own.row.established, not own.row.primary, not own.is_decided)):
        groups.setdefault(finding.word, []).append(finding)
    return list(groups.values())


def sizes(ordered: Sequence[Finding]) -> str:
    """Write the effects from the first finding's to the last's."""
    return f"{' to '.join(dict.fromkeys([ordered[0].mean, ordered[-1].mean]))} {ordered[0].unit}".strip()
