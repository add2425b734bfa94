"""CT on generated images of random ellipses."""

import math

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deqlab.seeding import numpy_stream
from deqlab.tasks.task import ExampleCount, Split
from deqlab.tasks.tomography import Tomography

_MEAN_COUNT, _MAX_COUNT = 40, 70


class Ellipses(Tomography):
    """Images that are sums of about 40 random ellipses, with the options of `Tomography`."""

    train_size: ExampleCount = 10_000
    test_size: ExampleCount = 1_000

    def images(self, split: Split, count: int) -> Tensor:
        rng, centres = numpy_stream("ellipses", split), self.operator().geometry.pixel_centres()
        return torch.from_numpy(np.stack([_draw_image(rng, centres) for _ in range(count)]))

    def fresh_images(self, count: int, rng: np.random.Generator) -> Tensor:
        counts = np.minimum(rng.poisson(_MEAN_COUNT, count), _MAX_COUNT)
        centres = self.operator().geometry.pixel_centres()
        return torch.from_numpy(paint(_draw_shapes(rng, counts.sum()), counts, centres))


def _draw_shapes(rng: np.random.Generator, count: int) -> NDArray[np.float64]:
    """Return a column for each ellipse: its two half-axes, its centre, its angle and its intensity."""
    axes, centres = rng.exponential(0.2, (2, count)), rng.uniform(-0.9, 0.9, (2, count))
    return np.vstack([axes, centres, rng.uniform(0, np.pi, count), rng.uniform(-0.4, 1, count)])


def _draw_image(rng: np.random.Generator, centres: NDArray[np.float64]) -> NDArray[np.float32]:
    """Sum min(Poisson(40), 70) ellipses, drop negative values, and scale to [0, 1]."""
    shapes = _draw_shapes(rng, min(rng.poisson(_MEAN_COUNT), _MAX_COUNT))
    major, minor, centre_x, centre_y, angle, intensity = shapes[:, :, None, None]
    x, y = centres - centre_x, centres[:, None] - centre_y
    cos, sin = np.cos(angle), np.sin(angle)
    inside = ((x * cos + y * sin) / major) ** 2 + ((y * cos - x * sin) / minor) ** 2 <= 1
    image = (inside * intensity).sum(0).clip(min=0)
    return np.asarray(image / (image.max() or 1), dtype=np.float32)


@numba.njit(error_model="numpy")
def paint(shapes: NDArray[np.float64], counts: NDArray[np.int64], centres: NDArray[np.float64]) -> NDArray[np.float32]:
    """Do what `_draw_image` does, fast enough for millions of images: only the pixels around each ellipse are visited.

    Image i gets the next `counts[i]` columns of `shapes`.
    """
    size = len(centres)
    images, image, first = np.empty((len(counts), size, size), np.float32), np.empty((size, size)), 0
    for index, count in enumerate(counts):
        image[:] = 0
        for shape in range(first, first + count):
            major, minor = shapes[0, shape], shapes[1, shape]
            centre_x, centre_y = shapes[2, shape], shapes[3, shape]
            cos, sin, intensity = math.cos(shapes[4, shape]), math.sin(shapes[4, shape]), shapes[5, shape]
            left, right = _span(centre_x, math.sqrt((major * cos) ** 2 + (minor * sin) ** 2), size)
            top, bottom = _span(centre_y, math.sqrt((major * sin) ** 2 + (minor * cos) ** 2), size)
            per_major, per_minor = 1 / major, 1 / minor
            for row in range(top, bottom):
                y = centres[row] - centre_y
                for column in range(left, right):
                    x = centres[column] - centre_x
                    along, across = (x * cos + y * sin) * per_major, (y * cos - x * sin) * per_minor
                    image[row, column] += intensity * (along * along + across * across <= 1)
        first += count
        brightest = image.max()
        scale = 1 / brightest if brightest > 0 else 0.0
        for row in range(size):
            for column in range(size):
                images[index, row, column] = max(image[row, column], 0) * scale
    return images


@numba.njit(inline="always")
def _span(centre: float, reach: float, size: int) -> tuple[np.uint64, np.uint64]:
    """Return the range of pixels whose centres lie within `reach`. Unsigned, so numba tests for no negative index."""
    low, high = (centre - reach + 1) * size / 2 - 0.5, (centre + reach + 1) * size / 2 - 0.5
    return np.uint64(max(math.ceil(low), 0)), np.uint64(max(min(math.floor(high) + 1, size), 0))
