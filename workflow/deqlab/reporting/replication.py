"""The table `replication`: each figure, number and claim of a paper beside what the run finds, and their sum."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from markupsafe import Markup

from deqlab.io.tables import Row
from deqlab.reporting.captions import listing
from deqlab.reporting.exports import PageTable
from deqlab.reporting.findings import Finding, Question, by_word, stressed
from deqlab.reporting.results import Results

NOT_RUN = "Not run"
_CLAUSES = {
    "supported": "our results support {}",
    "partly": "we find some support for {}",
    "contradicted": "we find evidence against {}",
    "doubtful": "we find some evidence against {}, and none for it",
    "inconclusive": "we can neither confirm nor rule out {}",
    "mixed": "the evidence is mixed on {}",
    "untestable": "this run cannot test {}",
}


@dataclass(frozen=True, kw_only=True)
class Item:
    """A figure, number or claim of a paper.

    Attributes:
        name, says: Where the paper has it, and what it says.
        topic: What the paper's one sentence calls it. Items may share one, and a minor item has none.
        figure: Ours that shows it.
        scale: Our sizes, with the paper's in brackets.
        cannot_show: What that scale leaves open.
        measure, parts: What the effect is, and the findings on it by their labels.
        holds: Whether it holds, if that is a calculation without seeds, whose result is the `remark`.
        lacks: The data that it needs, and that the run does not have.
        if_mixed: The answer if the parts have different verdicts, in place of "Partly" or "Mixed".
    """

    name: str
    says: str
    topic: str = ""
    figure: str
    scale: str = ""
    cannot_show: str = ""
    measure: str = ""
    parts: Mapping[str, Finding] = field(default_factory=dict)
    holds: bool | None = None
    remark: str = ""
    lacks: str = ""
    if_mixed: str = ""

    def row(self, paper: str) -> Row:
        verdict, answer = self._verdict()
        sentences = [self._effects(answer), self.remark, self.lacks and f"This run lacks {self.lacks}."]
        limits = list(dict.fromkeys(self._limits()))
        # With nothing else to say, why it is not testable is the finding.
        sentences, limits = (sentences, limits) if any(sentences) else (limits[:1], [])
        return {
            "paper": paper,
            "item": self.name,
            "paper_says": self.says,
            "we_find": " ".join(filter(None, sentences)),
            "verdict": verdict,
            "scale": "–" if answer == NOT_RUN else self.scale,
            "figure": self.figure,
            "answer": answer,
            "topic": self.topic,
            "limits": limits,
            "cannot_show": "" if answer == NOT_RUN else self.cannot_show,
        }

    def _verdict(self) -> tuple[str, str]:
        if self.holds is not None:
            return ("supported", "Holds") if self.holds else ("contradicted", "Fails")
        if not self.parts:
            return "untestable", NOT_RUN
        verdict = _combined({part.result.verdict for part in self.parts.values()})
        if verdict in ("partly", "mixed"):
            return verdict, self.if_mixed or verdict.capitalize()
        if verdict == "doubtful":
            return verdict, "Doubtful"
        least_certain = by_word(list(self.parts.values()))[-1][0]
        return least_certain.result.verdict, least_certain.word

    def _effects(self, answer: str) -> str:
        """A part keeps its own word wherever the item's differs. The `limits` say why one is not testable."""
        tested = {label: part for label, part in self.parts.items() if part.result.verdict != "untestable"}
        texts = [
            f"{label} {part.size}".strip() + f" ({part.word.lower()})" * (part.word != answer)
            for label, part in tested.items()
        ]
        if 0 < len(tested) < len(self.parts):
            texts.append(f"{listing(label for label in self.parts if label not in tested)} not testable")
        return f"{self.measure}: {'; '.join(texts)}." if texts else ""

    def _limits(self) -> Iterator[str]:
        for part in self.parts.values():
            # Why a test is undecided is advice on the next run, which the appendix gives.
            reason = "" if part.result.verdict == "inconclusive" else part.reason
            yield from (f"On {part.place}, {limit}." for limit in (reason, *part.limits) if limit)


def _combined(verdicts: set[str]) -> str:
    """Different verdicts are `mixed` only if some speak for the claim and some against it."""
    if len(verdicts) == 1:
        return min(verdicts)
    in_favour = verdicts & {"supported", "partly", "mixed"}
    against = verdicts & {"contradicted", "doubtful", "mixed"}
    if in_favour:
        return "mixed" if against else "partly"
    return "doubtful" if against else "inconclusive"


def tested_rows(results: Results) -> pd.DataFrame:
    """Return the rows of `replication` for each paper of which the run has any data."""
    rows = results.table("replication")
    return rows[rows.paper.isin(rows.paper[rows.answer != NOT_RUN])]


def on_each_paper(rows: pd.DataFrame) -> Iterator[Question]:
    """Sum up each paper's `rows` in one sentence."""
    for paper, items in rows.groupby("paper", sort=False):
        topics: dict[str, list[str]] = {verdict: [] for verdict in _CLAUSES}
        for topic, of_topic in items[items.topic != ""].groupby("topic", sort=False):
            verdicts = set(of_topic.verdict[of_topic.answer != NOT_RUN]) or {"untestable"}
            topics[_combined(verdicts)].append(topic)
        clauses = [_CLAUSES[verdict].format(listing(names)) for verdict, names in topics.items() if names]
        yield Question("replication", f"Does {paper} replicate?", _bottom_line(topics) + ": " + "; ".join(clauses))


def _bottom_line(topics: Mapping[str, Sequence[str]]) -> Markup:
    verdicts = {verdict for verdict, names in topics.items() if names}
    if verdicts == {"supported"}:
        return stressed("It does", "supported")
    if verdicts & {"supported", "partly"}:
        return stressed("In part", "inconclusive")
    if "contradicted" in verdicts:
        return stressed("Not here", "contradicted")
    return stressed("This run cannot tell", "inconclusive")


def scale_texts(rows: pd.DataFrame) -> list[str]:
    return [
        f"{row.scale.rstrip('.')}. Cannot show {row.cannot_show}." if row.cannot_show else row.scale
        for row in rows.itertuples()
    ]


def exported(rows: pd.DataFrame) -> PageTable:
    cells: dict[str, Any] = {
        "Item": [f"{row.paper}, {row.item}" for row in rows.itertuples()],
        "Its authors say": rows.paper_says,
        "We find": [" ".join([row.we_find, *row.limits]) for row in rows.itertuples()],
        "Replicated?": rows.answer,
        "Our scale (theirs)": scale_texts(rows),
    }
    data = rows.assign(limits=rows.limits.map(" ".join))
    return PageTable.of("replication", "What the papers say, and what we find", cells, data, keys=len(cells))
