"""CT on the ground-truth slices of LoDoPaB-CT (Leuschner et al., 2021)."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from deqlab.core.errors import InputError
from deqlab.tasks.ellipses import Ellipses
from deqlab.tasks.task import Split
from deqlab.tasks.tomography import Tomography

_SIDE = 362
# The last file of each split is padded with blank slices beyond these counts.
_TRAIN_SLICES, _TEST_SLICES = 35_820, 3_553


class Lodopab(Tomography):
    """Slices of human chests, scaled to `size`, with the options of `Tomography`.

    Attributes:
        source: A folder with the unpacked `ground_truth_<split>_NNN.hdf5` files at any depth.
    """

    dataset = "lodopab"
    source: str
    train_size: int = Field(20_000, gt=0, le=_TRAIN_SLICES)
    test_size: int = Field(2_000, gt=0, le=_TEST_SLICES)

    def files(self) -> list[Path]:
        return self._files("train", self.train_size) + self._files("test", self.test_size)

    def stand_in(self) -> Ellipses:
        return Ellipses(**self.model_dump(exclude={"source"}))

    def images(self, split: Split, count: int) -> Tensor:
        parts: list[Tensor] = []
        for path in self._files(split, count):
            with _slices(path) as data:
                # The files index a slice by (x, y), and an image goes by (row, column).
                slices = torch.from_numpy(data[: count - sum(map(len, parts))]).float().mT
            if not ((slices >= 0) & (slices <= 1)).all():
                raise InputError(f"{path} holds values outside [0, 1], so it is not LoDoPaB-CT. Unpack it again.")
            parts.append(functional.interpolate(slices[:, None], self.size, mode="bilinear", antialias=True)[:, 0])
        return torch.cat(parts).clamp(0, 1)

    def _files(self, split: Split, count: int) -> list[Path]:
        """Return the files, numbered from 000 without a gap, that hold a split's first `count` slices."""
        folder = Path(self.source).expanduser()
        present = {path.name: path for path in folder.rglob(f"ground_truth_{split}_*.hdf5")}
        paths: list[Path] = []
        held = 0
        while held < count:
            name = f"ground_truth_{split}_{len(paths):03}.hdf5"
            if name not in present:
                raise InputError(
                    f"{folder / name} is missing, and the files before it hold {held} of the {count} slices needed. "
                    f"Unpack ground_truth_{split}.zip there, or set lodopab.source to download."
                )
            with _slices(present[name]) as data:
                held += len(data)
            paths.append(present[name])
        return paths


@contextmanager
def _slices(path: Path) -> Iterator[h5py.Dataset]:
    try:
        with h5py.File(path, "r") as file:
            if file["data"].shape[1:] != (_SIDE, _SIDE):
                raise InputError(f"{path} does not hold {_SIDE} × {_SIDE} slices, so it is not LoDoPaB-CT.")
            yield file["data"]
    except (OSError, KeyError) as error:
        raise InputError(f"{path} is damaged, or has no dataset `data` ({error}). Unpack it again.") from error
