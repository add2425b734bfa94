"""A built-in claim, and what a kind of experiment gets and gives when its claims are judged."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import pandas as pd
import pyarrow as pa

from deqlab.analysis.claims import Claim, Evidence
from deqlab.analysis.primary_tests import Looks
from deqlab.io.tables import Row
from deqlab.reporting.results import Results

T = TypeVar("T")
# Given the run's tables and a claim's rows, it yields what a reader should know before quoting them.
Caveat = Callable[[Results, pd.DataFrame], Iterable[str]]


@dataclass(frozen=True, kw_only=True)
class BuiltIn(Claim, Generic[T]):
    """`evidence` takes one experiment's measurements, and yields an item for each row of the table `claims`.

    The page's tables call it `short`, with its {variant} and {baseline}, and give its effect in `unit`, with the name
    of the {level}. It stands in the experiment's block with its `caveats`, a lower `order` first, or only in the
    appendix if it `is_detail` and not primary. One with a `question` is also answered on the first screen, followed by
    those that are a `control_of` it. Each answer there starts with its `condition`, and the last ends in `warnings`.
    Before them all stands its `bottom_line`, if the tables give one.
    """

    evidence: Callable[[T], Iterable[Evidence]]
    short: str = ""
    unit: str = ""
    caveats: Sequence[Caveat] = ()
    order: int = 100
    is_detail: bool = False
    question: str = ""
    control_of: str = ""
    condition: str = ""
    warnings: Sequence[Caveat] = ()
    bottom_line: Callable[[Results], str] = lambda _: ""

    def notes(self, results: Results, rows: pd.DataFrame) -> list[str]:
        return [note for caveat in self.caveats for note in caveat(results, rows)]


@dataclass(frozen=True)
class Gathered:
    """`parts` yields each job's rows of a table, and `records` are the `finished` jobs' JSON files by path.

    `looks` is the record of earlier verdicts, and `is_partial` says that the run did not wait for unfinished jobs.
    """

    parts: Callable[[str], Iterable[pa.Table]]
    records: Mapping[str, Any]
    finished: Collection[str]
    looks: Looks = field(default_factory=Looks)
    is_partial: bool = False
    _joined: dict[str, pa.Table] = field(default_factory=dict)

    def table(self, name: str) -> pa.Table:
        """Rows that an earlier release wrote get nulls in the later columns."""
        if name not in self._joined:
            self._joined[name] = pa.concat_tables(self.parts(name), promote_options="default").combine_chunks()
        return self._joined[name]


class Summary(NamedTuple):
    """The `tables` that a kind computes from its jobs', and its rows of the table `claims`."""

    tables: dict[str, pa.Table]
    claims: list[Row]
