"""A config, completed with what only its tasks and cells know."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from deqlab.config.run import RunConfig


class FileFacts(BaseModel):
    """The `files` that a task or cell reads, their digest, and the options that only say where they are."""

    files: list[str] = []
    data_digest: str = ""
    path_options: list[str] = []


class TaskFacts(FileFacts):
    """`component` has every option, typed. `public` names a data set that is known to be whole.

    `samples` has a few numbers computed from each level, and `metrics` the names of the task's own.
    `overlap` counts the test examples that were in effect trained on, at each `str(level)` that has any.
    In `bounds`, `uncertified` names the architectures that can have no certified bound on it.
    """

    component: dict[str, Any]
    kind: str
    level_name: str
    has_pictures: bool
    download: str | None
    public: str | None = None
    samples: dict[str, list[float]] = {}
    domains: list[str] | None = None
    headline: str = "accuracy"
    metrics: list[str] = []
    gram_obstacle: str | None = None
    summary: str | None = None
    overlap: dict[str, int] = {}
    uncertified: list[str] = []


class CellFacts(FileFacts):
    """`component` has every option, typed."""

    component: dict[str, Any]


class PolicyFacts(BaseModel):
    """A user's policy: the parameters that its constructor `needs`, and whether it is an `Equilibrium`."""

    needs: list[str]
    solves: bool


class Resolved(BaseModel):
    """A run as its controller saw it at start-up.

    `tasks` is keyed by experiment, by `<experiment>/<shift>` or by `bounds/<dataset>`, and `cells`
    by `cell_key`. `weights` holds the checksum of each file of weights, and `defaults` the default options of
    each class. Once the rules are known, `missing` lists the unfinished
    jobs that a partial report leaves out, `tables` those that jobs fill, and `contents` what
    figures can count on. `contents_of` has that for each experiment.
    """

    config: RunConfig
    tasks: dict[str, TaskFacts]
    cells: dict[str, CellFacts]
    defaults: dict[str, dict[str, Any]]
    policies: dict[str, PolicyFacts] = {}
    weights: dict[str, str] = {}
    missing: list[str] = []
    tables: list[str] = []
    contents: list[str] = []
    contents_of: dict[str, list[str]] = {}

    def cell(self, experiment: str, component: Mapping[str, Any]) -> dict[str, Any]:
        """Return a job's settings `cell` and `cell_files`."""
        facts = self.cells.get(cell_key(experiment, component)) or CellFacts(component=dict(component))
        return {"cell": facts.component, "cell_files": facts.data_digest if facts.files else None}


def cell_key(experiment: str, component: Mapping[str, Any]) -> str:
    return json.dumps([experiment, component], sort_keys=True, default=str)
