"""Running a stored model on new rows, arrays or images, prepared as its training data was."""

import warnings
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
from deqlab.io.tensors import read_header
from deqlab.migrations.models import recovered_preparation
from deqlab.models.storage import load_network
from deqlab.tasks.arrays import Arrays, scaled
from deqlab.tasks.names import listed, name_key, named_by, value_key
from deqlab.tasks.own_images.files import ImageReader, ImageSource
from deqlab.tasks.own_images.folders import walk
from deqlab.tasks.rows.encoding import MOST_DEVIATIONS, TOO_EXTREME
from deqlab.tasks.table import column_inputs
from deqlab.tasks.table.columns import as_text, mask_missing
from deqlab.tasks.table.file import read_table, tidy
from deqlab.tasks.table.numbers import read_numbers
from deqlab.tasks.task import check_volume

_IMAGE_SOURCES = (str, PathLike, Image.Image)
_MOST_CHANNELS = 4


@torch.no_grad()
def predict(path: str | PathLike[str], data: Any, batch_size: int = 250) -> pd.DataFrame:
    """See `deqlab.predict`."""
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}")
    network, header = load_network(path, may_compile=False), read_header(Path(path))
    if header.get("status", "ok") != "ok":
        raise InputError(f"{path} holds a model whose training diverged")
    preparation = header["preparation"] if "preparation" in header else recovered_preparation(Path(path), network)
    if preparation is None:
        raise InputError(
            f"{path} was trained on a task that makes its own inputs, and not on a table, arrays or images as deqlab "
            "reads them. Make the inputs as that task does, and pass them to deqlab.load_model(path)."
        )
    reader, fitted = preparation["reader"], preparation["inputs"]
    if reader == "images":
        inputs, files = _read_images(data, fitted)
    else:
        inputs, files = (_read_rows if reader == "table" else _read_arrays)(data, fitted), None
    if not len(inputs):
        raise InputError("there is no example to predict")

    parts = []
    for batch in torch.from_numpy(inputs).split(batch_size):
        settled = network.settle(batch)
        outputs = network.cell.readout(settled.state)
        # A solver hands back a finite state even for an example that it failed on.
        outputs[settled.diverged] = torch.nan
        parts.append(outputs)
    outputs = torch.cat(parts).double()
    outputs[~outputs.isfinite().flatten(1).all(1)] = torch.nan
    answers = (
        _classification_frame(outputs, preparation["classes"])
        if "classes" in preparation
        else _regression_frame(outputs, preparation)
    )
    return answers.assign(file=files) if files else answers


def _regression_frame(outputs: torch.Tensor, preparation: Mapping[str, Any]) -> pd.DataFrame:
    values = outputs.numpy() * preparation["target_scale"] + preparation["target_mean"]
    names = ["prediction"] if values.shape[1] == 1 else [f"prediction_{place}" for place in range(values.shape[1])]
    return pd.DataFrame(values, columns=names)


def _classification_frame(logits: torch.Tensor, names: list[str]) -> pd.DataFrame:
    are_numbers = all(name.removeprefix("-").isdecimal() and name == str(int(name)) for name in names)
    labels = np.array([int(name) for name in names] if are_numbers else names)[logits.argmax(-1).numpy()]
    probabilities = logits.softmax(-1).numpy()
    # With a label at each position, a cell of the frame holds one example's array.
    columns = {"prediction": list(labels)}
    columns |= {f"p_{name}": list(probabilities[..., output]) for output, name in enumerate(names)}
    frame = pd.DataFrame(columns)
    frame["prediction"] = frame.prediction.mask(np.isnan(probabilities).reshape(len(frame), -1).any(1))
    return frame


