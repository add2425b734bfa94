"""What tables and arrays share: rows that belong to named domains, and are split and encoded together."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, field_validator

from deqlab.core.errors import InputError
from deqlab.problem import Problem
from deqlab.tasks.duplicates import first_copies
from deqlab.tasks.examples import Examples
from deqlab.tasks.names import ambiguous_class_order, listed, lookalikes, named_by
from deqlab.tasks.rows.encoding import MAX_CLASSES, Targets, encode_classes, encode_numbers, infer_kind, name_of
from deqlab.tasks.rows.splits import (
    Indices,
    Shares,
    SplitRule,
    Splits,
    rows_by_value,
    split_at_random,
    split_by_time,
    time_blocks,
    without_seen,
)
from deqlab.tasks.task import Level, Split, Task

ONLY_DOMAIN = "all"
# Fewer different inputs than this cannot be dealt out to three splits.
_MIN_DISTINCT_INPUTS = 10


@dataclass(frozen=True)
class EncodedInputs:
    """Every row's inputs, a line that describes them, and what was `fitted` to the training rows, as JSON.

    `reader` names the part of `deqlab.prediction` that can apply that to new rows. Without one, none can.
    """

    values: NDArray[np.float32]
    summary: str
    reader: str | None = None
    fitted: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SourceRows:
    """A source's content. `targets` are floats or text, and `domains` is None if it has only one.

    `encode` takes the training rows, and returns every row's inputs.
    With a label at each position, `scored` marks those that count.
    Rows with identical inputs have equal `fingerprints`. `split_by` numbers the groups, or ranks the times.
    """

    targets: NDArray[Any]
    domains: NDArray[Any] | None
    encode: Callable[[Indices], EncodedInputs]
    scored: NDArray[np.bool_] | None = None
    fingerprints: Sequence[Hashable] = ()
    split_by: Indices | None = None


@dataclass(frozen=True)
class Prepared:
    """A source's rows, split and encoded."""

    inputs: EncodedInputs
    targets: Targets
    problem: Problem
    examples: Examples
    splits: Splits
    # The number of each domain's rows that are in no split.
    left_out: dict[str, int]
    summary: str


