"""Rows of data that belong to named domains: what tables and arrays share."""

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
from deqlab.tasks.names import are_numbers, doubt_about_order, listed, lookalikes, named_by, outputs_of
from deqlab.tasks.rows.extremes import TOO_EXTREME, first_extreme
from deqlab.tasks.rows.splits import (
    Indices,
    Shares,
    SplitRule,
    Splits,
    places_of_values,
    split_at_random,
    split_by_time,
    time_blocks,
    without_seen,
)
from deqlab.tasks.targets import UNSCORED, standardised
from deqlab.tasks.task import Level, Split, Task

ONLY_DOMAIN = "all"
# Whole numbers that count up from 0 or 1 to at most this are taken for classes.
_MAX_CODES = 10
_MIN_QUANTITIES = 20
_MAX_CLASSES = 25_000
# Fewer different inputs than this cannot be dealt out to three splits.
_MIN_DISTINCT_INPUTS = 10


@dataclass(frozen=True)
class Inputs:
    """Every row's inputs, a line that describes them, and what was `fitted` to the training rows, as JSON.

    `reader` names the part of `deqlab.prediction` that can apply that to new rows. Without one, none can.
    """

    values: NDArray[np.float32]
    summary: str
    reader: str | None = None
    fitted: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Rows:
    """A source's content. `targets` are floats or text, and `domains` is None if it has only one.

    `encode` takes the training rows, and returns every row's inputs.
    With a label at each position, `scored` marks those that count.
    Rows with identical inputs have equal `fingerprints`. `split_by` numbers the groups, or ranks the times.
    """

    targets: NDArray[Any]
    domains: NDArray[Any] | None
    encode: Callable[[Indices], Inputs]
    scored: NDArray[np.bool_] | None = None
    fingerprints: Sequence[Hashable] = ()
    split_by: Indices | None = None


@dataclass(frozen=True)
class _Targets:
    """`classes` names the outputs. `skips_a_class` says that training lacks one that comes before another."""

    encoded: torch.Tensor
    n_outputs: int
    summary: str
    classes: list[str] = field(default_factory=list)
    skips_a_class: bool = False


@dataclass(frozen=True)
class Prepared:
    inputs: Inputs
    targets: _Targets
    problem: Problem
    examples: Examples
    splits: Splits
    # The number of each domain's rows that are in no split.
    left_out: dict[str, int]
    summary: str


