"""Model files, which hold all that is needed to rebuild a network, and files of weights that were trained elsewhere."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from deqlab.core.errors import InputError
from deqlab.io.tensors import read_tensors, write_tensors
from deqlab.migrations.settings import upgraded_model_header
from deqlab.models.cell import build_cell, made_up_inputs
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.plain import Plain, build_plain
from deqlab.models.policy import build_policy
from deqlab.problem import Problem
from deqlab.seeding import seed_globals, seeded


@dataclass(frozen=True)
class Blueprint:
    """A network without its weights. `cell` and `policy` are mappings of a `class` and its options.

    `iteration` holds the fields of an `Iteration` that differ from their defaults.
    """

    problem: Problem
    cell: Mapping[str, Any]
    policy: Mapping[str, Any]
    iteration: Mapping[str, Any] = field(default_factory=dict)

    def build(self) -> Network:
        is_plain = self.policy["class"] == f"{Plain.__module__}:{Plain.__name__}"
        cell = (build_plain if is_plain else build_cell)(self.cell, self.problem)
        network = Network(cell, build_policy(self.policy), Iteration(**self.iteration))
        # A cell may need other inputs than these made-up ones. Its policy then adapts to the first real batch.
        with suppress(Exception):
            network.policy.adapt(network.cell, made_up_inputs(self.problem))
        return network

    def initialise(self, seed: int) -> Network:
        """Build the network with the initial weights that every variant of `seed` shares."""
        seed_globals("weights", seed)
        return self.build()


def save_network(path: Path, network: Network, blueprint: Blueprint, provenance: Mapping[str, Any]) -> None:
    write_tensors(
        path, network.state_dict(), {**asdict(blueprint), "iteration": asdict(network.iteration), **provenance}
    )


def load_network(path: str | PathLike[str], *, may_compile: bool = True) -> Network:
    """Return a stored model's network, on the CPU and in eval mode.

    Args:
        path: The model's safetensors file.
        may_compile: Whether a model that was trained with `compile` is compiled again.
    """
    weights, header = read_tensors(Path(path))
    if "cell" not in header:
        raise InputError(f"{path} holds no model")
    if header["format_version"] == 1:
        header = upgraded_model_header(header)
    problem = Problem.from_json(header["problem"])
    iteration = header.get("iteration", {}) | ({} if may_compile else {"compile": False})
    with seeded("loading"):
        network = Blueprint(problem, header["cell"], header["policy"], iteration).build()
    network.load_state_dict(weights)
    return network.eval()


def load_foreign_weights(network: Network, path: Path) -> None:
    """Load a cell's state dict from a safetensors file, or the weights of a deqlab model file.

    Values take the cell's precision, which only float64 can exceed.
    """
    weights, tied_to = _read_foreign(path)
    names = weights.keys() | tied_to.keys()
    prefix = "cell.model." if network.is_plain else "cell."
    inner = network.get_submodule(prefix.rstrip("."))
    is_model_file = not names <= inner.state_dict().keys() and any(name.startswith(prefix) for name in names)
    module = network if is_model_file else inner
    if is_model_file and all(name.startswith(prefix) for name in names):
        module = inner
        weights = {name.removeprefix(prefix): tensor for name, tensor in weights.items()}
        tied_to = {name.removeprefix(prefix): kept.removeprefix(prefix) for name, kept in tied_to.items()}

    expected = module.state_dict()
    for name in expected.keys() - weights.keys():
        if tied_to.get(name) in weights and not _is_part_of_another(name, expected, weights):
            weights[name] = weights[tied_to[name]]
    misfit = _misfit(expected, weights)
    if misfit:
        raise InputError(f"{path} does not fit the cell: {misfit}")
    converted = {name: _converted(path, name, tensor, expected[name].dtype) for name, tensor in weights.items()}
    module.load_state_dict(converted, strict=False)
    loaded = module.state_dict()
    for name, tensor in converted.items():
        if not torch.equal(loaded[name].cpu(), tensor):
            raise InputError(f"{path} does not fit the cell: it ties {name} to a weight with other values in the file")
    if module is network.cell:
        network.start_from({f"cell.{name}": tensor for name, tensor in loaded.items()})


def _read_foreign(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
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


def _is_part_of_another(name: str, expected: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> bool:
    """Say whether loading `weights` fills the cell's tensor `name` too, since it lies in the memory of one of them."""
    storage = expected[name].untyped_storage()
    return any(
        tensor.untyped_storage().data_ptr() == storage.data_ptr() and tensor.nbytes == storage.nbytes()
        for other, tensor in expected.items()
        if other in weights
    )


def _misfit(expected: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> str:
    missing = [name for name in expected if name not in weights and not _is_part_of_another(name, expected, weights)]
    faults = [f"it lacks {', '.join(missing)}"] if missing else []
    unknown = sorted(weights.keys() - expected.keys())
    if unknown:
        faults.append(f"the cell has no {', '.join(unknown)}")
    for name, tensor in expected.items():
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
