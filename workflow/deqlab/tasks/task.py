"""The interface of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict
from torch import Tensor
from torch.nn import functional

from deqlab.core.plugins import import_class, options_of
from deqlab.core.problem import Problem
from deqlab.tasks.examples import Examples

Split = Literal["train", "validation", "test"]


class Task(BaseModel, ABC):
    """Data at any shift level, a loss and scores. The defaults suit classification.

    A subclass's fields are its options, which the config sets.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    # The top-level config section, such as `mnist`, that supplies this task's `source`.
    dataset: ClassVar[str | None] = None

    @abstractmethod
    def problem(self) -> Problem: ...

    @abstractmethod
    def examples(self, split: Split, level: float) -> Examples:
        """Return a split at one level: the same at every call, and disjoint from the other splits."""

    def mixture(self, split: Split, levels: Sequence[float]) -> Examples:
        """Return a split mixed evenly over `levels`."""
        return Examples.concatenate([self.examples(split, level) for level in levels])

    def probe_batch(self, level: float) -> Examples:
        """Return a few examples of the largest shape at `level`, or raise ValueError if there are none."""
        return self.examples("validation", level)[:2]

    def stand_in(self) -> "Task":
        """Return a task of the same shapes that needs no download. Only the preflight uses it."""
        return self

    def train_count(self) -> int:
        """Return the number of training examples at one level."""
        return len(self.examples("train", 0))

    def level_name(self) -> str:
        return "level"

    def files(self) -> list[Path]:
        """Return the files and folders that the task reads, so that a change to them reruns it."""
        return []

    def input_bound(self) -> float:
        """Return a bound on the norm of every possible input. Only the bounds experiment asks."""
        raise ValueError(f"{type(self).__name__} states no input_bound(), which certified constants need")

    def collate(self, batch: Examples) -> Examples:
        """Turn stored examples into what the model and the loss take."""
        return batch

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return one loss per example."""
        return functional.cross_entropy(outputs, targets, reduction="none")

    def score(self, outputs: Tensor, batch: Examples) -> dict[str, Tensor]:
        """Return per-example metrics, with `accuracy` among them."""
        return {"accuracy": outputs.argmax(-1) == batch.targets}

    def score_with_model(self, predict: Callable[[Tensor], Tensor], examples: Examples) -> dict[str, Tensor]:
        """Return per-example metrics that need their own calls of the model."""
        return {}

    def classify(self, outputs: Tensor, batch: Examples) -> tuple[Tensor, Tensor]:
        """Return each example's predicted class and top softmax probability, for Gram statistics."""
        confidence, predicted = outputs.softmax(-1).max(-1)
        return predicted, confidence

    def picture(self, inputs: Tensor) -> Tensor | None:
        """Return one input as (channels, height, width) in [0, 1], if it is an image."""
        return None

    def describe(self, example: Examples, predict: Callable[[Tensor], Tensor]) -> tuple[str, str, str] | None:
        """Return a one-example batch as text (source, target, model's answer), if it is text."""
        return None


def build_task(component: Mapping[str, Any]) -> Task:
    return import_class(component["class"], Task)(**options_of(component))
