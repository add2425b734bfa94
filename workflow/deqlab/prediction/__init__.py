"""Running a stored model on new rows, arrays or images, prepared as its training data was."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from deqlab.core.errors import InputError
from deqlab.io.tensors import read_header
from deqlab.migrations.models import recovered_preparation
from deqlab.models.storage import load_network
from deqlab.prediction.arrays import read_arrays
from deqlab.prediction.images import read_images
from deqlab.prediction.rows import read_rows


@torch.no_grad()
def predict(path: str | PathLike[str], data: Any, batch_size: int = 250) -> pd.DataFrame:
    """See `deqlab.predict`."""
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}")
    network, header = load_network(path), read_header(Path(path))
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
        inputs, files = read_images(data, fitted)
    else:
        inputs, files = (read_rows if reader == "table" else read_arrays)(data, fitted), None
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
    answers = _classes(outputs, preparation["classes"]) if "classes" in preparation else _numbers(outputs, preparation)
    return answers.assign(file=files) if files else answers


def _numbers(outputs: torch.Tensor, preparation: Mapping[str, Any]) -> pd.DataFrame:
    values = outputs.numpy() * preparation["target_scale"] + preparation["target_mean"]
    names = ["prediction"] if values.shape[1] == 1 else [f"prediction_{place}" for place in range(values.shape[1])]
    return pd.DataFrame(values, columns=names)


def _classes(logits: torch.Tensor, names: list[str]) -> pd.DataFrame:
    are_numbers = all(name.removeprefix("-").isdecimal() and name == str(int(name)) for name in names)
    labels = np.array([int(name) for name in names] if are_numbers else names)[logits.argmax(-1).numpy()]
    probabilities = logits.softmax(-1).numpy()
    # With a label at each position, a cell of the frame holds one example's array.
    columns = {"prediction": list(labels)}
    columns |= {f"p_{name}": list(probabilities[..., output]) for output, name in enumerate(names)}
    frame = pd.DataFrame(columns)
    frame["prediction"] = frame.prediction.mask(np.isnan(probabilities).reshape(len(frame), -1).any(1))
    return frame
