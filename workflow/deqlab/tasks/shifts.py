"""Graded shifts of images (batch, channels, height, width) in [0, 1]. Level 0 changes nothing."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from torch import Generator, Tensor
from torch.nn import functional

from deqlab.core.blur import blur_matrix

ShiftName = Literal["blur", "blur_restored", "noise", "rotation", "contrast"]


def blur(images: Tensor, sigma: float, _: Generator) -> Tensor:
    down, across = (blur_matrix(sigma, size).to(images.dtype) for size in images.shape[-2:])
    return down @ images @ across


def blur_restored(images: Tensor, sigma: float, generator: Generator, reference: float = 0) -> Tensor:
    """Blur, then brighten each image until its norm is what a blur of `reference` leaves. Black stays black."""
    blurred = blur(images, sigma, generator)
    wanted, left = (
        each.norm(dim=(1, 2, 3), p=2, keepdim=True) for each in (blur(images, reference, generator), blurred)
    )
    return (blurred * (wanted / left.clamp(min=torch.finfo(images.dtype).tiny))).clamp(max=1)


def noise(images: Tensor, deviation: float, generator: Generator) -> Tensor:
    """Add Gaussian noise, and clip to [0, 1]."""
    return (images + deviation * torch.randn(images.shape, generator=generator)).clamp(0, 1)


def rotation(images: Tensor, degrees: float, generator: Generator) -> Tensor:
    """Turn each image by `degrees`, clockwise or anticlockwise at random."""
    angles = math.radians(degrees) * (2.0 * torch.randint(2, (len(images),), generator=generator) - 1)
    aspect = images.shape[-2] / images.shape[-1]
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    transform = torch.stack([cos, -sin * aspect, zero, sin / aspect, cos, zero], 1).view(-1, 2, 3)
    grid = functional.affine_grid(transform, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


def contrast(images: Tensor, loss: float, _: Generator) -> Tensor:
    """Move each pixel the share `loss` of the way to its image's mean."""
    return torch.lerp(images, images.mean((1, 2, 3), keepdim=True), loss)


class Shift(NamedTuple):
    apply: Callable[..., Tensor]
    level_name: str
    max_level: float


SHIFTS: dict[ShiftName, Shift] = {
    "blur": Shift(blur, "blur σ", 1000),
    "blur_restored": Shift(blur_restored, "blur σ, contrast restored", 1000),
    "noise": Shift(noise, "noise σ", 1000),
    "rotation": Shift(rotation, "rotation (degrees)", 180),
    "contrast": Shift(contrast, "contrast lost", 1),
}
