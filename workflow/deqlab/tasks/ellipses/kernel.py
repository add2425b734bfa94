"""Painting millions of images of ellipses, as one numba kernel."""

import math

import numba
import numpy as np
from numpy.typing import NDArray


@numba.njit(error_model="numpy")
def paint(shapes: NDArray[np.float64], counts: NDArray[np.int64], centres: NDArray[np.float64]) -> NDArray[np.float32]:
    """Give image i the next `counts[i]` columns of `shapes`. Only the pixels around each ellipse are visited."""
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
    """Return the range of the pixels whose centres lie within `reach`. Unsigned, it spares numba a test at each."""
    low, high = (centre - reach + 1) * size / 2 - 0.5, (centre + reach + 1) * size / 2 - 0.5
    return np.uint64(max(math.ceil(low), 0)), np.uint64(max(min(math.floor(high) + 1, size), 0))
