"""Blurred digits that come with their blur, so that a model can undo it."""

from typing import Literal, Self

import torch
from pydantic import Field, PositiveFloat, model_validator
from torch import Tensor
from torch.nn import functional

from deqlab.core.blur import blur_matrix
from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.mnist import Mnist
from deqlab.tasks.task import Split


class KnownBlur(Mnist):
    """An input has two channels: the blurred image, and at every pixel the σ that the model is told.

    Attributes:
        noise: Each pixel gets Gaussian noise of this times its value.
        sigma_error: The model is told the true σ times 1 + `sigma_error`.
        oversampling: Above 1, the image is interpolated to a grid that is so many times finer, blurred there, and
            averaged over each pixel. The data then does not come from the very matrix that the models invert.
    """

    shift: Literal["blur"] = "blur"
    mean: float = 0
    std: PositiveFloat = 1
    noise: float = Field(default=0.015, ge=0, le=1)
    sigma_error: float = Field(default=0, gt=-1, le=1)
    oversampling: int = Field(default=1, ge=1, le=16)

    @model_validator(mode="after")
    def _keeps_the_intensities(self) -> Self:
        if (self.mean, self.std) != (0, 1):
            raise ValueError("`mean` and `std` must stay 0 and 1: the blur is known for the plain intensities")
        return self

    def problem(self) -> Problem:
        digits = super().problem()
        return Problem(digits.kind, (2, *digits.input_shape[1:]), digits.n_outputs)

    def sharp_training_images(self) -> Tensor:
        return self.splits["train"].inputs[:, 0] / 255

    def _shifted(self, images: Examples, split: Split, level: float) -> Examples:
        blurred = super()._shifted(images, split, level).inputs  # It also checks the level.
        if self.oversampling > 1:
            matrix = _oversampled_blur(level, blurred.shape[-1], self.oversampling).to(blurred)
            blurred = matrix @ (images.inputs / 255) @ matrix.T
        draws = torch.randn(blurred.shape, generator=torch_stream("measurement", split, level))
        told = torch.full_like(blurred, level * (1 + self.sigma_error))
        return Examples(torch.cat([blurred * (1 + self.noise * draws), told], 1), images.targets)

    def picture(self, inputs: Tensor) -> Tensor:
        return inputs[:1].clamp(0, 1)

    def input_bound(self) -> float:
        raise ValueError("its Gaussian noise has no bound, which certified constants need")


def _oversampled_blur(sigma: float, side: int, factor: int) -> Tensor:
    """Return the matrix that interpolates one axis linearly, blurs it, and averages it back to `side` pixels."""
    finer = functional.interpolate(torch.eye(side, dtype=torch.float64)[None], scale_factor=factor, mode="linear")[0].T
    return (blur_matrix(factor * sigma, factor * side) @ finer).view(side, factor, side).mean(1)