class DomainTask(Task):
    """Splits each training domain three ways, and tests on all rows of every other domain.

    Attributes:
        source: The file.
        target: The name of the column or array to predict.
        domain: The name of the one that gives each row's domain, its level. Without it, the only level is `all`.
        kind: The kind of problem. By default the target's values decide.
        classes: The classes, in the order of a model's outputs. By default they are sorted.
        train_levels: The domains to train on, by default all. A run fills in the experiment's.
        split: `{group: <name>}` holds out whole groups, `{time: <name>}` the latest rows, and `random` any rows.
            Without it, a source that may have such a column is refused.
        test_share: The share of each training domain's rows or groups that is held out for testing.
        validation_share: The share of the rest that is held out for validation.
    """

    source: str
    target: str
    domain: str | None = None
    kind: Literal["classification", "regression", "segmentation"] | None = None
    classes: list[str] | None = Field(default=None, min_length=2, max_length=MAX_CLASSES)
    train_levels: list[str] | None = Field(default=None, min_length=1)
    split: SplitRule = None
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    test_share: float = Field(default=0.2, gt=0, lt=1)

    @field_validator("train_levels", "classes", mode="before")
    @classmethod
    def _as_names(cls, levels: Any) -> Any:
        return [name_of(level) for level in levels] if isinstance(levels, list | tuple) else levels

    @abstractmethod
    def read(self) -> SourceRows: ...

    @property
    def path(self) -> Path:
        return Path(self.source).expanduser()

    def split_column(self, key: Literal["group", "time"]) -> str | None:
        return self.split.get(key) if isinstance(self.split, dict) else None

    def settled_options(self) -> dict[str, Any]:
        # Data that is not refused is split at random, so saying so must rerun nothing.
        return {"split": self.split or "random"}

    def files(self) -> list[Path]:
        return [self.path]

    def domains(self) -> list[str]:
        return list(self._members)

    def level_name(self) -> str:
        return self.domain or "domain"

    def problem(self) -> Problem:
        return self.prepared.problem

    def summary(self) -> str:
        return self.prepared.summary

    def examples(self, split: Split, level: Level) -> Examples:
        return self.prepared.examples[self._indices(split, level)]

    def probe_batch(self, level: Level) -> Examples:
        # Repeats the row of a domain that has only one.
        return self.prepared.examples[self._indices("test", level)[[0, -1]]]

    def weights_obstacle(self) -> str | None:
        classes = self.prepared.targets.classes
        if self.classes or self._rows.targets.dtype.kind in "iuf":
            return None
        return ambiguous_class_order(classes, self.source)

    def preparation(self) -> dict[str, Any] | None:
        inputs, targets = self.prepared.inputs, self.prepared.targets
        if inputs.reader is None or self.overrides_inputs():
            return None
        preparation = {"reader": inputs.reader, "inputs": inputs.fitted}
        if targets.classes:
            return preparation | {"classes": targets.classes}
        _, mean, scale = targets.values[0].T.tolist()
        return preparation | {"target_mean": mean, "target_scale": scale}

    def unshifted_level(self) -> Level:
        trained = self.train_levels or self.domains()
        if len(trained) > 1:
            raise ValueError(f"a bound is about one distribution: set `train_levels` to one of {listed(trained)}")
        if isinstance(self.split, dict):
            raise ValueError("a bound needs independent examples, and `split` says that these are not")
        return trained[0]

    def input_bound(self) -> float:
        raise ValueError(
            f"{type(self).__name__} scales its inputs by the training rows, which a bound does not allow for. "
            "Scale them by constants, and load them with Arrays."
        )

    def train_count(self) -> int:
        return min(len(splits["train"]) for splits in self.prepared.splits.values() if "train" in splits)

    def _indices(self, split: Split, level: Level) -> torch.Tensor:
        splits = self.prepared.splits[self.domain_name(level)]
        if split not in splits:
            raise ValueError(f"{name_of(level)} is not among the train_levels, so all its rows are test data")
        return torch.from_numpy(splits[split])

    def domain_name(self, level: Level) -> str:
        """Return the one domain that `level` names, or raise ValueError."""
        matches = named_by(name_of(level), self.domains())
        if len(matches) != 1:
            raise ValueError(f"{self.source} has no domain {name_of(level)!r}. It has: {listed(self.domains())}")
        return matches[0]

    @cached_property
    def _rows(self) -> SourceRows:
        return self.read()

    @cached_property
    def _members(self) -> dict[str, Indices]:
        if self._rows.domains is None:
            return {ONLY_DOMAIN: np.arange(len(self._rows.targets))}
        names, members = rows_by_value(self._rows.domains)
        return dict(zip(map(name_of, names), members, strict=True))

    @cached_property
    def prepared(self) -> Prepared:
        targets, place = self._rows.targets, f"{self.source}: the target {self.target!r}"
        kind = self.kind or ("classification" if self.classes else infer_kind(targets, place))
        if self.classes and kind == "regression":
            raise InputError("a regression has no `classes`. Remove that option, or `kind`.")
        splits = self._split(targets if kind == "classification" else np.zeros(len(targets)))
        left_out = {name: len(self._members[name]) - sum(map(len, parts.values())) for name, parts in splits.items()}
        training = np.concatenate([parts["train"] for parts in splits.values() if "train" in parts])
        inputs = self._rows.encode(training)
        if kind == "regression":
            encoded, about = encode_numbers(targets, training, place), f"Regression on {self.target}"
        else:
            encoded = encode_classes(targets, self._rows.scored, training, self.classes, place)
            about = f"Classes of {self.target}: {listed(encoded.classes)}"
            if encoded.untrained:
                about += f"; never in training: {listed(encoded.untrained)}"
        counts = [
            f"{name} ({', '.join(f'{len(rows):,} {split}' for split, rows in parts.items())})"
            for name, parts in splits.items()
        ]
        summary = f"{len(targets):,} rows in {listed(counts)}. {about}."
        alike = [*lookalikes(splits), *lookalikes(encoded.classes)]
        if alike:
            summary += f" Kept apart: {listed(alike)}."
        if self._rows.split_by is not None:
            summary += f" Split by {self.split_column('group') or self.split_column('time')}."
        repeats = [f"{name} ({count:,} rows)" for name, count in left_out.items() if count]
        if repeats:
            summary += f" Not scored, since their input or group is in an earlier split: {listed(repeats)}."
        problem = Problem(kind, inputs.values.shape[1:], encoded.n_outputs)
        examples = Examples(torch.from_numpy(inputs.values), encoded.values, self._group_numbers(splits))
        return Prepared(inputs, encoded, problem, examples, splits, left_out, f"{summary}\n{inputs.summary}")

    def _split(self, strata: NDArray[Any]) -> Splits:
        levels = {self.domain_name(level) for level in self.train_levels or self.domains()}
        trained = {name: rows for name, rows in self._members.items() if name in levels}
        shares, split_by = Shares(self.validation_share, self.test_share), self._rows.split_by
        copies = self._copies(self._rows.fingerprints or range(len(strata)))
        if split_by is None:
            splits, keys = split_at_random(trained, copies, strata, shares), [copies]
        elif self.split_column("group"):
            splits, keys = split_at_random(trained, split_by, strata, shares), [copies, split_by]
        else:
            splits, keys = split_by_time(trained, split_by, shares), [copies]
        for name, parts in splits.items():
            lacking = [split for split, rows in parts.items() if len(rows) < (2 if split == "train" else 1)]
            if lacking:
                raise InputError(f"{self.source}: the domain {name!r} {self._why_too_few(trained[name], lacking[0])}")
        return without_seen({name: splits.get(name, {"test": rows}) for name, rows in self._members.items()}, keys)

    def _copies(self, fingerprints: Sequence[Hashable]) -> Indices:
        """Return, for each row, the first one with the same inputs."""
        copies = first_copies(fingerprints)
        return copies if len(np.unique(copies)) >= _MIN_DISTINCT_INPUTS else np.arange(len(copies))

    def _why_too_few(self, rows: Indices, split: Split) -> str:
        if self._rows.split_by is None:
            return f"has {len(rows)} rows, too few different ones to split for training."
        count = len(np.unique(self._rows.split_by[rows]))
        group = self.split_column("group")
        if group:
            return f"has {count} groups of {group!r}, which leave too few rows for its {split} split."
        return (
            f"has too few rows in the period of the {split} split. All training domains are cut at the same times, "
            "so each needs early and late rows. Join domains that follow one another, or train on fewer."
        )

    def _group_numbers(self, splits: Splits) -> torch.Tensor | None:
        split_by = self._rows.split_by
        if split_by is None:
            return None
        return torch.from_numpy(split_by if self.split_column("group") else time_blocks(splits, split_by)).long()
