"""Weights that were trained elsewhere: a cell's state dict in a safetensors file."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from deqlab.core.errors import InputError
from deqlab.models.network import Network


def load_foreign_weights(network: Network, path: Path) -> None:
    """One of our own model files serves too. Values take the cell's precision, which only float64 can exceed."""
    weights, stands_for = _read(path)
    names = weights.keys() | stands_for.keys()
    prefix = "cell.model." if network.is_plain else "cell."
    inner = network.get_submodule(prefix.rstrip("."))
    is_ours = not names <= inner.state_dict().keys() and any(name.startswith(prefix) for name in names)
    module = network if is_ours else inner
    if is_ours and all(name.startswith(prefix) for name in names):
        module = inner
        weights = {name.removeprefix(prefix): tensor for name, tensor in weights.items()}
        stands_for = {name.removeprefix(prefix): kept.removeprefix(prefix) for name, kept in stands_for.items()}

    own = module.state_dict()
    for name in own.keys() - weights.keys():
        if stands_for.get(name) in weights and not _is_part_of_another(name, own, weights):
            weights[name] = weights[stands_for[name]]
    if misfit := _misfit(own, weights):
        raise InputError(f"{path} does not fit the cell: {misfit}")
    converted = {name: _converted(path, name, tensor, own[name].dtype) for name, tensor in weights.items()}
    module.load_state_dict(converted, strict=False)
    loaded = module.state_dict()
    for name, tensor in converted.items():
        if not torch.equal(loaded[name].cpu(), tensor):
            raise InputError(f"{path} does not fit the cell: it ties {name} to a weight with other values in the file")
    if module is network.cell:
        network.start_from({f"cell.{name}": tensor for name, tensor in loaded.items()})


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Return the tensors, and for each tied name that `save_model` left out, the name that it kept."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        with safe_open(path, framework="pt") as file:
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return weights, {name: kept for name, kept in (file.metadata() or {}).items() if kept in weights}
    except SafetensorError as error:
        raise InputError(
            f"{path} is no safetensors file ({error}). Write it with safetensors.torch.save_model."
        ) from None


def _is_part_of_another(name: str, own: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> bool:
    """Say whether loading `weights` fills the cell's tensor `name` too, since it lies in the memory of one of them."""
    storage = own[name].untyped_storage()
    return any(
        tensor.untyped_storage().data_ptr() == storage.data_ptr() and tensor.nbytes == storage.nbytes()
        for other, tensor in own.items()
        if other in weights
    )


def _misfit(own: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> str:
    missing = [name for name in own if name not in weights and not _is_part_of_another(name, own, weights)]
    faults = [f"it lacks {', '.join(missing)}"] if missing else []
    if unknown := sorted(weights.keys() - own.keys()):
        faults.append(f"the cell has no {', '.join(unknown)}")
    for name, tensor in own.items():
        if name in weights and weights[name].shape != tensor.shape:
            faults.append(f"{name} has shape {tuple(weights[name].shape)}, and the cell needs {tuple(tensor.shape)}")
    return "; ".join(faults)


def _converted(path: Path, name: str, tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Return `tensor` as `dtype`, or raise if that takes more than rounding."""
    if tensor.is_complex() and not dtype.is_complex:
        raise InputError(f"{path} holds complex numbers in {name}, where the cell has {dtype}")
    converted = tensor.to(dtype)
    if not converted.isfinite().all():
        raise InputError(f"{path} holds values that are not finite in {dtype}, in {name}")
    if not (dtype.is_floating_point or dtype.is_complex) and not torch.equal(converted.double(), tensor.double()):
        raise InputError(f"{path} holds values in {name} that the cell's {dtype} cannot")
    return converted
