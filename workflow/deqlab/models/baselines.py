"""Ordinary networks to compare with. A variant names one as its `model`."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from deqlab.problem import PADDING, Problem

_Rate = Annotated[float, Field(ge=0, lt=1)]
_Layers = Annotated[int, Field(ge=1, le=1_000)]
_MOST_HALVINGS = 8
_MOST_COLOURS = 4


class Linear(nn.Module):
    """Logistic regression for classes, and linear regression for numbers.

    Args:
        problem: The task's shapes.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        if problem.per_position or problem.kind == "segmentation":
            raise ValueError("Linear gives one answer for each input, and this task has one at each position")
        self.layer = nn.Linear(math.prod(problem.input_shape), problem.n_outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layer(inputs.flatten(1))


class MLP(nn.Sequential):
    """A multilayer perceptron. Each hidden layer is linear, then optional BatchNorm, ReLU and dropout.

    With a label at each position, it reads the whole input, tokens as one-hot vectors, and gives all labels at once.

    Args:
        problem: The task's shapes.
        width: The units of each hidden layer.
        layers: The number of hidden layers.
        dropout: The probability of dropping a unit.
        batch_norm: Whether to use BatchNorm.
        positions: For tagging, the most tokens in an input. A run fills in the length of the task's longest example.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: PositiveInt = 128,
        layers: _Layers = 2,
        dropout: _Rate = 0.0,
        batch_norm: bool = False,
        positions: PositiveInt | None = None,
    ) -> None:
        if problem.kind == "sequence":
            raise ValueError("MLP sees all positions at once, so it would see the token that it must predict")
        if (problem.kind == "tagging") != (positions is not None):
            raise ValueError("MLP needs `positions` on a tagging task, and takes it on no other")
        super().__init__(nn.Flatten())
        self.problem, self.positions = problem, positions
        shape = (positions,) if positions else problem.input_shape
        self.output_shape = problem.output_shape((1, *shape))[1:]
        input_size = positions * (problem.n_tokens - 1) if positions else math.prod(shape)
        for size in (input_size, *[width] * (layers - 1)):
            norm = nn.BatchNorm1d(width) if batch_norm else nn.Identity()
            self.extend([nn.Linear(size, width), norm, nn.ReLU(), nn.Dropout(dropout)])
        self.append(nn.Linear(width, math.prod(self.output_shape)))

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.positions:
            outputs: Tensor = super().forward(inputs).unflatten(1, self.output_shape)
            return outputs
        missing = self.positions - inputs.shape[1]
        if missing < 0 and (inputs[:, self.positions :] != PADDING).any():
            raise ValueError(f"an input has more tokens than the MLP's `positions` ({self.positions})")
        # Padding becomes a vector of zeros. A negative amount of it is cut off.
        tokens = functional.pad(inputs, (0, missing), value=PADDING)
        one_hot = tokens[..., None] == torch.arange(PADDING + 1, self.problem.n_tokens, device=tokens.device)
        return functional.pad(super().forward(one_hot.float()).unflatten(1, self.output_shape), (0, 0, 0, -missing))


class CNN(nn.Module):
    """Blocks of a 3 × 3 convolution, optional BatchNorm and ReLU, then dropout and a linear head.

    Each block halves the image by max pooling, and the next has twice its channels. With a label at each pixel, the
    image and the width stay as they are, and the head reads each pixel.

    Args:
        problem: The task's shapes.
        width: The channels of the first block.
        layers: The number of blocks.
        dropout: The probability of dropping an input of the head.
        batch_norm: Whether to use BatchNorm.
        channels: Whether they are an image's "first" or "last" axis. It is needed if they may be the last.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: PositiveInt = 16,
        layers: _Layers = 2,
        dropout: _Rate = 0.0,
        batch_norm: bool = True,
        channels: Literal["first", "last"] | None = None,
    ) -> None:
        super().__init__()
        self.per_pixel = problem.kind == "segmentation"
        self.image_shape = _image_shape(problem, channels)
        self.channels_last = channels == "last"
        if layers > _MOST_HALVINGS and not self.per_pixel:
            raise ValueError(f"each of the `layers` doubles the channels, so there can be {_MOST_HALVINGS} at most")
        narrower, *sides = self.image_shape
        self.blocks = nn.Sequential()
        for layer in range(layers):
            wider = width if self.per_pixel else width * 2**layer
            norm = nn.BatchNorm2d(wider) if batch_norm else nn.Identity()
            self.blocks.extend([nn.Conv2d(narrower, wider, 3, padding=1, bias=not batch_norm), norm, nn.ReLU()])
            narrower = wider
            if not self.per_pixel:
                # Before the ReLU, which gives the same result from a quarter of the numbers.
                self.blocks.insert(len(self.blocks) - 1, nn.MaxPool2d(2, ceil_mode=True))
                sides = [math.ceil(side / 2) for side in sides]
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(narrower if self.per_pixel else narrower * math.prod(sides), problem.n_outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.ndim == 3:
            inputs = inputs[:, None]
        elif self.channels_last:
            inputs = inputs.movedim(-1, 1)
        # Every layer is fastest in this layout, which `contiguous` would not set on a single channel.
        maps = self.blocks(inputs.to(memory_format=torch.channels_last))
        return self.head(self.dropout(maps.movedim(1, -1) if self.per_pixel else maps.flatten(1)))


def _image_shape(problem: Problem, channels: str | None) -> Sequence[int]:
    shape = problem.input_shape
    if len(shape) == 2 and problem.kind != "segmentation":
        return 1, *shape
    if len(shape) != 3:
        actual = "tokens" if problem.per_position else f"inputs of shape {shape}"
        raise ValueError(f"CNN needs images of shape (channels, height, width), and this task has {actual}")
    first, middle, last = shape
    if problem.kind == "segmentation":
        # The labels' shape has settled it.
        if channels == "last":
            raise ValueError("with a label at each pixel, the channels come first: remove `channels`")
    elif channels == "last":
        return last, first, middle
    elif channels is None and last < min(first, middle) and (last <= _MOST_COLOURS or first == middle):
        raise ValueError(
            f"inputs of shape {shape} may be (height, width, channels). "
            f"Give the model `channels: last` if so, and `channels: first` if they have {first} channels."
        )
    return shape
