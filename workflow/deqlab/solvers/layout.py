"""How a state lies in memory. A convolution is fastest on channels last, and a change of layout is a slow copy."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from deqlab.solvers.base import Operator

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


@dataclass(frozen=True)
class Layout:
    """Channels last or contiguous. In both, a sample is one block of memory, and so one row of a flat tensor."""

    sample_shape: tuple[int, ...]
    strides: tuple[int, ...]
    memory_format: torch.memory_format

    @staticmethod
    def of(state: Tensor) -> "Layout":
        shape = tuple(state.shape[1:])
        channels_last = _CHANNELS_LAST.get(state.ndim)
        if channels_last and not state.is_contiguous() and state.is_contiguous(memory_format=channels_last):
            batch, *pixels, channel = _contiguous_strides((*shape[1:], shape[0]))
            return Layout(shape, (batch, channel, *pixels), channels_last)
        return Layout(shape, _contiguous_strides(shape), torch.contiguous_format)

    def flat_copy(self, state: Tensor) -> Tensor:
        """Return a copy of `state` as (batch, size), with each sample's entries in this layout's order."""
        size = self.strides[0]
        return state.clone(memory_format=self.memory_format).as_strided((len(state), size), (size, 1))

    def shaped(self, flat: Tensor) -> Tensor:
        """Return the state that `flat` holds, as a view."""
        return flat.as_strided((len(flat), *self.sample_shape), self.strides)


def _contiguous_strides(sample_shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(sample_shape[dim:]) for dim in range(len(sample_shape) + 1))


def accepting_any_layout(f: Operator, ndim: int) -> Operator:
    """Return `f`, which gets a contiguous z if it fails on channels last. So `f` may take any view of z."""
    if ndim not in _CHANNELS_LAST:
        return f

    def call(z: Tensor, *inputs: Tensor) -> Tensor:
        try:
            return f(z, *inputs)
        except (RuntimeError, ValueError):
            if z.is_contiguous():
                raise
        return f(z.contiguous(), *inputs)

    return call
