"""What a kind of experiment gives the page."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd

from deqlab.config.resolved import Resolved
from deqlab.reporting.answers import Question
from deqlab.reporting.results import Results
from deqlab.reporting.sheets import Sheet
from deqlab.reporting.verdicts import Verdicts


@dataclass(frozen=True, kw_only=True, eq=False)
class Block:
    """A titled part of the page or of its appendix, whose id is its `name`.

    It shows the figures whose header names one of its `places`, and that were drawn for its `experiment` or, if it has
    none, for the whole run. `files` are offered as CSV, by name. `more` names the block of the appendix that goes on.
    """

    name: str
    title: str
    about: str = ""
    verdicts: Verdicts | None = None
    sheets: Sequence[Sheet] = ()
    notes: Sequence[str] = ()
    limits: Sequence[str] = ()
    places: Sequence[str] = ()
    experiment: str = ""
    files: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    more: str = ""


class Section(ABC):
    """`paper` says in a sentence what its paper claims, and `departures` where every run departs from it."""

    paper: ClassVar[str]
    departures: ClassVar[str]

    def __init__(self, results: Results) -> None:
        self.results = results

    @abstractmethod
    def is_present(self) -> bool: ...

    @abstractmethod
    def titles(self) -> dict[str, str]:
        """Return the title of each experiment that tests its paper's claims."""

    @abstractmethod
    def questions(self) -> Iterable[Question]:
        """Yield what the first screen answers."""

    @abstractmethod
    def blocks(self) -> Iterable[Block]:
        """Yield a block for each experiment."""

    @abstractmethod
    def appendix(self) -> Iterable[Block]:
        """Yield the blocks that open on request. Those with nothing to show are left out."""

    @abstractmethod
    def methods(self, run: Resolved) -> Iterable[tuple[str, str]]:
        """Yield a title and a paragraph for each experiment, written from the config."""

    @abstractmethod
    def references(self) -> list[str]: ...
