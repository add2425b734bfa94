"""The GPT-2 block as a cell, with its Jacobian product."""

from collections.abc import Callable, Sequence
from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from deqlab.models.cell import Cell
from deqlab.models.transformer.attention import Reach, attend, attention_weights, merge_heads, split_projection
from deqlab.models.transformer.fused import fused_block, has_plain_layers
from deqlab.models.transformer.packing import Packing, packing_of
from deqlab.problem import PADDING, SEPARATOR, Problem


class TransformerCell(Cell):
    """z ← LayerNorm(block(z + embedding)), where block is GPT-2's causal decoder block.

    The closing LayerNorm bounds the state: a bare residual block has no fixed point.

    Args:
        problem: A task's shapes, of the kind sequence.
        width: The channels of the state, a multiple of `heads`.
        heads: The number of attention heads.
        expansion: The MLP's hidden size, as a multiple of `width`.
        positions: "distance" subtracts slope × distance from each head's attention scores. "learned" and "sinusoidal"
            are added to the embedding. "windows" tells positions by the windows alone.
        max_positions: The length of the learned or sinusoidal table. In training, each sequence starts at a random
            offset within it.
        slopes: One for each head. By default half the heads have 2, 1/2, 1/8, ... and the rest 0.
        windows: Limits for the first heads: with 3, a head sees its token and the two before. The other heads see the
            whole prefix (after Jelassi et al., 2024). With `positions="windows"`, half the heads have 2, 3, 4, ...
            by default.
        target_positions: Where in that table the target lies, which starts at the first separator. "following" puts
            it right after the source. "independent" does so in testing, and in training draws it an offset of its own.
            "shared" gives it the source's positions again, so token i is predicted at the position of source token i.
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
        target_positions: Literal["following", "independent", "shared"] = "following",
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
        if target_positions != "following" and positions not in ("learned", "sinusoidal"):
            raise ValueError(
                f"target_positions is {target_positions}, which needs `positions` to be learned or sinusoidal"
            )
        self.windows, self.target_positions = windows or [], target_positions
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
            embedding = embedding + functional.embedding(self._position_indices(inputs, real), self.position_table)
        return embedding, real[..., None].to(embedding.dtype)

    def _position_indices(self, inputs: Tensor, real: Tensor) -> Tensor:
        if inputs.shape[1] > self.max_positions:
            raise ValueError(f"a sequence of {inputs.shape[1]} tokens exceeds max_positions ({self.max_positions})")
        indices = torch.arange(inputs.shape[1], device=inputs.device)
        in_target = (inputs == SEPARATOR).cumsum(1) > 0
        source, target = ((real & part).sum(1, keepdim=True) for part in (~in_target, in_target))
        if self.target_positions == "shared":
            indices = indices - source * in_target + self._offsets(torch.maximum(source, target))
        elif self.target_positions == "independent" and self.training:
            indices = indices + torch.where(in_target, self._offsets(target) - source, self._offsets(source))
        else:
            indices = indices + self._offsets(source + target)
        # Only padding can reach beyond the table.
        return indices.clamp(max=self.max_positions - 1)

    def _offsets(self, lengths: Tensor) -> Tensor:
        """Draw where runs of these `lengths` start in the table. In testing they start at 0."""
        if not self.training:
            return torch.zeros_like(lengths)
        # On the CPU, so that a seed gives the same offsets on every device.
        return (torch.rand(lengths.shape, device="cpu").to(lengths.device) * (self.max_positions - lengths + 1)).long()

    def forward(self, z: Tensor, embedding: Tensor, real: Tensor) -> Tensor:
        hidden, reach = z + embedding, self._reach()
        block = fused_block(self, self.heads, reach, hidden, real)
        if block:
            return block.apply(hidden, real)
        packing = self._packing(hidden, real)
        hidden = packing.pack(hidden)
        # Padding is on the right, so the causal mask already hides it from every real position.
        attended = attend(packing.unpack(self.attention_in(self.attention_norm(hidden))), self.heads, reach)
        hidden = hidden + self.attention_out(packing.pack(attended))
        hidden = hidden + self.mlp_out(functional.gelu(self.mlp_in(self.mlp_norm(hidden))))
        return packing.unpack(self.output_norm(hidden)) * real

    def _packing(self, hidden: Tensor, real: Tensor) -> Packing:
        """A subclass's own layer, or a hook, may need the positions."""
        is_usual = real.shape[:2] == hidden.shape[:2] and not real.requires_grad and has_plain_layers(self)
        return packing_of(real, hidden.shape[-1]) if is_usual else Packing()

    def linearize(self, z: Tensor, embedding: Tensor, real: Tensor) -> tuple[Callable[..., Tensor], Sequence[Tensor]]:
        """Return Jᵀv from activations that are computed once per backward solve.

        Autograd would recompute the attention weights and GELU's slope in every product, and cannot drop finished
        samples from its graph.
        """
        hidden, reach = z + embedding, self._reach()
        block = fused_block(self, self.heads, reach, hidden, real)
        if block:
            return block.linearize(hidden, real)
        saved = _activations(self, hidden, reach)
        return _TransposedProduct(self), [real, *saved]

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


