"""The settings of the jobs that sum up a run: the tables, the figures and the report.

The Snakefile imports this module, so it must import neither torch nor pandas.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from deqlab.config.job import JobSettings
from deqlab.core.errors import InputError
from deqlab.core.project import NOTEBOOKS, REPORT_FILES
from deqlab.experiments.bounds import plan as bounds
from deqlab.experiments.departures import departures
from deqlab.experiments.run_config import Resolved
from deqlab.experiments.shift import plan as shift
from deqlab.experiments.shift.claim_names import claim_modules
from deqlab.reporting.notebooks import PAPER_ARCHITECTURES, Header, notebooks

_ALWAYS_WRITTEN = ("claims", "contrasts", "experiments", "hypotheses", "replication", "runs", "sources")
_KINDS_OF_ROWS = ("conditions", "equilibria", "own_metrics", "own_task", "probes", "superseded_equilibria", "sweeps")


class Tables(JobSettings):
    """`shift_plans` and `bounds_plans` hold what the claims need, and `names` the tables that jobs fill.

    `sources` are the folders under `reuse`, whose primary tests of the run's experiments count as its own.
    """

    product = "summary"
    shift_plans: list[shift.ShiftPlan]
    bounds_plans: list[bounds.BoundsPlan]
    names: list[str]
    missing: list[str]
    is_partial: bool
    sources: list[str]

    @classmethod
    def of(cls, run: Resolved) -> Self:
        # Without a primary claim the sources change nothing here, and naming one should not redraw the report.
        has_primary = any(experiment.has_primary_claims() for experiment in run.config.shift_experiments.values())
        return cls(
            shift_plans=shift.plan(run),
            bounds_plans=bounds.plan(run),
            names=run.tables,
            missing=run.missing,
            is_partial=run.config.partial,
            sources=run.config.reuse if has_primary else [],
        )

    def code(self) -> list[str]:
        return claim_modules()


class Figure(JobSettings):
    """`user_notebooks` has the user's notebook of this name, if there is one."""

    product = "summary"
    name: str
    experiment: str = ""
    description: str
    user_notebooks: list[str]

    @classmethod
    def of(cls, run: Resolved, figure: str) -> Self:
        name, _, experiment = figure.partition("/")
        header = notebooks(tuple(run.config.figures))[name].header
        paths = [path for path in run.config.figures if Path(path).stem == name]
        return cls(
            name=name, experiment=experiment, description=header.description or header.title, user_notebooks=paths
        )

    def source(self) -> Path:
        if self.user_notebooks:
            return Path(self.user_notebooks[0]).expanduser().absolute()
        return NOTEBOOKS / f"{self.name}.py"

    def code(self) -> list[str]:
        return [str(self.source())]


class Report(JobSettings):
    product = "summary"
    name: str
    missing: list[str]
    departures: list[tuple[str, str, str]]
    figures: dict[str, Header]

    @classmethod
    def of(cls, run: Resolved) -> Self:
        return cls(name=run.config.name, missing=run.missing, departures=departures(run.config), figures=drawable(run))

    def code(self) -> list[str]:
        templates = sorted(str(path) for path in REPORT_FILES.iterdir() if path.suffix in (".html", ".css", ".js"))
        return [*templates, *claim_modules()]


def drawable(run: Resolved) -> dict[str, Header]:
    """Return the figures whose tables will have rows."""
    every, known = notebooks(tuple(run.config.figures)), sorted({*run.tables, *_KINDS_OF_ROWS, *_ALWAYS_WRITTEN})
    for notebook in every.values():
        for name in sorted({*notebook.header.needs} - {*known}):
            raise InputError(
                f"{notebook.path}: deqlab.needs: there is no table {name!r}. Choose from {', '.join(known)}."
            )
    parts = [*_experiments(run), *_networks(run)]
    figures: dict[str, Header] = {}
    for name, notebook in every.items():
        header = notebook.header
        chosen = [part for part in parts if part.subject not in header.without]
        chosen = [part for part in chosen if part.subject in header.only or not header.only]
        if header.per_experiment:
            filled = {f"{name}/{part.experiment}": part.contents for part in chosen if part.experiment}
        else:
            # A user's own rule may fill a table that belongs to no experiment.
            rest = () if header.only or header.without else run.contents
            filled = {name: set(rest).union(*(part.contents for part in chosen))} if chosen else {}
        figures |= {key: header for key, rows in filled.items() if {*header.needs} <= {*rows, *_ALWAYS_WRITTEN}}
    return figures


class _Part(NamedTuple):
    """An experiment, or a network of the bound. `subject` is empty unless it repeats a paper."""

    experiment: str
    subject: str
    contents: set[str]


def _experiments(run: Resolved) -> Iterator[_Part]:
    for name, settings in run.config.shift_experiments.items():
        contents = set(run.contents_of.get(name, []))
        plain = {None, "native", run.tasks[name].headline}
        asked = {
            condition
            for each in settings.hypotheses.values()
            for condition in (each.metric, each.budget, each.probe, each.minus.probe if each.minus else None)
        }
        if "metrics" in contents and (asked - plain or contents & {"shifts", "own_metrics"}):
            contents.add("conditions")
        successors = [run.config.shift_experiments[each] for each in run.config.superseding(name)]
        is_replaced = successors and all(len(each.running_seeds()) == len(each.seeds) for each in successors)
        if is_replaced and "equilibria" in contents:
            contents.add("superseded_equilibria")
        if settings.running_seeds():
            yield _Part(name, settings.repeats(name) if settings.paper_claims else "", contents)


def _networks(run: Resolved) -> Iterator[_Part]:
    """The networks that `streamed` adds have a figure of their own, and count as neither the paper's nor others."""
    settings, contents = run.config.bounds, set(run.contents_of.get("bounds", []))
    if not settings:
        return
    for name, dataset in bounds.datasets_of(settings).items():
        group = settings.group_of(name)
        # MNIST that another group replaces in the paper's figure gets the general figures.
        subjects = {"mnist": "mnist" if dataset.in_paper else "", "ellipses": "ct", "lodopab": "ct"}
        subject = subjects.get(dataset.paper_data or "", "")
        filled = contents if settings.gap_sizes(name) else contents - {"gaps"}
        for architecture in () if group is settings.streamed else group.architectures:
            yield _Part("", subject if architecture in PAPER_ARCHITECTURES else "", filled)
