"""New images, from files, opened, or as bytes. They are read as in training, and not shifted."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from PIL import Image

from deqlab.core.errors import InputError
from deqlab.tasks.own_images.files import ImageReader, Source
from deqlab.tasks.own_images.folders import walk
from deqlab.tasks.task import check_volume

_SOURCES = (str, PathLike, Image.Image)
_MOST_CHANNELS = 4


def read_images(data: Any, fitted: Mapping[str, Any]) -> tuple[NDArray[np.float32], list[str] | None]:
    """Return the inputs, and the files' names if some came from a folder."""
    shape, names = tuple(fitted["shape"]), None
    data = [data] if isinstance(data, _SOURCES) else data
    if isinstance(data, Sequence | pd.Series) and all(isinstance(each, _SOURCES) for each in data):
        given = [each if isinstance(each, Image.Image) else Path(each).expanduser() for each in data]
        sources = [source for each in given for source in (_files(each) if _is_folder(each) else [each])]
        pixels = _read(sources, shape, fitted)
        names = list(map(str, sources)) if any(map(_is_folder, given)) else None
    else:
        pixels = _from_array(np.asarray(data), shape, fitted)
    return ((torch.tensor(pixels) / 255 - fitted["mean"]) / fitted["std"]).numpy(), names


def _from_array(pixels: NDArray[Any], shape: tuple[int, ...], fitted: Mapping[str, Any]) -> NDArray[np.uint8]:
    if pixels.dtype == np.uint8:
        if pixels.shape[1:] == shape or (1, *pixels.shape[1:]) == shape:
            return np.ascontiguousarray(pixels).reshape(-1, *shape)
        are_grey = pixels.ndim == 3 and pixels.shape[2] > _MOST_CHANNELS
        if are_grey or (pixels.ndim == 4 and 3 <= pixels.shape[3] <= _MOST_CHANNELS < pixels.shape[1]):
            return _read(list(map(Image.fromarray, pixels)), shape, fitted)
    raise InputError(
        "this model was trained on images, and takes files, a folder, opened images, or a uint8 array of shape "
        f"(examples, height, width), (examples, height, width, 3) or (examples, {', '.join(map(str, shape))}). "
        f"It was given {pixels.dtype} of shape {pixels.shape}."
    )


def _is_folder(source: Source) -> TypeGuard[Path]:
    return isinstance(source, Path) and source.is_dir()


def _files(path: Path) -> list[Path]:
    folder = walk(path)
    for file in (file for below in folder.descendants() for file in below.unsupported):
        raise InputError(f"{file} is in a format that cannot be read. Convert or remove it.")
    if not folder.has_images():
        raise InputError(f"{path} holds no images.")
    return folder.images()


def _read(paths: Sequence[Source], shape: tuple[int, ...], fitted: Mapping[str, Any]) -> NDArray[np.uint8]:
    channels, height, width = shape
    if channels not in (1, 3):
        raise InputError(f"images are grey or RGB, and this model takes {shape}. Pass them as a uint8 array.")
    check_volume("the number of images", len(paths), channels * height * width)
    whites = dict(fitted.get("whites", {}))
    reader = ImageReader(paths, (width, height), channels == 3, fitted.get("white"), fitted.get("background"), whites)
    reader.refuse_other_depths()
    return np.array([reader.read(path) for path in paths], np.uint8).reshape(-1, *shape)
