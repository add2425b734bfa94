"""CT on generated images of random ellipses."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deqlab.seeding import numpy_stream
from deqlab.tasks.task import ExampleCount, Split
from deqlab.tasks.tomography import Tomography

_MEAN_COUNT, _MAX_COUNT = 40, 70


class Ellipses(Tomography):
    train_size: ExampleCount = 10_000
    test_size: ExampleCount = 1_000

    def images(self, split: Split, count: int) -> Tensor:
        rng, centres = numpy_stream("ellipses", split), self.operator().geometry.pixel_centres()
        return torch.from_numpy(np.stack([_draw_image(rng, centres) for _ in range(count)]))

    def fresh_images(self, count: int, rng: np.random.Generator) -> Tensor:
        # Here, since only a streamed sample repays loading and compiling it.
        from deqlab.tasks.ellipses.kernel import paint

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
