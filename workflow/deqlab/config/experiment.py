"""Settings of an experiment on distribution shift: task × cell × variants × seeds."""

from typing import Annotated, Any, Literal, Self

from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from deqlab.config.base import (
    Component,
    Count,
    Distinct,
    Name,
    Natural,
    NonNegative,
    Number,
    Positive,
    Settings,
    Several,
    Share,
)
from deqlab.config.compute import Resources
from deqlab.config.solver import DEFAULT_BACKWARD, SolverSettings
from deqlab.config.training import Training


def _one_depth_error(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(f"must be `auto` or a whole number from 1, not {value!r}") from None


Depth = Annotated[Count | Literal["auto"], WrapValidator(_one_depth_error)]


class Variant(Settings):
    """A depth policy. `solver`, `backward` and `depth` override the experiment's."""

    policy: Literal["equilibrium", "fixed", "stochastic"]
    solver: dict[str, Any] = {}
    backward: dict[str, Any] = {}
    depth: Depth | None = None

    @model_validator(mode="after")
    def _ignores_nothing(self) -> Self:
        if self.depth if self.policy == "equilibrium" else self.solver or self.backward:
            raise ValueError("`solver` and `backward` belong to the equilibrium policy, and `depth` to the others")
        return self


class Pretraining(Settings):
    depth: Count
    train: Training


class Grid(Settings):
    lr: Several[Positive] | None = None
    weight_decay: Several[NonNegative] | None = None
    penalty: Several[NonNegative] | None = None


class Search(Settings):
    """Each variant tries the grid on one seed, and keeps the best point on validation data."""

    enabled: bool = False
    seed: Natural = 0
    grid: Grid = Grid()

    @model_validator(mode="after")
    def _has_a_grid(self) -> Self:
        if self.enabled and not self.grid.model_dump(exclude_none=True):
            raise ValueError("is enabled, but its grid is empty")
        return self


class Gram(Settings):
    """`levels` are measured beside the training and test levels. A null count means all examples."""

    definition: Literal["row_sums", "triangle"] = "row_sums"
    orders: Count = 10
    levels: Distinct[Number] = []
    claim_level: Number | None = None
    spurious_level: Number | None = None
    train_examples: Count | None = None
    test_examples: Count | None = None


class Experiment(Settings):
    title: str | None = None
    task: Component
    cell: Component
    variants: Several[Name] = ["deq", "fixed", "stochastic"]
    seeds: Several[Natural] = [0, 1, 2]
    train_levels: Several[Number]
    test_levels: Several[Number]
    depth: Depth = "auto"
    solver: SolverSettings = SolverSettings()
    backward: SolverSettings = DEFAULT_BACKWARD
    pretrain: Pretraining | None = None
    train: Training
    search: Search = Search()
    eval_batch_size: Count = 250
    probes: Distinct[Literal["long", "relative_stop", "swapped"]] = ["long", "relative_stop", "swapped"]
    gram: Gram = Gram()
    min_accuracy: Share = 0.5
    resources: Resources = Resources()

    def shifted_levels(self) -> list[float]:
        return sorted(set(self.test_levels) - set(self.train_levels))

    def claim_levels(self) -> tuple[float | None, float | None]:
        """Return the levels of the deviation claims and of the claim on spurious equilibria."""
        shifted = self.shifted_levels()
        claim, spurious = self.gram.claim_level, self.gram.spurious_level
        return (
            max(shifted, default=None) if claim is None else claim,
            min(shifted, default=None) if spurious is None else spurious,
        )

    def all_levels(self) -> list[float]:
        named = [level for level in self.claim_levels() if level is not None]
        return sorted({*self.train_levels, *self.test_levels, *self.gram.levels, *named})

    def solver_for(self, variant: Variant, key: Literal["solver", "backward"]) -> SolverSettings:
        return SolverSettings(**getattr(self, key).model_dump() | getattr(variant, key))
