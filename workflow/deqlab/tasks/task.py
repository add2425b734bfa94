"""The interface of a task, the limits on its sizes, and building and calling one with fixed seeds."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor
from torch.nn import functional

from deqlab.core.plugins import import_class, options_of
from deqlab.problem import Problem
from deqlab.seeding import seeded
from deqlab.tasks.examples import Examples
from deqlab.tasks.loss_constants import LossConstants, of_cross_entropy
from deqlab.tasks.targets import (
    are_distributions,
    position_confidence,
    position_loss,
    position_scores,
    regression_loss,
    regression_scores,
)

Split = Literal["train", "validation", "test"]
# A number that grades a shift, or the name of a domain.
Level = float | str

# Limits on the tasks' sizes, so that a typing error is refused before it fills the memory.
MAX_EXAMPLES = 10_000_000
MAX_SIDE = 2_048
# The numbers in one set of examples: 40 GB as float32.
MAX_VALUES = 10**10

ExampleCount = Annotated[int, Field(gt=0, le=MAX_EXAMPLES)]


def check_volume(keys: str, examples: int, values_each: int) -> None:
    """Refuse sizes that are each allowed, but too large together. `keys` names the options that set them."""
    if examples * values_each > MAX_VALUES:
        raise ValueError(
            f"{examples:,} examples of {values_each:,} values each exceed the limit of {MAX_VALUES:,} values. "
            f"Lower {keys}."
        )


class Task(BaseModel, ABC):
    """Data at any level of a shift, with its loss and scores.

    A subclass defines `problem` and `examples`. The other methods have defaults that follow the problem's kind. Its
    pydantic fields are its options, which the config sets. If it has `domains`, a field `train_levels` is filled in
    with the experiment's training levels.

    A `level` is a `str` if the task has `domains`, and a `float` otherwise. It is typed `Any` so that a subclass can
    narrow it. A `split` is "train", "validation" or "test".

    Examples take this path: `examples` makes one level's, `mixture` joins the training levels, the result is stored in
    a file, and `collate` turns each batch from that file into what the model, `loss` and `score` get.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    # The top-level config section, such as `mnist`, that supplies this task's `source`.
    dataset: ClassVar[str | None] = None
    # Whether a built-in generator's splits can share examples, so that start-up must count them.
    splits_can_overlap: ClassVar[bool] = False

    @abstractmethod
    def problem(self) -> Problem:
        """Return the kind of the problem, and the shapes of one input and one output."""

    @abstractmethod
    def examples(self, split: Split, level: Any) -> Examples:
        """Return a split at one level: the same at every call, and disjoint from the other splits."""

    def mixture(self, split: Split, levels: Sequence[Any]) -> Examples:
        """Return the one set of examples that stands for several levels, as a model is trained and validated on.

        By default it is each level's `examples`, one level after another. Rows of tokens are padded to the longest, and
        all other examples must agree in shape. Override it to weight the levels, or to bring their shapes into line.
        Then nothing shows which level an example has, which a curriculum needs: overriding `mixture_parts` keeps that.

        Args:
            split: "train" or "validation". Each test level is measured by itself.
            levels: The experiment's training levels.
        """
        return Examples.concatenate(self.mixture_parts(split, levels))

    def mixture_parts(self, split: Split, levels: Sequence[Any]) -> list[Examples]:
        """Return the examples that each level adds to the `mixture`."""
        return [self.examples(split, level) for level in levels]

    def probe_batch(self, level: Any) -> Examples:
        """Return a few examples of the largest shape at `level`, or raise ValueError if there are none."""
        return self.examples("validation", level)[:2]

    def stand_in(self) -> "Task":
        """Return a task of the same shapes that needs no download. Only the preflight uses it."""
        return self

    def train_count(self) -> int:
        """Return the number of training examples at one level."""
        return len(self.examples("train", 0))

    def level_name(self) -> str:
        """Return the label of an axis of levels, such as "length"."""
        return "level"

    def domains(self) -> list[str] | None:
        """Return the names that serve as levels, or None if levels are numbers."""
        return None

    def headline(self) -> str:
        """Return the metric of `score` that the report shows first. Unless it is `accuracy`, lower is better."""
        return "squared_error" if self._is_regression else "accuracy"

    def summary(self) -> str | None:
        """Return a line or two on the data that was found, to print at start-up."""
        return None

    def files(self) -> list[Path]:
        """Return the files and folders that the task reads, so that a change to them reruns it."""
        return []

    def settled_options(self) -> dict[str, Any]:
        """Return the options whose values follow from the data. The preflight writes them into the config."""
        return {}

    def public_name(self) -> str | None:
        """Return the `dataset` if the source is known to hold all of it, as a download would."""
        return None

    def unshifted_level(self) -> Level:
        """Return the one level whose examples the bounds experiment uses."""
        return 0.0

    def input_bound(self) -> float:
        """Return a bound on the Euclidean norm of every possible input. Only the bounds experiment needs it."""
        raise ValueError(f"{type(self).__name__} states no input_bound(), which certified constants need")

    def fresh_examples(self, count: int, rng: np.random.Generator) -> Examples:
        """Return new, independent draws from the distribution of `examples`. Only a streamed bound needs them.

        Args:
            count: How many to draw.
            rng: The generator to draw from.
        """
        raise ValueError(f"{type(self).__name__} has no fresh_examples(), which a streamed sample needs")

    def loss_constants(self, problem: Problem, output_bound: float) -> LossConstants | None:
        """Return the constants of `loss`, or None: then no bound is certified.

        A subclass that overrides `loss` must override this too, or it counts as having none.

        Args:
            problem: The task's.
            output_bound: The constants must hold for all outputs up to this Euclidean norm.
        """
        return of_cross_entropy(problem.n_outputs, output_bound) if problem.kind == "classification" else None

    def collate(self, batch: Examples) -> Examples:
        """Turn a batch of stored examples into what the model, `loss` and `score` take.

        It runs on every batch, in training and in testing, on the model's device. So `examples` can return a compact
        form, such as bytes, and this can convert it. Unlike a DataLoader's `collate_fn`, it gets rows that are already
        stacked. By default, rows of tokens lose the padding that the whole batch shares and become int64, and all other
        examples stay as they are.

        Args:
            batch: Some rows of what `examples` or `mixture` returned. The result has the same rows, in that order.
        """
        if not batch.per_position:
            return batch
        batch = batch.trimmed()
        return Examples(batch.inputs.long(), batch.targets.long(), batch.groups)

    def targets_to_compare(self, examples: Examples) -> Tensor:
        """Return values of stored `examples` that are equal for two sets with the same targets in the same order."""
        return examples.targets

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return one loss for each example: by default the cross-entropy, or a regression's mean squared error.

        Args:
            outputs: The model's, of shape `Problem.output_shape`.
            targets: Those of the collated batch.
        """
        if self._are_numbers(targets):
            return regression_loss(outputs, targets)
        if outputs.ndim >= 3:
            return position_loss(outputs, targets)
        return functional.cross_entropy(outputs, targets, reduction="none")

    def score(self, outputs: Tensor, batch: Examples) -> dict[str, Tensor]:
        """Return metrics by name, with one value for each example. The `headline` must be among them.

        Args:
            outputs: The model's, of shape `Problem.output_shape`, on the CPU.
            batch: The collated examples, on the CPU.
        """
        if self._are_numbers(batch.targets):
            return regression_scores(outputs, batch.targets)
        if outputs.ndim >= 3:
            return position_scores(outputs, batch.targets)
        if batch.targets.is_floating_point():
            return {"accuracy": outputs.argmax(-1) == batch.targets.argmax(-1)}
        return {"accuracy": outputs.argmax(-1) == batch.targets}

    def _are_numbers(self, targets: Tensor) -> bool:
        # problem() may read the source, so only targets that could be soft labels make us ask it.
        return targets.is_floating_point() and (not are_distributions(targets) or self._is_regression)

    @cached_property
    def _is_regression(self) -> bool:
        return self.problem().kind == "regression"

    def score_with_model(self, predict: Callable[[Tensor], Tensor], examples: Examples) -> dict[str, Tensor]:
        """Return per-example metrics that call the model themselves, as greedy decoding does. All is on the CPU."""
        return {}

    def classify(self, outputs: Tensor, batch: Examples) -> tuple[Tensor, Tensor]:
        """Return each example's predicted class and top softmax probability, for Gram statistics."""
        if outputs.ndim >= 3:
            # Labels at every position make no one class.
            confidence = position_confidence(outputs, batch.targets)
            return torch.zeros_like(confidence, dtype=torch.int64), confidence
        confidence, predicted = outputs.softmax(-1).max(-1)
        return predicted, confidence

    def gram_obstacle(self) -> str | None:
        """Return why this task can have no Gram statistics, or None if it can."""
        if type(self).classify is Task.classify and self._is_regression:
            return "Gram statistics need a predicted class and its confidence, and a regression has neither"
        return None

    def weights_obstacle(self) -> str | None:
        """Return why weights that were trained elsewhere could be scored wrongly, or None."""
        return None

    def preparation(self) -> dict[str, Any] | None:
        """Return, as JSON, how `deqlab.predict` must prepare raw data, or None if it cannot. Model files keep it."""
        return None

    def overrides_inputs(self, *methods: str) -> bool:
        """Say whether a subclass changes what a model is given, so that an inherited `preparation` would be wrong."""
        classes = type(self).__mro__
        owner = next(place for place, kind in enumerate(classes) if "preparation" in vars(kind))
        changing = {"examples", "mixture", "collate", *methods}
        # The built-in classes read their sources as `deqlab.predict` does.
        reads_otherwise = not getattr(self, "read", Task).__module__.startswith("deqlab.")
        return reads_otherwise or any(changing & vars(kind).keys() for kind in classes[:owner])

    def picture(self, inputs: Tensor) -> Tensor | None:
        """Return one collated input as (channels, height, width) in [0, 1], or None if it is no image."""
        return None

    def answer_picture(self, inputs: Tensor, outputs: Tensor) -> Tensor | None:
        """Return the model's `outputs` for one collated input as a `picture`, or None if they make none."""
        return None

    def describe(self, example: Examples, predict: Callable[[Tensor], Tensor]) -> tuple[str, str, str] | None:
        """Return a one-example batch as text (source, target, model's answer), if it is text."""
        return None