def _read_rows(data: Any, fitted: Mapping[str, Any]) -> NDArray[np.float32]:
    """Encode new rows. What each column holds was decided in training, so nothing is guessed from them."""
    columns = {column["name"]: column for column in fitted["columns"]}
    if isinstance(data, pd.DataFrame):
        source, frame = "the frame", data.reset_index(drop=True)
    elif isinstance(data, str | PathLike):
        source = str(data)
        frame = read_table(Path(data).expanduser(), next(iter(columns)), fitted["encoding"], keep_blank_rows=True)
    else:
        raise InputError(
            "this model was trained on a table, and takes a DataFrame or the path of a CSV or Parquet file, "
            f"with the columns {listed(list(columns))}"
        )
    given = {name: _column(frame, name, source) for name in columns}
    cells = {
        name: mask_missing(values if values.dtype.kind in "iuf" else tidy(values), fitted["missing"])
        for name, values in given.items()
    }
    delimiter = frame.attrs.get("delimiter")
    # Numbers among a frame's text are not read again: as text, 1.234 may be a thousand.
    ready = {name: _numbers_among_text(given[name]) for name in columns if "categories" not in columns[name]}
    quantities = {name: cells[name].drop(ready[name].index) for name in ready}
    numbers, _ = read_numbers(quantities, fitted["decimal"], delimiter, source, fitted["usual_decimal"])

    blocks = []
    for name, column in columns.items():
        place = f"{source}, column {name!r}"
        if "categories" in column:
            words = as_text(cells[name], fitted["decimal"] or ("," if delimiter == ";" else "."))
            values = _categories(words, column, fitted["spellings"] == "merge", place)
        elif name in numbers:
            values = mask_missing(pd.concat([numbers[name], ready[name]]).sort_index(), fitted["missing"])
            extreme = values[(values - column["mean"]).abs() > MOST_DEVIATIONS * column["scale"]]
            if len(extreme):
                raise InputError(f"{place}: {extreme.iloc[0]:g} {TOO_EXTREME}")
        else:
            word = cells[name][cells[name] != ""].iloc[0]
            raise InputError(f"{place} held numbers in training, and holds words such as {word!r}. Correct them.")
        blocks.append(column_inputs(values, column))
    return np.hstack(blocks)


def _column(frame: pd.DataFrame, name: str, source: str) -> pd.Series:
    matches = [column for column in frame.columns if name_key(str(column)) == name_key(name)]
    if len(matches) != 1:
        raise InputError(
            f"{source} must have one column {name!r}, as in training. It has: {listed(list(map(str, frame)))}"
        )
    kind = frame.attrs.get("unreadable", {}).get(matches[0])
    if kind:
        raise InputError(f"{source}, column {name!r} holds {kind}. Give each cell one number or word.")
    cells = frame[matches[0]]
    return cells.astype(object).infer_objects() if cells.dtype.name in ("object", "category") else cells


def _numbers_among_text(cells: pd.Series) -> pd.Series:
    is_number = cells.map(lambda cell: isinstance(cell, float)) if cells.dtype == object else []
    return cells.loc[is_number].astype(float)


def _categories(words: pd.Series, column: Mapping[str, Any], any_spelling: bool, place: str) -> pd.Series:
    """Return each cell as the category that it had in training, or as missing."""
    known = {name: name for name in column["categories"]} | column.get("dates", {})

    def category(word: str) -> str | None:
        # A reader that took 007 for a number has made it 7.
        matches = named_by(word, list(known))
        # Python writes True where a spreadsheet writes TRUE.
        if not matches and (any_spelling or word.lower() in ("true", "false")):
            matches = [name for name in known if value_key(name) == value_key(word)]
        return known[matches[0]] if len(matches) == 1 else None

    by_word = {word: category(word) for word in words[words != ""].unique()}
    unseen = [repr(word) for word, name in by_word.items() if name is None]
    if unseen:
        warnings.warn(f"{place}: not seen in training, and read as blank: {listed(unseen)}", stacklevel=2)
    return words.map(by_word | {"": column.get("blank")})


def _read_arrays(data: Any, fitted: Mapping[str, Any]) -> NDArray[np.float32]:
    is_file = isinstance(data, str | PathLike)
    values = Arrays(source=str(data), inputs=fitted["name"]).read_inputs() if is_file else _as_array(data)
    if values.dtype.kind not in "biuf":
        raise InputError(f"this model was trained on arrays, and takes an array of numbers, not of {values.dtype}")
    shape, given = tuple(fitted["shape"]), values.shape
    if shape[0] == 1 and values.ndim == len(shape):
        values = values[:, None]
    # With a label at each position, only the number of channels is fixed.
    fixed = 1 if fitted["any_size"] else len(shape)
    if values.ndim != len(shape) + 1 or values.shape[1 : fixed + 1] != shape[:fixed]:
        raise InputError(f"the array has shape {given}, and the model takes (examples, {', '.join(map(str, shape))})")
    if np.isnan(values).any() and (fitted["fill"] is None or values.shape[1:] != shape):
        raise InputError("the array holds NaN, and the model has no training mean to put in its place. Fill it in.")
    with np.errstate(over="ignore"):
        inputs = scaled(values, fitted)
    limit = np.finfo(np.float32).max if fitted["mean"] is None else MOST_DEVIATIONS
    extreme = np.abs(inputs) > limit
    if extreme.any():
        raise InputError(f"example {np.argwhere(extreme)[0, 0]}: the value {values[extreme][0]:g} {TOO_EXTREME}")
    return inputs


