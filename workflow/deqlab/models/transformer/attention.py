"""Causal attention with a penalty on distance, and windows. Weights are indexed (batch, head, key, query)."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

# Torch's fused CPU attention is slow until the tokens fill a vector register.
_FUSED_FROM = 16


class Reach(NamedTuple):
    """How far back each head looks. A score loses slope × distance, and a window w hides all but the last w tokens."""

    slopes: tuple[float, ...]
    windows: tuple[int | None, ...]

    @staticmethod
    def unlimited(heads: int) -> "Reach":
        return Reach((0.0,) * heads, (None,) * heads)

    def penalties(self, length: int, dtype: torch.dtype, device: torch.device | str) -> Tensor:
        """Return what a score loses, by head and by the distance from key to query."""
        distance = torch.arange(length, device=device)
        windows = torch.tensor([window or length for window in self.windows], device=device)
        penalties = torch.tensor(self.slopes, dtype=dtype, device=device)[:, None] * distance
        return penalties.masked_fill(distance >= windows[:, None], torch.inf)


def attend(projected: Tensor, heads: int, reach: Reach | None) -> Tensor:
    """Attend with `projected`, which holds each token's query, key and value side by side."""
    if projected.is_cpu and projected.shape[1] < _FUSED_FROM:
        query, key, value = split_projection(projected, heads).contiguous()
        return merge_heads(attention_weights(query, key, reach).mT @ value)
    query, key, value = split_projection(projected, heads)
    bias = None if reach is None else _distance_bias(reach, query.shape[2], query.dtype, query.device)
    return merge_heads(
        functional.scaled_dot_product_attention(query, key, value, attn_mask=bias, is_causal=bias is None)
    )


def attention_weights(query: Tensor, key: Tensor, reach: Reach | None) -> Tensor:
    # Keys come first because torch's CPU softmax is slow along a short last axis.
    bias = _distance_bias(reach or Reach.unlimited(1), query.shape[2], query.dtype, query.device, keys_first=True)
    return torch.add(bias, key @ query.mT, alpha=query.shape[-1] ** -0.5).softmax(-2)


def split_projection(projected: Tensor, heads: int) -> Tensor:
    """Return queries, keys and values as a view of shape (3, batch, head, token, channel)."""
    return projected.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)


def merge_heads(values: Tensor) -> Tensor:
    return values.transpose(1, 2).flatten(2)


@functools.lru_cache(maxsize=128)
@torch.inference_mode(False)
def _distance_bias(
    reach: Reach, length: int, dtype: torch.dtype, device: torch.device, keys_first: bool = False
) -> Tensor:
    indices = torch.arange(length, device=device)
    distance = indices - indices[:, None] if keys_first else indices[:, None] - indices
    bias = -reach.penalties(length, dtype, device)[:, distance.abs()]
    return bias.masked_fill(distance < 0, -torch.inf)[None]