class GeneratedTask(Task):
    """Examples that are drawn at random, at levels that are whole numbers.

    Attributes:
        train_size, validation_size, test_size: The number of examples at each level.
    """

    train_size: ExampleCount
    validation_size: ExampleCount
    test_size: ExampleCount

    def size_of(self, split: Split) -> int:
        return {"train": self.train_size, "validation": self.validation_size, "test": self.test_size}[split]

    def train_count(self) -> int:
        return self.train_size

    def check_sizes(self, values_each: int) -> None:
        for split in get_args(Split):
            check_volume(f"{split}_size or the level", self.size_of(split), values_each)


def whole_level(level: Level, lowest: int, highest: int) -> int:
    if isinstance(level, str) or not lowest <= level <= highest or level != int(level):
        raise ValueError(f"a level of this task is a whole number from {lowest} to {highest:,}, not {level!r}")
    return int(level)


def split_by_hash(example: bytes) -> Split:
    """Assign an eighth of all possible examples to validation, an eighth to testing, and the rest to training."""
    splits: tuple[Split, ...] = ("validation", "test", *("train",) * 6)
    return splits[hashlib.blake2s(example).digest()[0] % len(splits)]


def build_task(component: Mapping[str, Any]) -> Task:
    """Build a task from its config. Whatever its module or constructor draws at random is the same in every job."""
    with seeded("import"):
        task = import_class(component["class"], Task)
    with seeded("task"):
        return task(**options_of(component))


