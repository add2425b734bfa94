"""Examples with identical inputs. Whatever their targets, a model that has seen one has seen them all."""

import hashlib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deqlab.problem import PADDING
from deqlab.tasks.examples import Examples

K = TypeVar("K")


def fingerprints(inputs: Iterable[NDArray[Any]]) -> list[bytes]:
    # Adding 0 makes −0.0 into 0.0.
    return [hashlib.sha256(np.asarray(each + 0).tobytes()).digest() for each in inputs]


def input_fingerprints(examples: Examples) -> list[bytes]:
    inputs = examples.inputs.detach().cpu().numpy()
    if not examples.per_position:
        return fingerprints(inputs)
    # Without the padding, which depends on the other examples of a set.
    lengths = inputs.shape[1] - (inputs != PADDING)[:, ::-1].argmax(1)
    return fingerprints(tokens[:length] for tokens, length in zip(inputs.astype(np.int64), lengths, strict=True))


def first_copies(keys: Iterable[Hashable]) -> NDArray[np.int64]:
    """Return, for each key, the index where it first occurs."""
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, place) for place, key in enumerate(keys)], dtype=np.int64)


def connected_components(*keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return, for each row, the first row that a chain of equal keys links it to. Keys are whole numbers."""
    firsts = np.arange(len(keys[0]))
    codes = [np.unique(key, return_inverse=True)[1] for key in keys]
    while True:
        before = firsts
        for code in codes:
            lowest = np.full(len(firsts), len(firsts))
            np.minimum.at(lowest, code, firsts)
            firsts = lowest[code]
        if (firsts == before).all():
            return firsts


def with_copies_grouped(sets: Mapping[K, Examples]) -> dict[K, Examples]:
    """Make one group of the examples with one input, in each of a task's test sets that has no `groups` yet.

    A group's number is the place of its first example. So one example at several levels stays in one group.
    """
    firsts = {
        level: first_copies(input_fingerprints(examples)) for level, examples in sets.items() if examples.groups is None
    }
    sizes_with_copies = {len(places) for places in firsts.values() if len(np.unique(places)) < len(places)}
    return dict(sets) | {
        level: replace(sets[level], groups=torch.from_numpy(places))
        for level, places in firsts.items()
        if len(places) in sizes_with_copies
    }


def are_repeats(inputs: Tensor) -> Tensor:
    """Return the mask of the inputs that equal an earlier one."""
    return torch.from_numpy(first_copies(fingerprints(inputs.detach().numpy())) != np.arange(len(inputs)))
