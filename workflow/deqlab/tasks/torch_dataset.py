"""A user's map-style `Dataset` as a task, read a batch at a time.

What the pipeline stores and shuffles are references, six numbers for each example, and `collate` reads what they refer
to. A reference's `inputs` are two random projections of the input. Its `targets` are one of the target, and then the
example's address: its split, level and index. So fingerprints, copies and overlap are found as for any other task.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import model_validator
from torch import Tensor
from torch.utils.data import IterableDataset

from deqlab.config.base import Count, FunctionPath, Several
from deqlab.core.plugins import import_function
from deqlab.problem import Problem
from deqlab.seeding import seed_globals, seeded
from deqlab.tasks.checks import check_examples
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Level, Split, Task

_SPLITS: tuple[Split, ...] = get_args(Split)
_READ_AT_ONCE, _READ_TWICE = 64, 8
# A power of two keeps an address exact, and one this small keeps it from drowning the target in a fingerprint.
_ADDRESS_SCALE = 2.0**-64


class _Address(NamedTuple):
    split: Split
    level: Level
    row: int

    def __str__(self) -> str:
        return f"make({self.split!r}, {self.level!r})[{self.row}]"


class TorchDataset(Task):
    """The examples of `make(split, level)`, a map-style Dataset of (input, target) pairs.

    Attributes:
        make: The function, as `module:name`. A level that is a whole number reaches it as an `int`.
        kind: That of the `Problem`.
        n_outputs: The number of classes, or of a regression's targets.
        n_tokens: For tagging, how many different tokens there are, counting the padding 0.
        domain_names: All levels, if they are names.
        source: A file or folder that holds the data, so that an edit during a run is noticed.
        train_levels: Filled in with the experiment's. The first example of the first gives the shape of an input.
    """

    make: FunctionPath
    kind: Literal["classification", "regression", "tagging", "segmentation"]
    n_outputs: Count
    n_tokens: Count | None = None
    domain_names: Several[str] | None = None
    source: str | None = None
    train_levels: list[str] = ["0"]

    @model_validator(mode="after")
    def _has_tokens_for_tagging(self) -> Self:
        if (self.kind == "tagging") != (self.n_tokens is not None):
            raise ValueError("the kind `tagging` needs `n_tokens`, and no other takes it")
        return self

    def problem(self) -> Problem:
        return Problem(self.kind, (self.n_tokens,) if self.n_tokens else self._input_shape, self.n_outputs)

    def domains(self) -> list[str] | None:
        return self.domain_names

    def files(self) -> list[Path]:
        return [Path(self.source)] if self.source else []

    def summary(self) -> str:
        level = self._as_given(self.train_levels[0])
        sizes = ", ".join(f"{self._checked_size(split, level):,} {split}" for split in _SPLITS)
        return f"Examples of {self.make} at level {level}: {sizes}."

    def examples(self, split: Split, level: Any) -> Examples:
        """Read and check every example, and return references to them."""
        level = self._as_given(level)
        return self._references(split, level, self._checked_size(split, level))

    def probe_batch(self, level: Any) -> Examples:
        level = self._as_given(level)
        return self._references("test", level, min(2, len(self._dataset("test", level))))

    def collate(self, batch: Examples) -> Examples:
        """Read the examples. Training ones get new draws, which follow from the state of torch's global generator."""
        addresses = tuple(
            _Address(_SPLITS[int(split)], self._level_at(level), int(row))
            for split, level, row in (batch.targets[:, 1:].cpu() / _ADDRESS_SCALE).tolist()
        )
        draw = int(torch.randint(1, 2**53, (), device="cpu")) if addresses[0].split == "train" else 0
        read = self._read_batch(addresses, draw)
        return super().collate(
            Examples(read.inputs.clone(), read.targets.clone(), batch.groups).to(batch.inputs.device)
        )

    def targets_to_compare(self, examples: Examples) -> Tensor:
        return examples.targets[:, 0]

    def _as_given(self, level: Any) -> Level:
        """Return a level as `make` gets it."""
        return self._level_at(self._code_of(level))

    def _code_of(self, level: Any) -> float:
        try:
            return self.domain_names.index(level) if self.domain_names else float(level)
        except ValueError:
            raise ValueError(f"if levels are names, the task's `domain_names` must list all: add {level!r}") from None

    def _level_at(self, code: float) -> Level:
        if self.domain_names:
            return self.domain_names[int(code)]
        return int(code) if code.is_integer() else code

    @cached_property
    def _input_shape(self) -> tuple[int, ...]:
        first = _Address("train", self._as_given(self.train_levels[0]), 0)
        return tuple(self._read([first])[0].inputs.shape[1:])

    @cached_property
    def _dataset(self) -> Callable[[Split, Level], Any]:
        return cache(self._make)

    @cached_property
    def _read_batch(self) -> Callable[[tuple[_Address, ...], int], Examples]:
        """Segments, probes and budgets ask for the same batch several times in a row."""
        return lru_cache(1)(lambda addresses, draw: Examples.concatenate(self._read(addresses, draw)))

    def _make(self, split: Split, level: Level, attempt: int = 0) -> Any:
        with seeded("import"):
            make = import_function(self.make, "`make`", "(split, level)")
        with seeded("make", attempt):
            dataset = make(split, level)
        call = f"make({split!r}, {level!r})"
        is_map = hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")
        if not is_map or isinstance(dataset, IterableDataset | tuple):
            raise ValueError(
                f"{call} returned a {type(dataset).__name__}, and must return one map-style Dataset, "
                "with __len__ and __getitem__"
            )
        if not len(dataset):
            raise ValueError(f"{call} returned a Dataset without examples")
        return dataset

    def _read(self, addresses: Iterable[_Address], draw: int = 0, dataset: Any = None) -> list[Examples]:
        """Return a batch of one for each address. What the Dataset draws depends only on that and on `draw`."""
        read = []
        with seeded("read"):
            for address in addresses:
                source = self._dataset(address.split, address.level) if dataset is None else dataset
                seed_globals("read", draw, *address)
                try:
                    pair = source[address.row]
                except Exception as error:
                    # With its traceback, the preflight can name the user's line.
                    cause = RuntimeError(f"{address} raised {type(error).__name__}: {error}")
                    raise cause.with_traceback(error.__traceback__) from None
                read.append(self._as_example(pair, address))
        return read

    def _as_example(self, pair: Any, address: _Address) -> Examples:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            size = f" of {len(pair)}" if isinstance(pair, tuple | list) else ""
            raise ValueError(f"{address} is a {type(pair).__name__}{size}, and must be a pair (input, target)")
        inputs, target = _as_tensor(pair[0], "input", address), _as_tensor(pair[1], "target", address)
        is_real = target.is_floating_point() or self.kind == "regression"
        inputs = inputs.float() if inputs.is_floating_point() else inputs
        return Examples(inputs[None], (target.float() if is_real else target.long())[None])

    def _references(self, split: Split, level: Level, count: int) -> Examples:
        inputs, targets, first = np.empty((count, 2)), np.empty((count, 4)), None
        targets[:, 1:3], targets[:, 3] = (_SPLITS.index(split), self._code_of(level)), np.arange(count)
        targets[:, 1:] *= _ADDRESS_SCALE
        for start in range(0, count, _READ_AT_ONCE):
            addresses = [_Address(split, level, row) for row in range(start, min(start + _READ_AT_ONCE, count))]
            read = self._read(addresses)
            first = first or read[0]
            self._check(addresses, read, first)
            for row, example in enumerate(read, start):
                inputs[row], targets[row, 0] = _projections(example.inputs), _projections(example.targets)[0]
        return Examples(torch.from_numpy(inputs), torch.from_numpy(targets))

    def _check(self, addresses: Sequence[_Address], read: Sequence[Examples], first: Examples) -> None:
        """Raise ValueError that names the first example which does not fit the problem, or a batch with `first`."""
        problem, options = self.problem(), {"custom_loss": type(self).loss is not Task.loss}
        options["shifted"] = addresses[0].split == "test"
        with suppress(ValueError):
            check_examples(Examples.concatenate([first, *read]), problem, **options)
            return
        for address, example in zip(addresses, read, strict=True):
            try:
                check_examples(example, problem, **options)
            except ValueError as error:
                raise ValueError(f"in {address}, {error}") from None
            if _shapes(example) != _shapes(first) and not problem.per_position:
                raise ValueError(f"{address} has {_shapes(example)}, and the first example has {_shapes(first)}")

    def _checked_size(self, split: Split, level: Level) -> int:
        """Return the Dataset's length, once a few of its examples have shown that every job would read the same."""
        size = len(self._dataset(split, level))
        rows = range(0, size, math.ceil(size / _READ_TWICE))
        addresses, other = [_Address(split, level, row) for row in rows], self._make(split, level, attempt=1)
        usual, again, remade = (self._read(addresses, dataset=dataset) for dataset in (None, None, other))
        if not all(map(_are_equal, usual, again)):
            raise ValueError(
                f"an example of make({split!r}, {level!r}) differs when it is read again with the same seed, so a "
                "resumed run would differ from an unbroken one. In __getitem__, draw from the global generator of "
                "torch, np.random or random, and not from one of your own."
            )
        if len(other) != size or not all(map(_are_equal, usual, remade)):
            raise ValueError(
                f"make({split!r}, {level!r}) gives other examples at each call. Give what it draws a generator: "
                'deqlab.seeding.torch_stream("split") for random_split, or torch_stream(split, level) for new data.'
            )
        return size