class DomainTask(Task):
    """Each domain in `train_levels` is split three ways, and any other is all test data.

    Without `train_levels`, every domain is trained on. Without a `domain`, the only level is `all`.
    `classes` lists the classes in the order of a model's outputs.
    `split` names the column of the rows' `group` or `time`, or is `random`. Without it, a source that may have
    such a column is refused.
    """

    source: str
    target: str
    domain: str | None = None
    kind: Literal["classification", "regression", "segmentation"] | None = None
    classes: list[str] | None = Field(default=None, min_length=2, max_length=_MAX_CLASSES)
    train_levels: list[str] | None = Field(default=None, min_length=1)
    split: SplitRule = None
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    test_share: float = Field(default=0.2, gt=0, lt=1)

    @field_validator("train_levels", "classes", mode="before")
    @classmethod
    def _as_names(cls, levels: Any) -> Any:
        return [name_of(level) for level in levels] if isinstance(levels, list | tuple) else levels

    @abstractmethod
    def read(self) -> Rows: ...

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
        rows = [0, -1]
        if self.prepared.targets.skips_a_class:
            # An earlier release renumbered these classes. `reuse` compares this batch, and must not take its models.
            rows.append(0)
        if self.prepared.left_out[self.domain_name(level)]:
            # Nor must it take scores that include the rows which are left out.
            rows += [-1, -1]
        return self.prepared.examples[self._indices("test", level)[rows]]

    def weights_obstacle(self) -> str | None:
        classes = self.prepared.targets.classes
        if self.classes or self._rows.targets.dtype.kind in "iuf":
            return None
        return doubt_about_order(classes, self.source)

    def preparation(self) -> dict[str, Any] | None:
        inputs, targets = self.prepared.inputs, self.prepared.targets
        if inputs.reader is None or self.makes_its_own_inputs():
            return None
        preparation = {"reader": inputs.reader, "inputs": inputs.fitted}
        if targets.classes:
            return preparation | {"classes": targets.classes}
        _, mean, scale = targets.encoded[0].T.tolist()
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
        matches = named_by(name_of(level), self.domains())
        if len(matches) != 1:
            raise ValueError(f"{self.source} has no domain {name_of(level)!r}. It has: {listed(self.domains())}")
        return matches[0]

    @cached_property
    def _rows(self) -> Rows:
        return self.read()

    @cached_property
    def _members(self) -> dict[str, Indices]:
        if self._rows.domains is None:
            return {ONLY_DOMAIN: np.arange(len(self._rows.targets))}
        names, members = places_of_values(self._rows.domains)
        return dict(zip(map(name_of, names), members, strict=True))

    @cached_property
    def prepared(self) -> Prepared:
        targets, kind = self._rows.targets, self.kind or self._evident_kind()
        if self.classes and kind == "regression":
            raise InputError("a regression has no `classes`. Remove that option, or `kind`.")
        splits = self._split(targets if kind == "classification" else np.zeros(len(targets)))
        left_out = {name: len(self._members[name]) - sum(map(len, parts.values())) for name, parts in splits.items()}
        training = np.concatenate([parts["train"] for parts in splits.values() if "train" in parts])
        inputs = self._rows.encode(training)
        learnt = self._numbers(training) if kind == "regression" else self._classes(training)
        counts = [
            f"{name} ({', '.join(f'{len(rows):,} {split}' for split, rows in parts.items())})"
            for name, parts in splits.items()
        ]
        summary = f"{len(targets):,} rows in {listed(counts)}. {learnt.summary}."
        if alike := [*lookalikes(splits), *lookalikes(learnt.classes)]:
            summary += f" Kept apart: {listed(alike)}."
        if self._rows.split_by is not None:
            summary += f" Split by {self.split_column('group') or self.split_column('time')}."
        if repeats := [f"{name} ({count:,} rows)" for name, count in left_out.items() if count]:
            summary += f" Not scored, since their input or group is in an earlier split: {listed(repeats)}."
        problem = Problem(kind, inputs.values.shape[1:], learnt.n_outputs)
        examples = Examples(torch.from_numpy(inputs.values), learnt.encoded, self._group_numbers(splits))
        return Prepared(inputs, learnt, problem, examples, splits, left_out, f"{summary}\n{inputs.summary}")

    def _evident_kind(self) -> Literal["classification", "regression"]:
        targets = self._rows.targets
        if self.classes or targets.dtype.kind != "f":
            return "classification"
        if targets.ndim > 1 or (targets != targets.round()).any():
            return "regression"
        values = np.unique(targets)
        codes = values[0] in (0, 1) and (np.diff(values) == 1).all()
        if len(values) <= 2 or (codes and len(values) <= _MAX_CODES):
            return "classification"
        if not codes and len(values) > _MIN_QUANTITIES:
            return "regression"
        raise InputError(
            f"{self.source}: the target {self.target!r} holds {len(values)} whole numbers from {name_of(values[0])} to "
            f"{name_of(values[-1])}, which may be classes or quantities. Set `kind` to classification or regression."
        )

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
            if lacking := [split for split, rows in parts.items() if len(rows) < (2 if split == "train" else 1)]:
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
        if group := self.split_column("group"):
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

    def _classes(self, training: Indices) -> _Targets:
        targets, scored = self._rows.targets, self._rows.scored
        if targets.ndim > 1 and scored is None:
            raise InputError(f"{self.source}: classification needs one value of {self.target!r} in each row.")
        scored = np.ones(len(targets), dtype=np.bool_) if scored is None else scored
        values, codes = np.unique(targets[scored], return_inverse=True)
        if len(values) > _MAX_CLASSES or 2 * len(values) > len(codes):
            raise InputError(
                f"{self.source}: the target {self.target!r} has {len(values):,} classes in {len(codes):,} rows, as "
                f"{listed([name_of(value) for value in values[:3]])}. Each class needs several rows, and the limit is "
                f"{_MAX_CLASSES:,} classes."
            )
        found = [name_of(value) for value in values]
        seen = {name_of(value) for value in np.unique(targets[training][scored[training]])}
        if len(seen) < 2:
            raise InputError(f"{self.source}: the training rows hold only one class of {self.target!r}.")
        # Numbers keep their order. Words have none of their own, so those that training lacks come last.
        classes = self.classes or (found if are_numbers(found) else sorted(found, key=lambda name: name not in seen))
        outputs = np.full(targets.shape, UNSCORED)
        outputs[scored] = np.array(outputs_of(found, classes, self.source))[codes]
        trained = set(np.unique(outputs[training]).tolist()) - {UNSCORED}
        about = f"Classes of {self.target}: {listed(classes)}"
        if unseen := [name for output, name in enumerate(classes) if output not in trained]:
            about += f"; never in training: {listed(unseen)}"
        return _Targets(torch.from_numpy(outputs).long(), len(classes), about, classes, max(trained) >= len(trained))

    def _numbers(self, training: Indices) -> _Targets:
        targets = self._rows.targets
        if targets.dtype.kind != "f":
            raise InputError(f"{self.source}: regression needs numbers, and {self.target!r} holds {str(targets[0])!r}.")
        values = torch.tensor(targets.reshape(len(targets), -1))
        known = values[torch.from_numpy(training)]
        if (known == known[0]).all():
            raise InputError(f"{self.source}: {self.target!r} is the same in all training rows.")
        extreme = first_extreme(values.numpy(), known.numpy())
        scale = known.std(0, correction=0)
        encoded = standardised(values, known.mean(0), scale.where(scale > 0, 1))
        # The mean and the scale are kept as float32 too.
        if extreme or not encoded.isfinite().all() or (encoded[0, :, 2] == 0).any():
            value = values[extreme] if extreme else values.abs().max()
            raise InputError(f"{self.source}: the value {value:g} of the target {self.target!r} {TOO_EXTREME}")
        return _Targets(encoded, values.shape[1], f"Regression on {self.target}")


def name_of(value: Any) -> str:
    """Return a domain's or class's name. 2019 and 2019.0 are both "2019"."""
    return str(int(value)) if isinstance(value, float | np.floating) and float(value).is_integer() else str(value)
