"""The settings of a whole run."""

from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from deqlab.config.base import Entries, Folder, Name, Settings, Several, describe_error
from deqlab.config.bounds import Bounds
from deqlab.config.compute import Cluster, Compute
from deqlab.config.experiment import Experiment, Variant

BOUNDS = "bounds"


class Source(Settings):
    source: Folder


class Experiments(Settings):
    """`bounds`, and any number of experiments on distribution shift under names of the user's choice."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Name, Experiment] = Field(init=False)
    bounds: Bounds


class RunConfig(Settings):
    name: Name
    results_dir: Folder
    data_dir: Folder
    run: Several[Name]
    partial: bool = False
    mnist: Source
    lodopab: Source
    compute: Compute = Compute()
    cluster: Cluster = Cluster()
    variants: Entries[Variant]
    experiments: Experiments

    @property
    def folder(self) -> Path:
        return Path(self.results_dir).expanduser() / self.name

    @property
    def shift_experiments(self) -> dict[str, Experiment]:
        """The experiments on distribution shift that are to run."""
        return {name: self.experiments.__pydantic_extra__[name] for name in self.run if name != BOUNDS}

    @property
    def bounds(self) -> Bounds | None:
        return self.experiments.bounds if BOUNDS in self.run else None

    def experiment(self, name: str) -> Experiment | Bounds:
        return self.experiments.bounds if name == BOUNDS else self.experiments.__pydantic_extra__[name]

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        known = [*self.experiments.__pydantic_extra__, BOUNDS]
        for name in self.run:
            if name not in known:
                raise ValueError(f"run: there is no experiment {name!r}. Choose from {', '.join(known)}.")
        for name, policy in (("deq", "equilibrium"), ("fixed", "fixed"), ("stochastic", "stochastic")):
            if name not in self.variants or self.variants[name].policy != policy:
                raise ValueError(f"variants.{name}: must keep the policy `{policy}`, since the claims refer to it")
        for name, experiment in self.shift_experiments.items():
            for variant in experiment.variants:
                if variant not in self.variants:
                    choices = ", ".join(self.variants)
                    raise ValueError(f"experiments.{name}.variants: there is no {variant!r}. Choose from {choices}.")
            for variant in {"deq", *experiment.variants}:
                for key in ("solver", "backward"):
                    try:
                        experiment.solver_for(self.variants[variant], key)
                    except ValidationError as error:
                        raise ValueError(describe_error(error, f"variants.{variant}.{key}")) from None
        return self
