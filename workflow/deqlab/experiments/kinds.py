"""The kinds of experiment, and what each gives the pipeline.

A kind's rules are in `workflow/rules/`. Its `section` gives the page its blocks, which its figures' headers name.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from deqlab.config.resolved import Resolved
from deqlab.experiments.bounds import jobs as bounds
from deqlab.experiments.shift import plan as shift
from deqlab.experiments.shift.claim_names import claim_modules

if TYPE_CHECKING:
    from deqlab.experiments.claims import Gathered, Summary
    from deqlab.reporting.section import Section

T = TypeVar("T")


@dataclass(frozen=True)
class Deferred(Generic[T]):
    """Something that is imported only when needed: the Snakefile must import neither torch nor pandas."""

    path: str

    def load(self) -> T:
        return pkgutil.resolve_name(self.path)


@dataclass(frozen=True)
class Kind:
    # Once the jobs are done: the module with their tables' schemas, what the claims must know, and the verdicts.
    tables: Deferred[object]
    plan: Callable[[Resolved], Any]
    summarise: "Deferred[Callable[[Any, Gathered], Summary]]"
    section: "Deferred[type[Section]]"
    # Modules that `summarise` imports by name, which a digest could not find by itself.
    claim_modules: tuple[str, ...] = ()


KINDS = {
    "shift": Kind(
        tables=Deferred("deqlab.experiments.shift.tables"),
        plan=shift.plan,
        summarise=Deferred("deqlab.experiments.shift.claims:summarise"),
        section=Deferred("deqlab.experiments.shift.section:Section"),
        claim_modules=claim_modules(),
    ),
    "bounds": Kind(
        tables=Deferred("deqlab.experiments.bounds.tables"),
        plan=bounds.plan,
        summarise=Deferred("deqlab.experiments.bounds.claims:summarise"),
        section=Deferred("deqlab.experiments.bounds.section:Section"),
    ),
}