def _as_tensor(value: Any, name: str, address: _Address) -> Tensor:
    """Return a copy, since a Dataset may fill one buffer again and again."""
    try:
        if isinstance(value, Tensor):
            return value.detach().to("cpu", copy=True)
        if isinstance(value, np.ndarray | np.generic | list | tuple | int | float):
            return torch.from_numpy(np.array(value))
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"the {name} of {address} is a {type(value).__name__}, and must be a tensor, a number or an array of numbers. "
        "Convert it in the Dataset, as ToTensor() does an image."
    )


def _shapes(example: Examples) -> str:
    return f"an input of shape {tuple(example.inputs.shape[1:])} and a target of {tuple(example.targets.shape[1:])}"


def _are_equal(first: Examples, second: Examples) -> bool:
    pairs = (first.inputs, second.inputs), (first.targets, second.targets)
    return all(torch.equal(one.nan_to_num(), other.nan_to_num()) for one, other in pairs)


def _projections(values: Tensor) -> NDArray[np.float64]:
    """Summed in order, so that equal values give equal bits, with or without padding."""
    return np.cumsum(values.flatten().numpy() * _directions(values.numel()), axis=1)[:, -1]


@lru_cache(8)
def _directions(size: int) -> NDArray[np.float64]:
    # This generator's numbers are the same in every version of numpy.
    return np.random.RandomState(0).standard_normal((size, 2)).T.copy()
