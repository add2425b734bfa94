"""Tests of what two papers claim about deep equilibrium models."""

from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from deqlab.models.network import Network


def load_model(path: str | PathLike[str]) -> "Network":
    """Rebuild a trained model from its `model.safetensors`, on the CPU and in eval mode.

    It takes prepared inputs. `predict` takes raw ones.
    """
    # The Snakefile imports this package, and must not import torch.
    from deqlab.models.storage import load_network

    return load_network(path)


def predict(path: str | PathLike[str], data: Any, batch_size: int = 250) -> "pd.DataFrame":
    """Run the model in `path` on new rows, arrays or images, which are scaled and encoded as its training data was.

    The result has a row for each example, in order and indexed from 0: its `prediction`, and for classes each one's
    probability `p_<class>`. They are missing for an example on which the model diverged.
    """
    from deqlab import prediction

    return prediction.predict(path, data, batch_size)
