"""New inputs for a model that was trained on arrays."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from PIL import Image

from deqlab.core.errors import InputError
from deqlab.tasks.arrays import Arrays, scaled
from deqlab.tasks.rows.extremes import MOST_DEVIATIONS, TOO_EXTREME


def read_arrays(data: Any, fitted: Mapping[str, Any]) -> NDArray[np.float32]:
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
    if (extreme := np.abs(inputs) > limit).any():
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
