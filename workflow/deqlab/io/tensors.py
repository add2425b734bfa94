"""Safetensors files with a JSON header and a format version: data, weights and checkpoints.

Nested values, such as an optimiser's state, are stored as JSON beside named tensors, so that nothing is pickled.
"""

import json
import os
import re
import zlib
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from deqlab.core.errors import DamagedFile, InputError
from deqlab.io.files import atomic

FORMAT_VERSION = 2


def write_tensors(path: Path, tensors: Mapping[str, Tensor], header: Mapping[str, Any], checked: bool = False) -> None:
    """`checked` adds a checksum, for a file that no stamp covers."""
    stored = _unshared(tensors)
    header = {"format_version": FORMAT_VERSION, **header} | ({"crc32": _crc32(stored)} if checked else {})
    # One metadata key, because safetensors writes several in a random order.
    metadata = {"deqlab": json.dumps(header, sort_keys=True)}
    with atomic(path) as temporary:
        temporary.touch()
        usual_mode = temporary.stat().st_mode
        try:
            save_file(stored, temporary, metadata)
        except SafetensorError as error:
            number = re.search(r"os error (\d+)", str(error))
            if number:
                raise OSError(int(number[1]), os.strerror(int(number[1])), str(path)) from error
            raise
        # safetensors leaves a file that only its owner can read.
        temporary.chmod(usual_mode)


def _unshared(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors on the CPU. Those that share memory, which safetensors refuses, are copied."""
    copies, storages = {}, set()
    for name, tensor in tensors.items():
        local = tensor.detach().cpu().contiguous()
        storage = local.untyped_storage()
        copies[name] = local.clone() if storage.data_ptr() in storages else local
        storages.add(storage.data_ptr())
    return copies


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {})["deqlab"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError) as error:
        raise DamagedFile(f"{path} is damaged, or was not written by deqlab ({error})") from error
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format version {header['format_version']}: upgrade deqlab to read it")
    if "crc32" in header and header["crc32"] != _crc32(tensors):
        raise DamagedFile(f"{path} is damaged (its checksum differs)")
    return tensors, header


def read_header(path: Path) -> dict[str, Any]:
    """Return the header alone, of a file that `read_tensors` has found whole."""
    with safe_open(path, framework="pt") as file:
        header: dict[str, Any] = json.loads(file.metadata()["deqlab"])
    return header


def _crc32(tensors: Mapping[str, Tensor]) -> int:
    value = 0
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, value)
    return value


def take_apart(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    """Return JSON that describes `value`, and add its tensors to `tensors`, under names that start with `name`."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    # A weight would come back as a copy, which training no longer updates.
    if isinstance(value, Tensor) and not isinstance(value, nn.Parameter):
        key = f"{name}#{len(tensors)}"
        tensors[key] = value
        return {"tensor": key, "on_cpu": value.is_cpu}
    if type(value) in (list, tuple):
        return {type(value).__name__: [take_apart(item, name, tensors) for item in value]}
    if type(value) in (dict, OrderedDict):
        # As pairs, since JSON would turn the keys into strings.
        pairs = [(key, take_apart(item, f"{name}.{key}", tensors)) for key, item in value.items()]
        return {"dict": [[take_apart(key, name, tensors), item] for key, item in pairs]}
    raise InputError(
        f"{name} is a {type(value).__name__}, which a checkpoint cannot hold. "
        "Use tensors, numbers and strings, or lists, tuples and dicts of them."
    )


def put_together(described: Any, tensors: dict[str, Tensor], device: torch.device) -> Any:
    """Undo `take_apart`. Tensors that were not on the CPU go to `device`."""
    if not isinstance(described, dict):
        return described
    if "tensor" in described:
        return tensors[described["tensor"]].to("cpu" if described["on_cpu"] else device, copy=True)
    if "dict" in described:
        return {
            put_together(key, tensors, device): put_together(item, tensors, device) for key, item in described["dict"]
        }
    if "tuple" in described:
        return tuple(put_together(item, tensors, device) for item in described["tuple"])
    return [put_together(item, tensors, device) for item in described["list"]]
