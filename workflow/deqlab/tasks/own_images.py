"""A user's own images."""

from pathlib import Path

import numpy as np
from pydantic import Field

from deqlab.core.errors import InputError
from deqlab.tasks.examples import Examples
from deqlab.tasks.idx import idx_files, read_part
from deqlab.tasks.image_folder import class_files, read_image, subfolders
from deqlab.tasks.images import ImageTask, as_examples
from deqlab.tasks.limits import MAX_SIDE


class OwnImages(ImageTask):
    """`source` holds IDX files, one folder per class, or `train/` and `test/` with class folders.

    `size` and `colour` apply to class folders. IDX images are used as they are.
    """

    size: int = Field(28, gt=0, le=MAX_SIDE)
    colour: bool = False

    def files(self) -> list[Path]:
        return [self.folder]

    def read(self) -> tuple[Examples, Examples | None]:
        if idx_files(self.folder):
            return as_examples(*read_part(self.folder, "train")), as_examples(*read_part(self.folder, "t10k"))
        parts = subfolders(self.folder)
        train_folder = parts.get("train", self.folder)
        train = class_files(train_folder)
        if len(train) < 2:
            raise InputError(f"{train_folder} holds neither IDX files nor at least two class folders of images.")
        held_out = [parts[name] for name in ("test", "val", "valid", "validation") if name in parts]
        if train_folder == self.folder or not held_out:
            return self._load(train, list(train)), None
        test = class_files(held_out[0])
        if not test or test.keys() - train.keys():
            raise InputError(f"{held_out[0]} must hold class folders of images, named as in {train_folder}.")
        return self._load(train, list(train)), self._load(test, list(train))

    def _load(self, files: dict[str, list[Path]], classes: list[str]) -> Examples:
        images = [read_image(path, self.size, self.colour) for paths in files.values() for path in paths]
        labels = [classes.index(name) for name, paths in files.items() for _ in paths]
        return as_examples(np.stack(images), np.array(labels))
