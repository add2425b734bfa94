"""Jᵀv for the transformer cell, from activations that are computed once per backward solve.

Autograd would recompute the attention weights and GELU's slope in every product, and cannot drop
finished samples from its graph.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from deqlab.models.transformer.attention import Reach, attention_weights, merge_heads, split_projection

if TYPE_CHECKING:
    from deqlab.models.transformer import TransformerCell


def activations(cell: "TransformerCell", hidden: Tensor, reach: Reach | None) -> list[Tensor]:
    """Run the block on `hidden`, and return what `transposed_product` needs, batch first."""
    normed, *attention_norm = _norm(cell.attention_norm, hidden)
    query, key, value = split_projection(cell.attention_in(normed), cell.heads).contiguous()
    weights, scale = attention_weights(query, key, reach), query.shape[-1] ** -0.5
    hidden = hidden + cell.attention_out(merge_heads(weights.mT @ value))
    normed, *mlp_norm = _norm(cell.mlp_norm, hidden)
    expanded = cell.mlp_in(normed)
    slopes = torch.ops.aten.gelu_backward(torch.ones_like(expanded), expanded)
    _, *output_norm = _norm(cell.output_norm, hidden + cell.mlp_out(functional.gelu(expanded)))
    return [scale * query, scale * key, value, weights, slopes, *attention_norm, *mlp_norm, *output_norm]


def transposed_product(cell: "TransformerCell", v: Tensor, real: Tensor, *saved: Tensor) -> Tensor:
    scaled_query, scaled_key, value, weights, slopes, *norms = saved
    v = _back_through_norm(cell.output_norm, v * real, norms[6:])
    v += _back_through_norm(cell.mlp_norm, (v @ cell.mlp_out.weight).mul_(slopes) @ cell.mlp_in.weight, norms[3:6])
    attended = (v @ cell.attention_out.weight).unflatten(-1, (cell.heads, -1)).transpose(1, 2).contiguous()
    scores = (value @ attended.mT).mul_(weights)
    scores.addcmul_(weights, scores.sum(-2, keepdim=True), value=-1)
    parts = scores.mT @ scaled_key, scores @ scaled_query, weights @ attended
    projected = torch.stack(parts).permute(1, 3, 0, 2, 4).flatten(2)
    return v.add_(_back_through_norm(cell.attention_norm, projected @ cell.attention_in.weight, norms[:3]))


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
