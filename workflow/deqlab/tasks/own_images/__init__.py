"""A task made from a user's image files."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat

from deqlab.core.errors import InputError
from deqlab.problem import Problem
from deqlab.tasks.duplicates import first_copies
from deqlab.tasks.examples import Examples
from deqlab.tasks.idx import file_names, idx_files, read_part
from deqlab.tasks.images import ImageTask, as_examples, held_out_count
from deqlab.tasks.names import ambiguous_class_order, class_indices, listed
from deqlab.tasks.own_images.files import Background, ImageReader
from deqlab.tasks.own_images.folders import FolderLayout, find_layout
from deqlab.tasks.task import MAX_SIDE, check_volume

_INDIVIDUAL = re.compile(r"(patient|subject|participant|sub)[-_ ]?([0-9]+)(?![0-9])", re.IGNORECASE)


class OwnImages(ImageTask):
    """Classify images from folders or IDX files, with the options of `ImageTask`.

    IDX images are used as they are, so of the options here only `source` and `classes` apply to them.

    Attributes:
        source: A folder of IDX files, of one folder per class, or of `train/` and `test/` with class folders.
        classes: The folders' names, or the IDX labels, in the order of a model's outputs.
        size: Images are scaled and centre-cropped to a square of this side.
        colour: Read them as RGB, and not as grey.
        train_folder, test_folder: The names of the splits' folders, if they are unusual.
        layout: `classes` says that the top folders are classes, even if they look like splits.
        white: The value of white in files of more than 8 bits. By default the brightest pixel decides.
        background: What shows through transparent images: by default black, or white behind dark ink.
    """

    classes: list[str] | None = Field(None, min_length=2)
    size: int = Field(28, gt=0, le=MAX_SIDE)
    colour: bool = False
    train_folder: str | None = None
    test_folder: str | None = None
    layout: Literal["classes"] | None = None
    white: PositiveFloat | None = None
    background: Background | None = None

    def files(self) -> list[Path]:
        if self._idx:
            return [self._idx[name] for name in (*file_names("train"), *file_names("t10k")) if name in self._idx]
        return self._layout.files()

    def read(self) -> tuple[Examples, Examples | None]:
        train, test = self._read_in_source_order()
        if self.classes is None:
            return train, test
        labels = torch.cat([train.targets, test.targets] if test else [train.targets]).unique()
        names = [str(label) for label in labels.tolist()] if self._idx else self._layout.classes
        outputs = torch.tensor(class_indices(names, self.classes, self.source))

        def renumbered(part: Examples) -> Examples:
            return replace(part, targets=outputs[torch.searchsorted(labels, part.targets)])

        return renumbered(train), renumbered(test) if test else None

    def problem(self) -> Problem:
        problem = super().problem()
        return Problem(problem.kind, problem.input_shape, len(self.classes)) if self.classes else problem

    def weights_obstacle(self) -> str | None:
        return None if self.classes or self._idx else ambiguous_class_order(self._layout.classes, self.source)

    def _read_in_source_order(self) -> tuple[Examples, Examples | None]:
        if self._idx:
            return as_examples(*read_part(self.folder, "train")), as_examples(*read_part(self.folder, "t10k"))
        check_volume("size", len(self.files()), self.size**2 * (3 if self.colour else 1))
        self._refuse_small_classes()
        return self._load(self._layout.train), self._load(self._layout.test) if self._layout.test else None

    def class_names(self) -> list[str]:
        return self.classes or (super().class_names() if self._idx else self._layout.classes)

    def _file_options(self) -> dict[str, Any]:
        if self._idx:
            return {}
        return {"white": self.white, "background": self.background, "whites": self._reader.whites}

    def summary(self) -> str | None:
        # First, since it reads the images.
        counts = super().summary()
        if self._idx:
            return counts
        notes = [f"The test images are those of {self._layout.test_folder}."] if self._layout.test_folder else []
        people = {person for person in map(self._person, self.files()) if person}
        if people:
            notes.append(f"The paths name {len(people):,} people, as {min(people)}. Each one's images are a group.")
        notes += [f"White is {white:g} in {depth} files." for depth, white in self._reader.whites.items()]
        dark = self._reader.nearly_black
        if dark:
            notes.append(f"{len(set(dark)):,} of them come out nearly black, as {dark[0]}.")
        if self._layout.unread:
            notes.append(f"Not read: {listed(self._layout.unread)}.")
        return f"{counts}\n{' '.join(notes)}".strip()

    @cached_property
    def _idx(self) -> dict[str, Path]:
        return idx_files(self.folder)

    @cached_property
    def _layout(self) -> FolderLayout:
        return find_layout(self.folder, self.train_folder, self.test_folder, self.layout == "classes")

    @cached_property
    def _reader(self) -> ImageReader:
        return ImageReader(self.files(), self.size, self.colour, self.white, self.background)

    def _refuse_small_classes(self) -> None:
        for name, paths in zip(self._layout.classes, self._layout.train, strict=True):
            left = len(paths) - (0 if self._layout.test else held_out_count(len(paths), self.test_share))
            if left <= held_out_count(left, self.validation_share):
                raise InputError(
                    f"the class {name!r} of {self.source} has too few images ({len(paths)}): none is left to train on "
                    "once some are held out. Add more, or remove its folder."
                )

    def _load(self, classes: list[list[Path]]) -> Examples:
        paths = [path for paths in classes for path in paths]
        labels = np.repeat(np.arange(len(classes)), [len(paths) for paths in classes])
        examples = as_examples(np.stack([self._reader.read(path) for path in paths]), labels)
        if not self._groups:
            return examples
        return replace(examples, groups=torch.tensor([self._groups[path] for path in paths]))

    @cached_property
    def _groups(self) -> dict[Path, int]:
        """Return each file's group, or nothing if no path names a person."""
        paths = self.files()
        people = [self._person(path) for path in paths]
        groups = first_copies(person or path for person, path in zip(people, paths, strict=True))
        return dict(zip(paths, groups.tolist(), strict=True)) if any(people) else {}

    @cached_property
    def _people_are_classes(self) -> bool:
        return any(map(_INDIVIDUAL.match, self._layout.classes))

    def _person(self, path: Path) -> str | None:
        """Return "patient 12" for ill/Patient_012/a.png or ill/patient12_left.png, unless people are the classes."""
        if self._people_are_classes:
            return None
        parts = path.relative_to(Path(self.source).expanduser()).parts
        matches = (_INDIVIDUAL.match(part) for part in parts)
        return next((f"{match[1].lower()} {int(match[2])}" for match in matches if match), None)
