"""A convolutional cell for images with a label at each pixel."""

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.problem import Problem


class Convolution2dCell(Cell):
    """z ← LayerNorm(conv(ReLU(conv(z) + u)) + u), where u is linear in each pixel's inputs.

    The norm is over each pixel's channels, so nothing depends on the image's size. One application carries
    information `kernel` − 1 pixels each way. The state is (batch, height, width, channels).

    Args:
        problem: A task's shapes, of the kind segmentation.
        width: The channels of the state.
        kernel: The side of both kernels, an odd number.
        mask_channel: Pixels where this input channel is 0 count as padding: they hold no state, and both convolutions
            see zeros there, as they do beyond the edges.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: PositiveInt = 16,
        kernel: PositiveInt = 3,
        mask_channel: NonNegativeInt | None = None,
    ) -> None:
        super().__init__()
        if problem.kind != "segmentation" or len(problem.input_shape) != 3:
            raise ValueError(
                "Convolution2dCell needs a task of the kind segmentation with inputs (channels, height, width), "
                f"not {problem.kind} with inputs {problem.input_shape}"
            )
        if kernel % 2 == 0:
            raise ValueError(f"kernel ({kernel}) must be odd")
        channels = problem.input_shape[0]
        if mask_channel is not None and mask_channel >= channels:
            raise ValueError(f"mask_channel ({mask_channel}) must be one of the input's channels, 0 to {channels - 1}")
        self.mask_channel = mask_channel
        self.input = nn.Linear(channels, width)
        self.inner = _ChannelsLastConvolution(width, kernel)
        self.outer = _ChannelsLastConvolution(width, kernel)
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, problem.n_outputs)

    def real_positions(self, inputs: Tensor) -> Tensor | None:
        return None if self.mask_channel is None else inputs[:, self.mask_channel] != 0

    def embed(self, inputs: Tensor) -> tuple[Tensor, ...]:
        embedding = self.input(inputs.movedim(1, -1))
        real = self.real_positions(inputs)
        if real is None:
            return (embedding,)
        return embedding, real[..., None].to(embedding.dtype)

    def forward(self, z: Tensor, embedding: Tensor, real: Tensor | None = None) -> Tensor:
        def masked(values: Tensor) -> Tensor:
            return values if real is None else values * real

        hidden = masked(torch.relu(self.inner(masked(z)) + embedding))
        return masked(self.norm(self.outer(hidden) + embedding))

    def features(self, z: Tensor) -> Tensor:
        return z.flatten(1, 2)

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z)


class _ChannelsLastConvolution(nn.Conv2d):
    """A convolution of (batch, height, width, channels), the layout in which it and the norm need no copies."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__(width, width, kernel, padding=kernel // 2)

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.movedim(-1, 1)).movedim(1, -1)
