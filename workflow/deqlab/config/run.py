"""The settings of a whole run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from deqlab.config.base import Distinct, Entries, Folder, Name, Settings, Several
from deqlab.config.compute import Cluster, Compute, Resources
from deqlab.core.errors import InputError
from deqlab.experiments.bounds.settings import Bounds
from deqlab.experiments.shift.settings import Experiment, Variant

BOUNDS = "bounds"


class Source(Settings):
    source: Folder


class Experiments(Settings):
    """`bounds`, and any number of experiments on distribution shift under names of the user's choice."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Name, Experiment] = Field(init=False)
    bounds: Bounds


class Place(Settings):
    name: Name
    results_dir: Folder

    @property
    def folder(self) -> Path:
        return Path(self.results_dir).expanduser() / self.name


class RunConfig(Place):
    data_dir: Folder
    run: Several[Name]
    partial: bool = False
    reuse: Distinct[Folder] = []
    publish_to: Folder | None = None
    publish_inputs: bool = False
    rules: Distinct[Folder] = []
    figures: Distinct[Folder] = []
    mnist: Source
    lodopab: Source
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

    def kind(self, name: str) -> str:
        """Return the experiment's folder under `deqlab.experiments`."""
        return "bounds" if name == BOUNDS else "shift"

    def experiment(self, name: str) -> Experiment | Bounds:
        return self.experiments.bounds if name == BOUNDS else self.experiments.__pydantic_extra__[name]

    def resources_for(self, wildcards: Mapping[str, str]) -> Resources:
        """Return what the job with these wildcards asks for."""
        return self.experiment(wildcards.get("experiment", BOUNDS)).resources

    def compute_for(self, wildcards: Mapping[str, str]) -> Compute:
        """Return where and how the job with these wildcards computes."""
        return self.compute.model_copy(update={"gpus": self.compute.gpus and self.resources_for(wildcards).gpus})

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        if mistakes := list(self._mistakes()):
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
            elif name != BOUNDS:
                yield f"run: there is no experiment {name!r}. Choose from {', '.join([*experiments, BOUNDS])}."
