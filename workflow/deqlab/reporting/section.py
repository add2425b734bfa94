"""What a kind of experiment gives the page."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from deqlab.analysis.claims import Claim
from deqlab.reporting.answers import Question
from deqlab.reporting.results import Results
from deqlab.reporting.verdicts import ClaimSummary, Context, Finding


class Section(ABC):
    """Its templates, `<kind>.html` and `<kind>_details.html`, can call its other methods.

    `paper` says in a sentence what its paper claims, and `places` are the `section`s of the figures that it shows.
    """

    paper: ClassVar[str]
    places: ClassVar[tuple[str, ...]]

    def __init__(self, results: Results) -> None:
        self.results = results

    @abstractmethod
    def is_present(self) -> bool: ...

    @abstractmethod
    def titles(self) -> dict[str, str]:
        """Return the title of each experiment that tests its paper's claims."""

    @abstractmethod
    def questions(self) -> dict[str, Question]:
        """Return the questions that the page answers first."""

    @abstractmethod
    def summaries(self) -> dict[str, ClaimSummary]:
        """Return every claim that was tested."""

    @abstractmethod
    def scale(self) -> str:
        """Say in a sentence how large its experiments are."""

    @abstractmethod
    def references(self) -> list[str]: ...

    @abstractmethod
    def context(self, claim: Claim, row: Any) -> Context: ...

    def summary(self, claim: Claim, notes: list[str], **equal: str) -> ClaimSummary:
        rows = self.results.table("claims", claim=claim.name, **equal)
        findings = [Finding(claim, row, self.context(claim, row)) for row in rows.itertuples()]
        return ClaimSummary(claim, "-".join(["claim", *equal.values(), claim.name]), findings, notes, rows)
