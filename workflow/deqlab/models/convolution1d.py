"""A convolutional cell for tasks with a label at each position."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from deqlab.models.cell import Cell
from deqlab.problem import PADDING, Problem


class Convolution1dCell(Cell):
    """z ← LayerNorm(conv(ReLU(conv(z) + u)) + u), where u embeds each position's token.

    One application carries information `kernel` − 1 positions each way, so a longer input needs more of them. Both
    convolutions see zeros at padding, as they do beyond the ends.

    Args:
        problem: A task's shapes, of the kind tagging.
        width: The channels of the state.
        kernel: The length of both kernels, an odd number.
    """

    def __init__(self, problem: Problem, *, width: PositiveInt = 32, kernel: PositiveInt = 3) -> None:
        super().__init__()
        if problem.kind != "tagging":
            # On a `sequence` task it would read each answer off the next position.
            raise ValueError(f"Convolution1dCell needs a task of the kind tagging, not {problem.kind}")
        if kernel % 2 == 0:
            raise ValueError(f"kernel ({kernel}) must be odd")
        self.tokens = nn.Embedding(problem.n_tokens, width)
        self.inner = _TokenConvolution(width, kernel)
        self.outer = _TokenConvolution(width, kernel)
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, problem.n_outputs)

    def real_positions(self, inputs: Tensor) -> Tensor:
        return inputs != PADDING

    def embed(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.tokens(inputs)
        return embedding, self.real_positions(inputs)[..., None].to(embedding.dtype)

    def forward(self, z: Tensor, embedding: Tensor, real: Tensor) -> Tensor:
        hidden = (self.inner(z * real) + embedding).relu_() * real
        return self.norm(self.outer(hidden) + embedding) * real

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z)


class _TokenConvolution(nn.Linear):
    """A convolution of (batch, positions, channels) as one matrix product, which avoids Conv1d's transposes."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__(kernel * width, width)
        self.kernel = kernel

    def forward(self, values: Tensor) -> Tensor:
        reach, length = self.kernel // 2, values.shape[1]
        padded = functional.pad(values, (0, 0, reach, reach))
        return super().forward(torch.cat([padded[:, start : start + length] for start in range(self.kernel)], 2))
