"""CT on generated images of random ellipses."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from deqlab.core.seeding import numpy_stream
from deqlab.tasks.limits import ExampleCount
from deqlab.tasks.task import Split
from deqlab.tasks.tomography import Tomography


class Ellipses(Tomography):
    train_size: ExampleCount = 10_000
    test_size: ExampleCount = 1_000

    def images(self, split: Split, count: int) -> Tensor:
        rng, centres = numpy_stream("ellipses", split), self.operator().geometry.pixel_centres()
        return torch.from_numpy(np.stack([_draw_image(rng, centres) for _ in range(count)]))


def _draw_image(rng: np.random.Generator, centres: NDArray[np.float64]) -> NDArray[np.float32]:
    """Sum min(Poisson(40), 70) ellipses, drop negative values, and scale to [0, 1]."""
    count = min(rng.poisson(40), 70)
    major, minor = rng.exponential(0.2, (2, count, 1, 1))
    centre_x, centre_y = rng.uniform(-0.9, 0.9, (2, count, 1, 1))
    angle = rng.uniform(0, np.pi, (count, 1, 1))
    intensity = rng.uniform(-0.4, 1, (count, 1, 1))
    x, y = centres - centre_x, centres[:, None] - centre_y
    cos, sin = np.cos(angle), np.sin(angle)
    inside = ((x * cos + y * sin) / major) ** 2 + ((y * cos - x * sin) / minor) ** 2 <= 1
    image = (inside * intensity).sum(0).clip(min=0)
    return np.asarray(image / (image.max() or 1), dtype=np.float32)
