"""Settings of the `bounds` experiment."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from deqlab.config.base import (
    Component,
    Count,
    Distinct,
    Entries,
    Natural,
    Positive,
    Probability,
    Settings,
    Several,
    errors_under,
)
from deqlab.config.certificate import Certificate
from deqlab.config.job import Resources
from deqlab.config.solver import SolverSettings
from deqlab.config.training import UnvalidatedTraining


class Estimation(Settings):
    """The `estimated` constants are maxima over `draws` weights and `examples` (null: all) inputs.

    With `draws_per_job`, the draws are shared out among jobs of their own.
    """

    draws: Count = 100
    examples: Count | None = None
    draws_per_job: Count | None = None

    def n_parts(self) -> int:
        return math.ceil(self.draws / self.draws_per_job) if self.draws_per_job else 0

    def draws_of(self, part: int) -> list[int]:
        size = self.draws_per_job or self.draws
        return list(range(self.draws)[part * size : (part + 1) * size])


class Curves(Settings):
    """The grid on which the bound is evaluated, beside the measured sizes and the true p."""

    n_samples: Several[Count] = [10**power for power in range(2, 8)]
    n_params: Several[Count] = [10**2, 10**4, 10**6]


class Reconstruction(Settings):
    """CT networks trained on the whole training set, once for each of an architecture's radii."""

    radii: Entries[Several[Positive]] = {}
    train: UnvalidatedTraining


class FurtherPairs(Settings):
    """Further data sets, with their own architectures. A null `solver` or `backward` is the experiment's."""

    datasets: Entries[Component] = {}
    architectures: Entries[Component] = {}
    estimation: Estimation = Estimation()
    solver: SolverSettings | None = None
    backward: dict[str, Any] | None = None


class Group(FurtherPairs):
    """Further pairs, whose gaps are measured if there are `n_samples`. Only the first `seeds_so_far` seeds run."""

    n_samples: Distinct[Count] = []
    seeds: Distinct[Natural] = []
    seeds_so_far: Count | None = None
    train: UnvalidatedTraining | None = None

    def running_seeds(self) -> list[int]:
        return self.seeds[: self.seeds_so_far]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({bool(self.n_samples), bool(self.seeds), bool(self.train)}) > 1:
            raise ValueError(
                "measuring gaps takes all of `n_samples`, `seeds` and `train`. For the bound alone, give none."
            )
        if self.seeds_so_far and self.seeds_so_far > len(self.seeds):
            raise ValueError(f"seeds_so_far is {self.seeds_so_far}, but `seeds` lists only {len(self.seeds)}")
        return self


class Streamed(FurtherPairs):
    """Samples that are drawn as they are scored, so that their size costs time and no memory.

    Each seed trains on the first `train_size` examples of its own. With `admm_steps`, ADMM finds the fixed points in
    place of the `solver`. Without `datasets` and `architectures`, the experiment's are streamed. Null `seeds` are the
    experiment's.
    """

    n_samples: Several[Annotated[Count, Field(le=10**12)]]
    seeds: Several[Natural] | None = None
    train_size: Annotated[Count, Field(le=10**6)] = 1_000
    train: UnvalidatedTraining
    admm_steps: Annotated[Count, Field(le=10_000)] | None = None

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        if self.admm_steps and self.train.segments > 1:
            raise ValueError("ADMM starts afresh in each pass, so `admm_steps` cannot go with train.segments")
        if not self.datasets and (self.seeds or self.solver or self.backward or self.estimation != Estimation()):
            raise ValueError(
                "`seeds`, `solver`, `backward` and `estimation` are for `datasets` of its own, and it has none"
            )
        return self


