"""The GPT-2 block as a cell."""

import functools
from collections.abc import Callable, Sequence
from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from deqlab.models.cell import Cell
from deqlab.models.transformer.attention import Reach, attend
from deqlab.models.transformer.fused import fused_block
from deqlab.models.transformer.jacobian import activations, transposed_product
from deqlab.problem import PADDING, Problem


class TransformerCell(Cell):
    """z ← LayerNorm(block(z + embedding)), where block is GPT-2's causal decoder block.

    The closing LayerNorm bounds the state: a bare residual block has no fixed point.
    `positions="distance"` subtracts slope × distance from each head's attention scores. By default
    half the heads have slopes 2, 1/2, 1/8, ... and the rest 0. `learned` and `sinusoidal` are added to the
    embedding, and in training each sequence starts at a random offset below `max_positions`.

    `windows` limits the first heads, one value each: with 3, a head sees its own token and the two before.
    The other heads see the whole prefix (after Jelassi et al., 2024). `positions="windows"` tells positions by
    nothing else, and by default gives half the heads the windows 2, 3, 4, ...
    """

    def __init__(
        self,
        problem: Problem,
        *,
        width: PositiveInt = 64,
        heads: PositiveInt = 4,
        expansion: PositiveInt = 4,
        positions: Literal["learned", "sinusoidal", "distance", "windows"] = "distance",
        max_positions: PositiveInt = 180,
        slopes: list[NonNegativeFloat] | None = None,
        windows: list[PositiveInt] | None = None,
    ) -> None:
        super().__init__()
        if problem.kind != "sequence":
            raise ValueError("TransformerCell needs a sequence task")
        if width % heads:
            raise ValueError(f"width ({width}) must be a multiple of heads ({heads})")
        if slopes is None:
            slopes = [2 / 4**head if head < heads / 2 else 0.0 for head in range(heads)]
        if len(slopes) != heads:
            raise ValueError(f"slopes needs one value for each of the {heads} heads")
        if windows is None and positions == "windows":
            windows = [2 + head for head in range(heads) if head < heads / 2]
        if windows and len(windows) > heads:
            raise ValueError(f"windows has {len(windows)} values, and there are only {heads} heads")
        self.windows = windows or []
        self.heads, self.positions, self.max_positions, self.slopes = heads, positions, max_positions, slopes
        self.tokens = nn.Embedding(problem.n_outputs, width)
        self.position_table: Tensor
        if positions == "learned":
            self.position_table = nn.Parameter(torch.randn(max_positions, width))
        elif positions == "sinusoidal":
            self.register_buffer("position_table", _sinusoids(max_positions, width), persistent=False)
        self.attention_norm = nn.LayerNorm(width)
        self.attention_in = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp_in = nn.Linear(width, expansion * width)
        self.mlp_out = nn.Linear(expansion * width, width)
        self.output_norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, problem.n_outputs)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A subclass may swap a layer without touching `forward`.
        if "linearize" not in vars(cls):
            cls.linearize = None  # type: ignore[assignment, method-assign]

    def real_positions(self, inputs: Tensor) -> Tensor:
        return inputs != PADDING

    def embed(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        real = self.real_positions(inputs)
        embedding = self.tokens(inputs)
        if self.positions in ("learned", "sinusoidal"):
            embedding = embedding + functional.embedding(self._position_indices(real), self.position_table)
        return embedding, real[..., None].to(embedding.dtype)

    def _position_indices(self, real: Tensor) -> Tensor:
        if real.shape[1] > self.max_positions:
            raise ValueError(f"a sequence of {real.shape[1]} tokens exceeds max_positions ({self.max_positions})")
        indices = torch.arange(real.shape[1], device=real.device)
        if self.training:
            room = self.max_positions - real.sum(1, keepdim=True) + 1
            indices = indices + (torch.rand(room.shape, device=real.device) * room).long()
        return indices.clamp(max=self.max_positions - 1)

    def forward(self, z: Tensor, embedding: Tensor, real: Tensor) -> Tensor:
        hidden = z + embedding
        if block := fused_block(self, hidden, real):
            return block.apply(hidden, real)
        # Padding is on the right, so the causal mask already hides it from every real position.
        attended = attend(self.attention_in(self.attention_norm(hidden)), self.heads, self._reach())
        hidden = hidden + self.attention_out(attended)
        hidden = hidden + self.mlp_out(functional.gelu(self.mlp_in(self.mlp_norm(hidden))))
        return self.output_norm(hidden) * real

    def linearize(self, z: Tensor, embedding: Tensor, real: Tensor) -> tuple[Callable[..., Tensor], Sequence[Tensor]]:
        hidden = z + embedding
        if block := fused_block(self, hidden, real):
            return block.linearize(hidden, real)
        saved = activations(self, hidden, self._reach())
        return functools.partial(transposed_product, self), [real, *saved]

    def _reach(self) -> Reach | None:
        """Return None for plain causal attention, which needs no mask."""
        if self.positions != "distance" and not self.windows:
            return None
        slopes = tuple(self.slopes) if self.positions == "distance" else (0.0,) * self.heads
        return Reach(slopes, (*self.windows, *[None] * (len(slopes) - len(self.windows))))

    def readout(self, z: Tensor) -> Tensor:
        return self.head(z)


def _sinusoids(length: int, width: int) -> Tensor:
    channels = torch.arange(width)
    angles = torch.arange(length)[:, None] / 10_000 ** (channels // 2 * 2 / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())
