"""Sparse-angle CT: recover an image from its noisy sinogram."""

from abc import abstractmethod
from typing import Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, model_validator
from torch import Tensor

from deqlab.core.radon import Geometry, Radon, radon
from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.loss_constants import LossConstants, of_mean_distance
from deqlab.tasks.task import MAX_SIDE, ExampleCount, Split, Task, check_volume

# Certified constants need a bounded input domain.
_NOISE_CLIP = 4.0
_MAX_RAYS = 4_096
_MAX_CROSSINGS = 10**9


class Tomography(Task):
    """Recover an image from its sinogram, under the mean ℓ1 loss. The task has no shift, so it ignores the level.

    Attributes:
        size: An image's side, in pixels.
        angles, beams: The number of directions, and of parallel beams in each.
        noise: Each measurement gets Gaussian noise of this times its value.
        train_size, test_size: The number of training images, and that of each of the other two splits.
    """

    size: int = Field(128, ge=4, le=MAX_SIDE)
    angles: int = Field(30, gt=0, le=_MAX_RAYS)
    beams: int = Field(183, ge=2, le=_MAX_RAYS)
    noise: NonNegativeFloat = 0.015
    train_size: ExampleCount
    test_size: ExampleCount

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.size * self.angles * self.beams > _MAX_CROSSINGS:
            raise ValueError(
                f"size × angles × beams, which sizes the operator, exceeds the limit of {_MAX_CROSSINGS:,}"
            )
        for key in ("train_size", "test_size"):
            check_volume(f"{key}, size, angles or beams", getattr(self, key), self.size**2 + self.angles * self.beams)
        return self

    @abstractmethod
    def images(self, split: Split, count: int) -> Tensor:
        """Return the first `count` images of a split, as (count, size, size) in [0, 1]."""

    def fresh_images(self, count: int, rng: np.random.Generator) -> Tensor:
        """Return `count` new, independent draws from the distribution of `images`. A streamed bound needs them."""
        raise ValueError(f"{type(self).__name__} has no fresh_images(), which a streamed sample needs")

    def operator(self) -> Radon:
        return radon(Geometry(self.size, self.angles, self.beams))

    def problem(self) -> Problem:
        return Problem("tomography", (self.angles, self.beams), self.size**2)

    def examples(self, split: Split, level: float) -> Examples:
        return self._measure(split, self.train_size if split == "train" else self.test_size)

    def probe_batch(self, level: float) -> Examples:
        return self._measure("test", 2)

    def fresh_examples(self, count: int, rng: np.random.Generator) -> Examples:
        noise = rng.standard_normal((count, self.angles, self.beams), dtype=np.float32)
        return self._with_sinograms(self.fresh_images(count, rng), torch.from_numpy(noise))

    def _measure(self, split: Split, count: int) -> Examples:
        noise = torch.randn(count, self.angles, self.beams, generator=torch_stream("ct noise", split))
        return self._with_sinograms(self.images(split, count), noise)

    def _with_sinograms(self, images: Tensor, noise: Tensor) -> Examples:
        images = images.flatten(1)
        clean = self.operator().project(images).reshape(noise.shape)
        return Examples(clean * (1 + self.noise * noise.clamp(-_NOISE_CLIP, _NOISE_CLIP)), images)

    def train_count(self) -> int:
        return self.train_size

    def input_bound(self) -> float:
        # The operator is non-negative, so the white image has the largest sinogram.
        white = self.operator().project(torch.ones(1, self.size**2, dtype=torch.float64))
        return (1 + _NOISE_CLIP * self.noise) * float(white.norm())

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - targets).abs().mean(1)

    def loss_constants(self, problem: Problem, output_bound: float) -> LossConstants:
        return of_mean_distance(problem.n_outputs, output_bound)

    def score(self, outputs: Tensor, batch: Examples) -> dict[str, Tensor]:
        return {"psnr": -10 * (outputs - batch.targets).square().mean(1).log10()}
