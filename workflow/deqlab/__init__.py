"""Tests of what two papers claim about deep equilibrium models."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from deqlab.models.network import Network
    from deqlab.reporting.results import Results

Config = Mapping[str, Any] | str | PathLike[str]


def __getattr__(name: str) -> str:
    # Every job imports this package, and few need the package's metadata.
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def run(config: Config, *overlays: Config, cores: int | None = None) -> "Results":
    """Do what `deqlab run` does in the working folder, and return the run's tables.

    An interrupt stops the run once its training is saved, and the same call resumes it.

    Args:
        config: A mapping with the keys of a config file, such a file, or the name of a preset.
        overlays: More of those, each laid over the last.
        cores: How many to use. By default all.

    Raises:
        ValueError: The config has a mistake, and no job has started.
        RuntimeError: A job failed.
    """
    from deqlab.commands import from_python

    return from_python.run([config, *overlays], cores)


def load_model(path: str | PathLike[str]) -> "Network":
    """Rebuild a trained model, on the CPU and in eval mode. It takes prepared inputs, and `predict` takes raw ones.

    Args:
        path: A `model.safetensors` of a run or a publication.
    """
    # The Snakefile imports this package, and must not import torch.
    from deqlab.models.storage import load_network

    return load_network(path, may_compile=False)


def predict(path: str | PathLike[str], data: Any, batch_size: int = 250) -> "pd.DataFrame":
    """Run a stored model on new data, which is scaled and encoded as its training data was.

    Args:
        path: A `model.safetensors` that was trained on a table, arrays or images.
        data: For a table, a DataFrame or a CSV or Parquet file. For arrays, an array or an .npz file. For images, a
            file or an opened image, a list or a folder of them, or a uint8 array.
        batch_size: How many examples the model takes at once.

    Returns:
        A row for each example, in order and indexed from 0: its `prediction`, for classes each one's probability
        `p_<class>`, and for a folder the `file`. The answers are missing for an example on which the model diverged.
    """
    from deqlab import prediction

    return prediction.predict(path, data, batch_size)
