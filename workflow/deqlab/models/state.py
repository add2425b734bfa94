"""A cell's state is one tensor or a tuple of tensors, each with the batch first. These functions take both."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

# Any, since a cell knows which of the two it has, and its methods should be free to say so.
State: TypeAlias = Any


def parts_of(state: State) -> tuple[Tensor, ...]:
    return (state,) if isinstance(state, Tensor) else tuple(state)


def map_state(function: Callable[..., Tensor], state: State, *others: State) -> State:
    """Apply `function` to each part of `state`, and to the same parts of the `others`."""
    if isinstance(state, Tensor):
        return function(state, *others)
    return tuple(function(*parts) for parts in zip(state, *others, strict=True))


def detached(state: State) -> State:
    return map_state(Tensor.detach, state)


def rows_of(state: State, rows: Tensor | slice | int) -> State:
    return map_state(lambda part: part[rows], state)


def flat(state: State) -> Tensor:
    """Return each example's numbers in one row."""
    rows = [part.flatten(1) if part.ndim > 1 else part[:, None] for part in parts_of(state)]
    return rows[0] if len(rows) == 1 else torch.cat(rows, 1)


def empty_steps(state: State, steps: int) -> State:
    """Return room for `steps` such states, as (steps, batch, ...)."""
    return map_state(lambda part: part.new_empty(steps, *part.shape), state)


def put(whole: State, index: Any, values: State) -> None:
    """Do `whole[index] = values` in each part."""
    for part, value in zip(parts_of(whole), parts_of(values), strict=True):
        part[index] = value


def fill_rows(values: Tensor, rows: Tensor, filler: float) -> Tensor:
    """Return `values` with `filler` throughout each example that the mask `rows` marks."""
    return values.masked_fill(rows.to(values.device).view(-1, *[1] * (values.ndim - 1)), filler)


def without_padding(state: State, real: Tensor | None) -> State:
    """Zero the padding in each part of shape (batch, positions, ...). `real` is a cell's `real_positions`."""

    def masked(part: Tensor) -> Tensor:
        if real is None or part.ndim <= real.ndim or part.shape[: real.ndim] != real.shape:
            return part
        return part * real.reshape(*real.shape, *[1] * (part.ndim - real.ndim))

    return map_state(masked, state)