class Bounds(Settings):
    """Without `n_samples` or `streamed`, no gap is measured, and the bound is only evaluated."""

    datasets: Entries[Component]
    architectures: Entries[Component]
    seeds: Several[Natural] = [0, 1, 2]
    n_samples: Distinct[Count]
    subsamples: Count = 200
    delta: Probability = 0.01
    solver: SolverSettings = SolverSettings()
    backward: dict[str, Any] = {}
    train: UnvalidatedTraining
    eval_batch_size: Count = 250
    estimation: Estimation = Estimation()
    curves: Curves = Curves()
    reconstruction: Reconstruction | None = None
    ct_controls: bool = True
    streamed: Streamed | None = None
    untrained: FurtherPairs = FurtherPairs()
    groups: Entries[Group] = {}
    certificates: Entries[Certificate] = {}
    resources: Resources = Resources()

    def further_pairs(self) -> dict[tuple[str, ...], FurtherPairs]:
        """Return them by the keys under which they stand."""
        pairs: dict[tuple[str, ...], FurtherPairs] = {("untrained",): self.untrained}
        pairs |= {("streamed",): self.streamed} if self.streamed else {}
        return pairs | {("groups", name): self.groups[name] for name in sorted(self.groups)}

    def all_groups(self) -> "list[Bounds | FurtherPairs]":
        return [self, *self.further_pairs().values()]

    def solvers_of(self, group: "Bounds | FurtherPairs") -> tuple[SolverSettings, SolverSettings]:
        """Return the forward and the backward solver."""
        solver = group.solver or self.solver
        return solver.resolved(), solver.backward(self.backward if group.backward is None else group.backward)

    def running_seeds(self) -> list[int]:
        return self.seeds

    def groups_with_gaps(self) -> "list[Bounds | Group]":
        groups: list[Bounds | Group] = [self, *self.groups.values()]
        return [group for group in groups if group.n_samples]

    def gap_sizes(self, dataset: str) -> list[int]:
        return sorted(
            size for group in self.groups_with_gaps() if dataset in group.datasets for size in group.n_samples
        )

    def trains_on(self, dataset: str) -> bool:
        reconstructs = self.reconstruction and dataset in self.datasets
        return bool(self.gap_sizes(dataset) or dataset in self.streamed_datasets() or reconstructs)

    def group_of(self, dataset: str) -> "Bounds | FurtherPairs":
        """Return the settings that hold a data set, its architectures and its estimation."""
        return next((group for group in self.further_pairs().values() if dataset in group.datasets), self)

    def streamed_datasets(self) -> list[str]:
        return list(self.streamed.datasets or self.datasets) if self.streamed else []

    def streamed_seeds(self) -> list[int]:
        return (self.streamed.seeds or self.seeds) if self.streamed else []

    @model_validator(mode="after")
    def _backward_is_a_solver(self) -> Self:
        for place, group in ({(): self} | self.further_pairs()).items():
            with errors_under(".".join([*place, "backward"] if group.backward else ["backward"])):
                self.solvers_of(group)
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.datasets or not self.architectures:
            raise ValueError("needs at least one data set and one architecture")
        taken = set(self.datasets)
        for place, group in self.further_pairs().items():
            key = ".".join(place)
            if bool(group.datasets) != bool(group.architectures):
                raise ValueError(f"`{key}` needs both data sets and architectures")
            for name in group.datasets.keys() & taken:
                raise ValueError(f"{key}.datasets.{name} has the name of another data set. Choose a new one.")
            taken.update(group.datasets)
        for name, certificate in self.certificates.items():
            if certificate.dataset not in self.datasets:
                raise ValueError(
                    f"certificates.{name}.dataset is {certificate.dataset!r}, which is not among `datasets`. "
                    f"Name another, or set certificates.{name} to null."
                )
            for settings in filter(None, [certificate, certificate.tuned_control()]):
                if settings.train.code() or (settings.prior_train and settings.prior_train.code()):
                    raise ValueError(f"certificates.{name}: its loss takes no further term")
        for name in self.reconstruction.radii.keys() - self.architectures.keys() if self.reconstruction else ():
            raise ValueError(f"reconstruction.radii.{name} names no architecture. Correct it, or set it to null.")
        return self