def _activations(cell: TransformerCell, hidden: Tensor, reach: Reach | None) -> list[Tensor]:
    """Run the block on `hidden`, and return what `_TransposedProduct` needs, batch first."""
    normed, *attention_norm = _norm(cell.attention_norm, hidden)
    query, key, value = split_projection(cell.attention_in(normed), cell.heads).contiguous()
    weights, scale = attention_weights(query, key, reach), query.shape[-1] ** -0.5
    hidden = hidden + cell.attention_out(merge_heads(weights.mT @ value))
    normed, *mlp_norm = _norm(cell.mlp_norm, hidden)
    expanded = cell.mlp_in(normed)
    slopes = torch.ops.aten.gelu_backward(torch.ones_like(expanded), expanded)
    _, *output_norm = _norm(cell.output_norm, hidden + cell.mlp_out(functional.gelu(expanded)))
    return [scale * query, scale * key, value, weights, slopes, *attention_norm, *mlp_norm, *output_norm]


class _TransposedProduct:
    """Jᵀv from the `_activations`. It packs them anew whenever the solver has dropped samples."""

    def __init__(self, cell: TransformerCell) -> None:
        self.cell, self.packing = cell, Packing()
        self.real: Tensor | None = None
        self.of_tokens: list[Tensor] = []

    def __call__(self, v: Tensor, real: Tensor, *saved: Tensor) -> Tensor:
        cell, (scaled_query, scaled_key, value, weights, *of_tokens) = self.cell, saved
        if real is not self.real:
            self.real, self.packing = real, cell._packing(v, real)
            self.of_tokens = list(map(self.packing.pack, of_tokens))
        (slopes, *norms), pack, unpack = self.of_tokens, self.packing.pack, self.packing.unpack
        v = _back_through_norm(cell.output_norm, pack(v * real), norms[6:])
        v += _back_through_norm(cell.mlp_norm, (v @ cell.mlp_out.weight).mul_(slopes) @ cell.mlp_in.weight, norms[3:6])
        attended = unpack(v @ cell.attention_out.weight).unflatten(-1, (cell.heads, -1)).transpose(1, 2).contiguous()
        scores = (value @ attended.mT).mul_(weights)
        scores.addcmul_(weights, scores.sum(-2, keepdim=True), value=-1)
        parts = scores.mT @ scaled_key, scores @ scaled_query, weights @ attended
        projected = pack(torch.stack(parts).permute(1, 3, 0, 2, 4).flatten(2))
        return unpack(v.add_(_back_through_norm(cell.attention_norm, projected @ cell.attention_in.weight, norms[:3])))


def _norm(layer: nn.LayerNorm, inputs: Tensor) -> tuple[Tensor, ...]:
    """Return the layer's outputs, then what its derivative needs: the inputs, their mean and 1/deviation."""
    outputs, *statistics = torch.native_layer_norm(inputs, layer.normalized_shape, layer.weight, layer.bias, layer.eps)
    return outputs, inputs, *statistics


def _back_through_norm(layer: nn.LayerNorm, v: Tensor, saved: Sequence[Tensor]) -> Tensor:
    inputs, *statistics = saved
    only_the_inputs = (True, False, False)
    product: Tensor = torch.ops.aten.native_layer_norm_backward(
        v, inputs, layer.normalized_shape, *statistics, layer.weight, layer.bias, only_the_inputs
    )[0]
    return product
