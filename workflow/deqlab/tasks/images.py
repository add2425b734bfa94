"""Image classification under a graded shift.

The shifts take images (batch, channels, height, width) in [0, 1], and change nothing at level 0.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Generator, Tensor
from torch.nn import functional

from deqlab.core.blur import blur
from deqlab.core.errors import InputError
from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.tasks.duplicates import connected_components, first_copies, input_fingerprints
from deqlab.tasks.examples import Examples
from deqlab.tasks.names import listed
from deqlab.tasks.task import Split, Task

ShiftName = Literal["blur", "blur_restored", "noise", "rotation", "contrast"]


def blur_restored(images: Tensor, sigma: float, _: Generator, reference: float = 0) -> Tensor:
    """Blur, then brighten each image until its norm is what a blur of `reference` leaves. Black stays black."""
    blurred = blur(images, sigma)
    wanted, left = (each.norm(dim=(1, 2, 3), p=2, keepdim=True) for each in (blur(images, reference), blurred))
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


class ImageShift(NamedTuple):
    apply: Callable[..., Tensor]
    level_name: str
    max_level: float


SHIFTS: dict[ShiftName, ImageShift] = {
    "blur": ImageShift(lambda images, sigma, _: blur(images, sigma), "blur σ", 1000),
    "blur_restored": ImageShift(blur_restored, "blur σ, contrast restored", 1000),
    "noise": ImageShift(noise, "noise σ", 1000),
    "rotation": ImageShift(rotation, "rotation (degrees)", 180),
    "contrast": ImageShift(contrast, "contrast lost", 1),
}


class ImageTask(Task):
    """Splits a set of images, shifts each by the level, and then standardises it.

    Attributes:
        source: The folder of the images.
        shift: What the level grades: the σ of a `blur` or of `noise`, the degrees of a `rotation`, or the share of
            `contrast` lost. `blur_restored` blurs, and then brightens the image again.
        reference_blur: `blur_restored` gives each image the norm that it has under a blur of this σ.
        mean, std: The model gets (pixel − mean) / std, for pixels in [0, 1].
        validation_share: The share of each class's training images that is held out for validation.
        test_share: The share of each class that is held out for testing, if the source has no test set.
        max_train, max_test: Caps on the size of the training split, and on that of each of the other two.
    """

    source: str
    shift: ShiftName = "blur"
    reference_blur: float = Field(default=0, ge=0, le=1000)
    mean: float = 0.5
    std: PositiveFloat = 0.5
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    test_share: float = Field(default=0.2, gt=0, lt=1)
    max_train: PositiveInt | None = None
    max_test: PositiveInt | None = None

    @abstractmethod
    def read(self) -> tuple[Examples, Examples | None]:
        """Return the source's images, as bytes (count, channels, height, width), and any test set."""

    @property
    def folder(self) -> Path:
        folder = Path(self.source).expanduser()
        if not folder.is_dir():
            remedy = f"Set {self.dataset}.source to bundled, download or a folder" if self.dataset else "Correct it"
            raise InputError(f"the source {folder} is not a folder. {remedy}.")
        return folder

    @cached_property
    def splits(self) -> dict[Split, Examples]:
        pool, test = self.read()
        if test is None:
            pool, test = self._split_stratified(pool, self.test_share)
        train, validation = self._split_stratified(pool, self.validation_share)
        copies = self._copies(input_fingerprints(test))
        if test.groups is None and len(np.unique(copies)) < len(test):
            # Copies of an image count once, though a shift's noise makes them differ.
            test = replace(test, groups=torch.from_numpy(copies))
        splits: dict[Split, Examples] = {
            "train": train[: self.max_train],
            "validation": validation[: self.max_test],
            "test": _shuffled(test)[: self.max_test],
        }
        for name, split in splits.items():
            if len(split) < 2:
                raise InputError(f"{self.source} has too few images to fill the {name} split. Add more.")
        return splits

    def _split_stratified(self, examples: Examples, share: float) -> tuple[Examples, Examples]:
        """Shuffle, and hold out `share` of every class: some sources are sorted by class.

        The copies of an image, and the images of a group, follow the first of them.
        """
        examples = _shuffled(examples)
        places = torch.arange(len(examples))
        groups = places if examples.groups is None else examples.groups
        firsts = torch.from_numpy(connected_components(self._copies(input_fingerprints(examples)), groups.numpy()))
        held_out = torch.zeros(len(examples), dtype=torch.bool)
        for label in examples.targets.unique():
            members = places[examples.targets == label]
            if len(firsts[members].unique()) == 1:
                # The class would be missing from one side. The preflight counts the overlap.
                firsts[members] = members
            rows = members[firsts[members] == members]
            if len(rows) > 1 or len(members) == 1:
                held_out[rows[: held_out_count(len(rows), share)]] = True
        return _shuffled(examples[~held_out[firsts]]), _shuffled(examples[held_out[firsts]])

    def _copies(self, fingerprints: Sequence[bytes]) -> NDArray[np.int64]:
        """Return, for each image, the first one with the same pixels."""
        return first_copies(fingerprints)

    def problem(self) -> Problem:
        classes = 1 + max(int(split.targets.max()) for split in self.splits.values())
        return Problem("classification", tuple(self.splits["train"].inputs.shape[1:]), classes)

    def examples(self, split: Split, level: float) -> Examples:
        return self._shifted(self.splits[split], split, level)

    def mixture_parts(self, split: Split, levels: Sequence[float]) -> list[Examples]:
        """Give each image one level, so that an epoch is one pass over the images."""
        images = self.splits[split]
        shares = [(images[index :: len(levels)], level) for index, level in enumerate(levels[: len(images)])]
        return [self._shifted(share, split, level) for share, level in shares]

    def probe_batch(self, level: float) -> Examples:
        return self._shifted(self.splits["validation"][:2], "validation", level)

    def _shifted(self, images: Examples, split: Split, level: float) -> Examples:
        shift = SHIFTS[self.shift]
        if not 0 <= level <= shift.max_level:
            raise ValueError(f"a level of {self.shift} lies between 0 and {shift.max_level:g}, not {level:g}")
        options = {"reference": self.reference_blur} if self.shift == "blur_restored" else {}
        shifted = shift.apply(images.inputs / 255, level, torch_stream("shift", split, level), **options)
        return Examples((shifted - self.mean) / self.std, images.targets, images.groups)

    def train_count(self) -> int:
        return len(self.splits["train"])

    def class_names(self) -> list[str]:
        return [str(label) for label in range(self.problem().n_outputs)]

    def preparation(self) -> dict[str, Any] | None:
        if self.overrides_inputs("_shifted", "splits"):
            return None
        inputs = {"shape": self.problem().input_shape, "mean": self.mean, "std": self.std, **self._file_options()}
        return {"reader": "images", "inputs": inputs, "classes": self.class_names()}

    def _file_options(self) -> dict[str, Any]:
        """Return what an `ImageReader` of new files must know of the training images."""
        return {}

    def summary(self) -> str | None:
        counts = ", ".join(f"{len(split):,} {name}" for name, split in self.splits.items())
        names, trained = self.class_names(), set(self.splits["train"].targets.tolist())
        untrained = [name for label, name in enumerate(names) if label not in trained]
        warning = f" Never in training: {listed(untrained)}." if untrained else ""
        return f"{len(names)} classes: {listed(names)}. Images: {counts}.{warning}"

    def headline(self) -> str:
        return "accuracy"

    def gram_obstacle(self) -> None:
        return None

    def level_name(self) -> str:
        return SHIFTS[self.shift].level_name

    def picture(self, inputs: Tensor) -> Tensor:
        return (inputs * self.std + self.mean).clamp(0, 1)

    def input_bound(self) -> float:
        return math.sqrt(math.prod(self.problem().input_shape)) * max(abs(self.mean), abs(1 - self.mean)) / self.std


def as_examples(images: NDArray[np.uint8], labels: NDArray[np.integer]) -> Examples:
    channels_first = images[:, None] if images.ndim == 3 else images
    return Examples(torch.tensor(channels_first), torch.tensor(labels, dtype=torch.int64))


def held_out_count(count: int, share: float) -> int:
    return max(1, round(share * count))


def _shuffled(examples: Examples) -> Examples:
    return examples[torch.randperm(len(examples), generator=torch_stream("split"))]
