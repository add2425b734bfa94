"""The typed settings of one job: its slice of the config."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from deqlab.config.base import Settings
from deqlab.config.resolved import Resolved, TaskFacts
from deqlab.config.training import Training

Product = Literal["data", "model", "choice", "rows", "summary"]


class JobSettings(Settings):
    """All that a stage may know, beside its files. A subclass's `of` takes the rule's wildcards by name.

    `product` says how the job's outputs last:

    - `data` can always be made again, and that outdates nothing made from it.
    - A `model` is costly, so the run warns before it replaces one.
    - A `choice` outdates what was made from it only if it comes out differently.
    - `rows` go into the tables.
    - A `summary` is never taken from another run.
    """

    product: ClassVar[Product] = "rows"
    # Modules that the stage imports, and that cannot change what later jobs read from it.
    uncovered: ClassVar[tuple[str, ...]] = ()
    # Whether a task's `score` can change that.
    uses_scores: ClassVar[bool] = True

    @classmethod
    def of(cls, run: Resolved, /, *_: Any, **wildcards: Any) -> Self:
        return cls()

    def code(self) -> list[str]:
        """Return the code that is loaded by name: modules, `module:name` or absolute paths."""
        return [value["class"] for _, value in self if isinstance(value, dict) and "class" in value]

    def labels(self, wildcards: Mapping[str, str]) -> dict[str, Any] | None:
        """Return the columns that tell this job's rows from all others, or None if no table holds them."""
        return {key: int(value) if key == "seed" else value for key, value in wildcards.items()}

    def contents(self, tables: set[str]) -> set[str]:
        """Return what figures can count on: those of the job's `tables` that will have rows, and kinds of rows."""
        return tables


def code_of_loss(training: Training) -> list[str]:
    """Return the code that training loads by name."""
    code = []
    if training.optimizer_class() and not training.optimizer.startswith("torch."):
        code.append(training.optimizer)
    if training.recipe:
        code.append(training.recipe["class"])
    if training.extra_loss:
        code.append(training.extra_loss)
    if training.jacobian_penalty:
        code.append("deqlab.solvers.penalty")
    return code


class DataSettings(JobSettings):
    """`data_digest` stands for the files that the task reads, and `download` names a data set to fetch first.

    `examples` is a fingerprint of what a user's own task makes, whichever files or libraries that comes from.
    """

    product = "data"
    uses_scores = False
    task: dict[str, Any]
    data_digest: str
    download: str | None
    examples: list[float] = []
    facts: TaskFacts | None = Field(None, exclude=True)

    @classmethod
    def from_task(cls, task: Mapping[str, Any], facts: TaskFacts, **more: Any) -> Self:
        return cls(
            task=dict(task), data_digest=facts.public or facts.data_digest, download=facts.download, facts=facts, **more
        )

    def sample(self) -> list[float]:
        """Return a few numbers computed from the data, by which another run's data is told from this."""
        levels = getattr(self, "levels", [0.0])
        return [value for level in levels for value in self.facts.samples.get(str(level), [])] if self.facts else []
