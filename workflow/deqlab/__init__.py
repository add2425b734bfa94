"""Tests of what two papers claim about deep equilibrium models."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deqlab.models.network import Network


def load_model(path: str | PathLike[str]) -> "Network":
    """Rebuild a trained model from its `model.safetensors`, on the CPU and in eval mode."""
    # The Snakefile imports this package, and must not import torch.
    from deqlab.models.storage import load_network

    return load_network(path)
