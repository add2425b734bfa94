"""Fixed maps from an image to the certified classifier's input. They use no data, so they cost no KL."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from deqlab.tasks.shifts import blur

_ORIENTATIONS = 8
_GRID = 7
_CHUNK = 2_000


def pixels(images: Tensor) -> Tensor:
    return images.flatten(1)


def edges(images: Tensor) -> Tensor:
    """Return the strength of edges in 8 directions, pooled on a 7 × 7 grid, standardised per image."""
    return torch.cat([_edges(chunk.mean(1, keepdim=True)) for chunk in images.split(_CHUNK)])


def _edges(images: Tensor) -> Tensor:
    down, right = torch.gradient(images, dim=(2, 3))
    directions = torch.arange(_ORIENTATIONS).view(-1, 1, 1) * 2 * math.pi / _ORIENTATIONS
    # The gradient's size, shared out among the directions near its own.
    size = torch.hypot(down, right)
    closeness = ((right * directions.cos() + down * directions.sin()) / size.clamp(min=1e-12)).relu() ** 4
    smooth = blur(size * closeness, images.shape[-1] / _GRID / 3, torch.Generator())
    pooled = functional.adaptive_avg_pool2d(smooth, _GRID).sqrt().flatten(1)
    return functional.layer_norm(pooled, pooled.shape[1:])


FEATURES = {"pixels": pixels, "edges": edges}
