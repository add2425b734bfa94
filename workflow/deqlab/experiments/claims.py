"""A built-in claim, and what a kind of experiment gets and gives when its claims are tested.

The other form of a claim is a user's `Hypothesis`. `analysis.primary_tests.judge_all` judges the tests of both.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import pandas as pd
import pyarrow as pa

from deqlab.analysis.claims import CLAIMS_TABLE, REPLICATION, Claim, ClaimTest, Evidence
from deqlab.analysis.primary_tests import ReportedScores
from deqlab.experiments.bounds import tables as bounds
from deqlab.experiments.shift import tables as shift
from deqlab.io.tables import Table
from deqlab.reporting.results import Results

SOURCES = Table("sources", "job:text rule:text source:text commit:text device:text finished:text")
TABLES = {
    table.name: table
    for table in (CLAIMS_TABLE, REPLICATION, SOURCES, *vars(shift).values(), *vars(bounds).values())
    if isinstance(table, Table)
}
T = TypeVar("T")
# Given the run's tables and a claim's rows, it yields what a reader should know before quoting them.
Caveat = Callable[[Results, pd.DataFrame], Iterable[str]]


@dataclass(frozen=True, kw_only=True)
class BuiltIn(Claim, Generic[T]):
    """A claim that is judged in every experiment of its kind. `Claim` has its name and bounds.

    Attributes:
        statement: The claim as a sentence.
        effect: What is measured, in words.
        evidence: Takes one experiment's measurements, and yields an item for each row of the table `claims`.
        made_for: The tasks on which a paper makes the claim, as an experiment `repeats` them.
        short: What the page's tables call it, with its {variant} and {baseline}.
        unit: That of the effect, with the name of the {level}.
        figure: The figure that shows its measurements.
        caveats: They stand beside it in the experiment's block.
        order: A lower one comes first.
        is_detail: Unless it is primary, it stands only in the appendix.
        question: With one, it is answered on the first screen.
    """

    statement: str
    effect: str
    evidence: Callable[[T], Iterable[Evidence]]
    made_for: tuple[str, ...] = ()
    short: str = ""
    unit: str = ""
    figure: str = ""
    caveats: Sequence[Caveat] = ()
    order: int = 100
    is_detail: bool = False
    question: str = ""

    def notes(self, results: Results, experiment: str) -> list[str]:
        rows = results.table("claims", claim=self.name, experiment=experiment)
        return [note for caveat in self.caveats for note in caveat(results, rows)]


@dataclass(frozen=True)
class Gathered:
    """`read` yields each job's rows of a table, and `records` are the `finished` jobs' JSON files by path."""

    read: Callable[[str], Iterable[pa.Table]]
    records: Mapping[str, Any]
    finished: Collection[str]
    _joined: dict[str, pa.Table] = field(default_factory=dict)

    def parts(self, name: str) -> Iterator[pa.Table]:
        """Yield a table's parts. An empty one comes first, so that it has all its columns whatever the jobs wrote."""
        yield TABLES[name].of([]) if name in TABLES else pa.table({})
        yield from self.read(name)

    def table(self, name: str) -> pa.Table:
        if name not in self._joined:
            self._joined[name] = pa.concat_tables(self.parts(name), promote_options="default").combine_chunks()
        return self._joined[name]


class Summary(NamedTuple):
    """The `tables` that a kind computes from its jobs', the `tests` of its claims, and the scores that it reports."""

    tables: dict[str, pa.Table]
    tests: list[ClaimTest]
    reported: Sequence[ReportedScores] = ()
