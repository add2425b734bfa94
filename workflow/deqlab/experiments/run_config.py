"""The settings of a whole run: as the config gives them, and completed by the preflight."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from deqlab.config.base import Count, Distinct, Entries, Folder, Name, Settings, Several
from deqlab.config.job import ComponentFacts, Compute, Resources, TaskFacts
from deqlab.core.errors import InputError
from deqlab.experiments.bounds.settings import Bounds
from deqlab.experiments.shift.settings import Experiment
from deqlab.experiments.shift.variants import Variant

BOUNDS = "bounds"


class DatasetSource(Settings):
    source: Folder


class Cluster(Settings):
    account: str | None = None
    cpu_partition: str | None = None
    gpu_partition: str | None = None
    gpu_model: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_.][A-Za-z0-9_.+-]*$")
    max_minutes: Count = 24 * 60
    pack_minutes: Count = 120


class Experiments(Settings):
    """`bounds`, and any number of experiments on distribution shift under names of the user's choice."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Name, Experiment] = Field(init=False)
    bounds: Bounds


class RunLocation(Settings):
    name: Name
    results_dir: Folder

    @property
    def folder(self) -> Path:
        return Path(self.results_dir).expanduser() / self.name


class RunConfig(RunLocation):
    data_dir: Folder
    run: Several[Name]
    partial: bool = False
    reuse: Distinct[Folder] = []
    publish_to: Folder | None = None
    publish_inputs: bool = False
    rules: Distinct[Folder] = []
    figures: Distinct[Folder] = []
    mnist: DatasetSource
    lodopab: DatasetSource
    compute: Compute = Compute()
    cluster: Cluster = Cluster()
    variants: Entries[Variant]
    experiments: Experiments

    @property
    def shift_experiments(self) -> dict[str, Experiment]:
        """The experiments on distribution shift that are to run."""
        return {name: self.experiments.__pydantic_extra__[name] for name in self.run if name != BOUNDS}

    @property
    def bounds(self) -> Bounds | None:
        return self.experiments.bounds if BOUNDS in self.run else None

    def superseding(self, name: str) -> list[str]:
        """Return the experiments of this run that supersede the one of this `name`."""
        return [other for other, settings in self.shift_experiments.items() if name in settings.supersedes]

    def kind(self, name: str) -> str:
        """Return the experiment's folder under `deqlab.experiments`."""
        return "bounds" if name == BOUNDS else "shift"

    def experiment(self, name: str) -> Experiment | Bounds:
        return self.experiments.bounds if name == BOUNDS else self.experiments.__pydantic_extra__[name]

    def resources_for(self, wildcards: Mapping[str, str]) -> Resources:
        """Return what the job with these wildcards asks for."""
        return self.experiment(wildcards.get("experiment", BOUNDS)).resources

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        mistakes = list(self._mistakes())
        if mistakes:
            raise InputError.listing(mistakes)
        return self

    def _mistakes(self) -> Iterator[str]:
        for name, policy in (("deq", "equilibrium"), ("fixed", "fixed"), ("stochastic", "stochastic")):
            if name not in self.variants or self.variants[name].policy != policy:
                yield f"variants.{name}: must keep the policy `{policy}`, since the claims refer to it"
        experiments = self.experiments.__pydantic_extra__
        for name in self.run:
            if name in experiments:
                yield from experiments[name].mistakes(name, self.variants)
                yield from self._superseding_mistakes(name)
            elif name != BOUNDS:
                yield f"run: there is no experiment {name!r}. Choose from {', '.join([*experiments, BOUNDS])}."

    def _superseding_mistakes(self, name: str) -> Iterator[str]:
        experiments = self.experiments.__pydantic_extra__
        here, older = f"experiments.{name}.supersedes", list(experiments[name].supersedes)
        for other in older:
            if other in experiments:
                older += [oldest for oldest in experiments[other].supersedes if oldest not in older]
            elif other in experiments[name].supersedes:
                yield f"{here}: there is no experiment {other!r}. Choose from {', '.join(experiments)}."
        if name in older:
            yield f"{here}: {name} would supersede itself"


class PolicyFacts(BaseModel):
    """A user's policy: the parameters that its constructor `needs`, and whether it is an `Equilibrium`."""

    needs: list[str]
    solves: bool


class Facts(BaseModel):
    """What the preflight found.

    Attributes:
        tasks: by experiment, by `<experiment>/<shift>` or by `bounds/<dataset>`.
        cells: by `cell_key`.
        policies: a user's policies, by class.
        defaults: the default options of each class.
        call_flops: by experiment, for each of its networks the FLOPs of one call of the cell on a training batch.
        gpu_mistakes: by experiment, what would fail on a GPU.
    """

    tasks: dict[str, TaskFacts] = {}
    cells: dict[str, ComponentFacts] = {}
    policies: dict[str, PolicyFacts] = {}
    defaults: dict[str, dict[str, Any]] = {}
    call_flops: dict[str, list[float]] = {}
    gpu_mistakes: dict[str, str] = {}


class PreflightResult(Facts):
    """What the preflight found of one experiment.

    Attributes:
        mistakes: each starts with the key at fault.
        completed: tasks and cells with all their options, each with the keys of its place in the experiment.
        folders: the folders that their options name.
        listing: the digest of the names of the files in those.
        loaded: the digest of each of the user's files that was run or read.
    """

    mistakes: list[str] = []
    completed: list[tuple[list[str], dict[str, Any]]] = []
    folders: list[str] = []
    listing: str = ""
    loaded: dict[str, str] = {}


class Resolved(Facts):
    """A run as its controller saw it at start-up. The fields from `missing` on are set once the rules are known.

    Attributes:
        config: with every option of its tasks and cells written out.
        weights: the checksum of each file of imported weights.
        too_small_for_gpus: the experiments that a local run keeps off the machine's GPUs.
        missing: the unfinished jobs that a partial report leaves out.
        tables: the tables that jobs fill.
        contents: the tables that will not be empty, and the kinds of rows in them.
        contents_of: the same for each experiment.
    """

    config: RunConfig
    weights: dict[str, str] = {}
    too_small_for_gpus: list[str] = []
    missing: list[str] = []
    tables: list[str] = []
    contents: list[str] = []
    contents_of: dict[str, list[str]] = {}

    def uses_gpu(self, experiment: str) -> bool:
        """Say whether the experiment's jobs take a GPU, where there is one."""
        is_allowed = self.config.compute.gpus and self.config.experiment(experiment).resources.gpus
        return bool(is_allowed) and experiment not in self.too_small_for_gpus

    def compute_for(self, wildcards: Mapping[str, str]) -> Compute:
        """Return where and how the job with these wildcards computes."""
        return self.config.compute.model_copy(update={"gpus": self.uses_gpu(wildcards.get("experiment", BOUNDS))})

    def cell(self, experiment: str, component: Mapping[str, Any]) -> dict[str, Any]:
        """Return a job's settings `cell` and `cell_files`."""
        facts = self.cells.get(cell_key(experiment, component)) or ComponentFacts(component=dict(component))
        return {"cell": facts.component, "cell_files": facts.data_digest if facts.files else None}


def cell_key(experiment: str, component: Mapping[str, Any]) -> str:
    return json.dumps([experiment, component], sort_keys=True, default=str)
