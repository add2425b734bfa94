"""Nested values, such as an optimiser's state, as JSON and named tensors. Nothing is pickled."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn

from deqlab.core.errors import InputError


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