def _as_array(data: Any) -> NDArray[Any]:
    if isinstance(data, torch.Tensor):
        return data.detach().cpu().numpy()
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, data.data)
    if isinstance(data, pd.DataFrame) and all(dtype.kind in "biuf" for dtype in data.dtypes):
        return data.to_numpy(float, na_value=np.nan)
    parts = data if isinstance(data, list | tuple) else [data]
    if any(isinstance(part, Image.Image) and part.mode in ("P", "PA") for part in parts):
        raise InputError("a palette image holds indices, not pixels. Convert it as the training arrays' images were.")
    return np.asarray(data)


def _read_images(data: Any, fitted: Mapping[str, Any]) -> tuple[NDArray[np.float32], list[str] | None]:
    """Read images as in training, without a shift. Also return the files' names, if some came from a folder."""
    shape, names = tuple(fitted["shape"]), None
    data = [data] if isinstance(data, _IMAGE_SOURCES) else data
    if isinstance(data, Sequence | pd.Series) and all(isinstance(each, _IMAGE_SOURCES) for each in data):
        given = [each if isinstance(each, Image.Image) else Path(each).expanduser() for each in data]
        sources = [source for each in given for source in (_image_files(each) if _is_folder(each) else [each])]
        pixels = _read_pixels(sources, shape, fitted)
        names = list(map(str, sources)) if any(map(_is_folder, given)) else None
    else:
        pixels = _pixels_of_array(np.asarray(data), shape, fitted)
    return ((torch.tensor(pixels) / 255 - fitted["mean"]) / fitted["std"]).numpy(), names


def _pixels_of_array(pixels: NDArray[Any], shape: tuple[int, ...], fitted: Mapping[str, Any]) -> NDArray[np.uint8]:
    if pixels.dtype == np.uint8:
        if pixels.shape[1:] == shape or (1, *pixels.shape[1:]) == shape:
            return np.ascontiguousarray(pixels).reshape(-1, *shape)
        are_grey = pixels.ndim == 3 and pixels.shape[2] > _MOST_CHANNELS
        if are_grey or (pixels.ndim == 4 and 3 <= pixels.shape[3] <= _MOST_CHANNELS < pixels.shape[1]):
            return _read_pixels(list(map(Image.fromarray, pixels)), shape, fitted)
    raise InputError(
        "this model was trained on images, and takes files, a folder, opened images, or a uint8 array of shape "
        f"(examples, height, width), (examples, height, width, 3) or (examples, {', '.join(map(str, shape))}). "
        f"It was given {pixels.dtype} of shape {pixels.shape}."
    )


def _is_folder(source: ImageSource) -> TypeGuard[Path]:
    return isinstance(source, Path) and source.is_dir()


def _image_files(path: Path) -> list[Path]:
    folder = walk(path)
    for file in (file for below in folder.descendants() for file in below.unsupported):
        raise InputError(f"{file} is in a format that cannot be read. Convert or remove it.")
    if not folder.has_images():
        raise InputError(f"{path} holds no images.")
    return folder.images()


def _read_pixels(paths: Sequence[ImageSource], shape: tuple[int, ...], fitted: Mapping[str, Any]) -> NDArray[np.uint8]:
    channels, height, width = shape
    if channels not in (1, 3):
        raise InputError(f"images are grey or RGB, and this model takes {shape}. Pass them as a uint8 array.")
    check_volume("the number of images", len(paths), channels * height * width)
    whites = dict(fitted.get("whites", {}))
    reader = ImageReader(paths, (width, height), channels == 3, fitted.get("white"), fitted.get("background"), whites)
    reader.refuse_other_depths()
    return np.array([reader.read(path) for path in paths], np.uint8).reshape(-1, *shape)
