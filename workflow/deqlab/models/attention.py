"""Causal attention with a penalty on distance. Weights are indexed (batch, head, key, query)."""

import functools

import torch
from torch import Tensor
from torch.nn import functional

# Torch's fused CPU attention is slow until the tokens fill a vector register.
_FUSED_FROM = 16


def attend(projected: Tensor, heads: int, slopes: tuple[float, ...] | None) -> Tensor:
    """Attend with `projected`, which holds each token's query, key and value side by side."""
    if projected.is_cpu and projected.shape[1] < _FUSED_FROM:
        query, key, value = split_projection(projected, heads).contiguous()
        return merge_heads(attention_weights(query, key, slopes).mT @ value)
    query, key, value = split_projection(projected, heads)
    bias = None if slopes is None else _distance_bias(slopes, query.shape[2], query.dtype, query.device)
    return merge_heads(
        functional.scaled_dot_product_attention(query, key, value, attn_mask=bias, is_causal=bias is None)
    )


def attention_weights(query: Tensor, key: Tensor, slopes: tuple[float, ...] | None) -> Tensor:
    # Keys come first because torch's CPU softmax is slow along a short last axis.
    bias = _distance_bias(slopes or (0.0,), query.shape[2], query.dtype, query.device, keys_first=True)
    return torch.add(bias, key @ query.mT, alpha=query.shape[-1] ** -0.5).softmax(-2)


def split_projection(projected: Tensor, heads: int) -> Tensor:
    """Return queries, keys and values as a view of shape (3, batch, head, token, channel)."""
    return projected.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)


def merge_heads(values: Tensor) -> Tensor:
    return values.transpose(1, 2).flatten(2)


@functools.lru_cache(maxsize=128)
@torch.inference_mode(False)
def _distance_bias(
    slopes: tuple[float, ...], length: int, dtype: torch.dtype, device: torch.device, keys_first: bool = False
) -> Tensor:
    indices = torch.arange(length, device=device)
    distance = indices - indices[:, None] if keys_first else indices[:, None] - indices
    bias = -torch.tensor(slopes, dtype=dtype, device=device)[:, None, None] * distance
    return bias.masked_fill(distance < 0, -torch.inf)[None]
