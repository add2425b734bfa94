"""Tests of what two papers claim about deep equilibrium models."""

import sys
from os import PathLike
from typing import TYPE_CHECKING

from deqlab.core.moved import MovedModules

if TYPE_CHECKING:
    from deqlab.models.network import Network

sys.meta_path.append(MovedModules())


def load_model(path: str | PathLike[str]) -> "Network":
    """Rebuild a trained model from its `model.safetensors`, on the CPU and in eval mode."""
    # The Snakefile imports this package, and must not import torch.
    from deqlab.models.storage import load_network

    return load_network(path)
