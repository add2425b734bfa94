"""New images, from files or as bytes. They are read as in training, and not shifted."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from deqlab.core.errors import InputError
from deqlab.tasks.image_file import ImageReader
from deqlab.tasks.image_folder import walk
from deqlab.tasks.limits import check_volume


def read_images(data: Any, fitted: Mapping[str, Any]) -> tuple[NDArray[np.float32], pd.Index]:
    shape = tuple(fitted["shape"])
    data = [data] if isinstance(data, str | PathLike) else data
    if isinstance(data, Sequence) and all(isinstance(each, str | PathLike) for each in data):
        paths = [path for each in data for path in _files(Path(each).expanduser())]
        pixels, index = _read(paths, shape, fitted), pd.Index(map(str, paths), name="file")
    else:
        pixels = np.asarray(data)
        given, pixels = pixels.shape, pixels[:, None] if pixels.ndim == 3 and shape[0] == 1 else pixels
        if pixels.dtype != np.uint8 or pixels.shape[1:] != shape:
            raise InputError(
                "this model was trained on images, and takes files, a folder, or a uint8 array of shape "
                f"(examples, {', '.join(map(str, shape))}). It was given {pixels.dtype} of shape {given}."
            )
        index = pd.RangeIndex(len(pixels))
    return ((torch.tensor(pixels) / 255 - fitted["mean"]) / fitted["std"]).numpy(), index


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    folder = walk(path)
    for file in (file for below in folder.descendants() for file in below.unsupported):
        raise InputError(f"{file} is in a format that cannot be read. Convert or remove it.")
    if not folder.has_images():
        raise InputError(f"{path} holds no images.")
    return folder.images()


def _read(paths: list[Path], shape: tuple[int, ...], fitted: Mapping[str, Any]) -> NDArray[np.uint8]:
    channels, height, width = shape
    if height != width or channels not in (1, 3):
        raise InputError(f"files are read as squares, and this model takes {shape}. Pass the images as a uint8 array.")
    check_volume("the number of images", len(paths), channels * height * width)
    whites = dict(fitted.get("whites", {}))
    reader = ImageReader(paths, height, channels == 3, fitted.get("white"), fitted.get("background"), whites)
    reader.refuse_other_depths()
    return np.array([reader.read(path) for path in paths], np.uint8).reshape(-1, *shape)
