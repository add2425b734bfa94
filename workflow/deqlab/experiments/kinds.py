"""The kinds of experiment, and what each gives the pipeline.

A kind's rules are in `workflow/rules/`. Its `section` gives the page its blocks, which its figures' headers name.
"""

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from deqlab.config.resolved import Resolved, TaskFacts
from deqlab.config.run import RunConfig
from deqlab.experiments.bounds import jobs as bounds
from deqlab.experiments.shift import plan as shift
from deqlab.experiments.shift.claim_names import claim_modules
from deqlab.experiments.shift.preflight import request

if TYPE_CHECKING:
    from deqlab.experiments.claims import Gathered, Summary
    from deqlab.experiments.preflight import Inspection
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
    # At start-up: what the preflight is asked, its checks, and the mistakes that its answer reveals.
    to_check: Callable[[RunConfig, str], dict[str, Any]]
    check: "Deferred[Callable[[Inspection], None]]"
    mistakes: Callable[[RunConfig, str, Mapping[str, TaskFacts]], Iterable[str]]
    # Once the jobs are done: the module with their tables' schemas, what the claims must know, and the verdicts.
    tables: Deferred[object]
    plan: Callable[[Resolved], Any]
    summarise: "Deferred[Callable[[Any, Gathered], Summary]]"
    section: "Deferred[type[Section]]"
    # Modules that `summarise` imports by name, which a digest could not find by itself.
    claim_modules: tuple[str, ...] = ()


KINDS = {
    "shift": Kind(
        to_check=request.to_check,
        check=Deferred("deqlab.experiments.shift.preflight.tasks:check"),
        mistakes=request.mistakes,
        tables=Deferred("deqlab.experiments.shift.tables"),
        plan=shift.plan,
        summarise=Deferred("deqlab.experiments.shift.claims:summarise"),
        section=Deferred("deqlab.experiments.shift.section:Section"),
        claim_modules=claim_modules(),
    ),
    "bounds": Kind(
        to_check=bounds.to_check,
        check=Deferred("deqlab.experiments.bounds.preflight:check"),
        mistakes=bounds.mistakes,
        tables=Deferred("deqlab.experiments.bounds.tables"),
        plan=bounds.plan,
        summarise=Deferred("deqlab.experiments.bounds.claims:summarise"),
        section=Deferred("deqlab.experiments.bounds.section:Section"),
    ),
}
