"""The Gaussian blur as a matrix, which a task applies and a cell may undo."""

import torch
from torch import Tensor

_KERNEL_REACH = 4


def blur_matrix(sigma: float, size: int) -> Tensor:
    """Return, in float64, the convolution of one axis with a Gaussian that reaches 4σ, with zeros beyond the border."""
    radius = int(_KERNEL_REACH * sigma + 0.5)
    if radius == 0:
        return torch.eye(size, dtype=torch.float64)

    def gaussian(offsets: Tensor) -> Tensor:
        return torch.exp(-0.5 * (offsets.double() / sigma) ** 2) * (offsets.abs() <= radius)

    pixels = torch.arange(size)
    return gaussian(pixels[:, None] - pixels) / gaussian(torch.arange(-radius, radius + 1)).sum()


def blur(images: Tensor, sigma: float) -> Tensor:
    """Blur the last two axes."""
    down, across = (blur_matrix(sigma, size).to(images.dtype) for size in images.shape[-2:])
    return down @ images @ across
