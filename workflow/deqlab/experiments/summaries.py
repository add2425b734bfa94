"""The settings of the jobs that sum up every kind of experiment: the tables, the figures and the report."""

from pathlib import Path
from typing import Any, Self

from deqlab.config.job import JobSettings
from deqlab.config.resolved import Resolved
from deqlab.core.errors import InputError
from deqlab.core.project import REPORT_FILES
from deqlab.experiments.departures import departures
from deqlab.experiments.kinds import KINDS
from deqlab.reporting.notebooks import Header, notebooks

_ALWAYS_WRITTEN = ("claims", "contrasts", "experiments", "hypotheses", "runs", "sources")
_KINDS_OF_ROWS = ("equilibria", "own_metrics", "probes")


class _Summary(JobSettings):
    product = "summary"
    # It names the code of every stage. Each job's `code` lists the part that it uses.
    uncovered = ("deqlab.experiments.kinds",)


class Tables(_Summary):
    """`plans` holds what each kind's claims need, and `names` the tables that jobs fill.

    `sources` are the folders under `reuse`, whose earlier verdicts on the run's experiments count as looks.
    """

    plans: dict[str, Any]
    names: list[str]
    missing: list[str]
    is_partial: bool = False
    sources: list[str] = []

    @classmethod
    def of(cls, run: Resolved) -> Self:
        plans = {name: kind.plan(run) for name, kind in KINDS.items()}
        experiments = run.config.shift_experiments
        # Without a primary claim the sources change nothing here, and naming one should not redraw the report.
        has_primary = any(experiment.has_primary_claims() for experiment in experiments.values())
        return cls(
            plans=plans,
            names=run.tables,
            missing=run.missing,
            is_partial=run.config.partial,
            sources=run.config.reuse if has_primary else [],
        )

    def code(self) -> list[str]:
        return [
            path for kind in KINDS.values() for path in (kind.tables.path, kind.summarise.path, *kind.claim_modules)
        ]


class Figure(_Summary):
    """`own` is the user's notebook of this name, if there is one."""

    name: str
    experiment: str = ""
    description: str
    own: list[str]

    @classmethod
    def of(cls, run: Resolved, figure: str) -> Self:
        name, _, experiment = figure.partition("/")
        header = notebooks(tuple(run.config.figures))[name].header
        own = [path for path in run.config.figures if Path(path).stem == name]
        return cls(name=name, experiment=experiment, description=header.description or header.title, own=own)

    def code(self) -> list[str]:
        return [str(notebooks(tuple(self.own))[self.name].path)]


class Report(_Summary):
    name: str
    missing: list[str]
    departures: list[tuple[str, str, str]]
    figures: dict[str, Header]

    @classmethod
    def of(cls, run: Resolved) -> Self:
        return cls(name=run.config.name, missing=run.missing, departures=departures(run.config), figures=drawable(run))

    def code(self) -> list[str]:
        templates = sorted(str(path) for path in REPORT_FILES.iterdir() if path.suffix in (".html", ".css", ".js"))
        return [*templates, *(kind.section.path for kind in KINDS.values())]


def drawable(run: Resolved) -> dict[str, Header]:
    """Return the figures whose tables will have rows."""
    found, known = notebooks(tuple(run.config.figures)), sorted({*run.tables, *_KINDS_OF_ROWS, *_ALWAYS_WRITTEN})
    for notebook in found.values():
        for name in sorted({*notebook.header.needs} - {*known}):
            raise InputError(
                f"{notebook.path}: deqlab.needs: there is no table {name!r}. Choose from {', '.join(known)}."
            )
    of_experiments = {f"/{name}": run.contents_of.get(name, []) for name in run.config.shift_experiments}
    return {
        name + suffix: notebook.header
        for name, notebook in found.items()
        for suffix, contents in (of_experiments if notebook.header.per_experiment else {"": run.contents}).items()
        if {*notebook.header.needs} <= {*contents, *_ALWAYS_WRITTEN}
    }
