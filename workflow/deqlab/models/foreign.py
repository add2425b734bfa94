"""Weights that were trained elsewhere: a cell's state dict in a safetensors file."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from deqlab.core.errors import InputError
from deqlab.models.network import Network


def load_foreign_weights(network: Network, path: Path) -> None:
    """One of our own model files serves too."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        weights = load_file(path)
    except SafetensorError as error:
        raise InputError(
            f"{path} is no safetensors file ({error}). Write it with safetensors.torch.save_file."
        ) from None
    if bad := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
        raise InputError(f"{path} holds values that are not finite, in {bad[0]}")
    is_ours = weights.keys() != network.cell.state_dict().keys() and any(name.startswith("cell.") for name in weights)
    try:
        network.start_from(weights if is_ours else {f"cell.{name}": tensor for name, tensor in weights.items()})
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the cell: {' '.join(str(error).split()[5:])}") from None