def seeded_examples(task: Task, split: Split, level: Level) -> Examples:
    """Return `task.examples`. A task that draws from a global generator gets a stream for each split and level."""
    with seeded("examples", split, level):
        return task.examples(split, level)


def unshifted_examples(task: Task) -> tuple[Examples, Examples]:
    """Return the training and the test examples of the bounds experiment."""
    level = task.unshifted_level()
    return seeded_examples(task, "train", level), seeded_examples(task, "test", level)


def knows_levels(task: Task) -> bool:
    """Say whether each example's level in the mixture is known, which it is unless the task overrides `mixture`."""
    return type(task).mixture is Task.mixture


def seeded_mixture(task: Task, split: Split, levels: Sequence[Level]) -> Examples:
    with seeded("examples", split, *levels):
        return task.mixture(split, levels)


def counted_mixture(
    task: Task, split: Split, levels: Sequence[Level]
) -> tuple[Examples, list[tuple[Level, int]] | None]:
    """Return `seeded_mixture`, and how many examples of each level follow one another in it, if that is known."""
    if not knows_levels(task):
        return seeded_mixture(task, split, levels), None
    with seeded("examples", split, *levels):
        parts = task.mixture_parts(split, levels)
    # With fewer examples than levels, the last levels get none.
    return Examples.concatenate(parts), list(zip(levels, map(len, parts), strict=False))
