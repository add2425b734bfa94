"""A stand-in for a GPU. It computes on the CPU, and refuses the mixes of devices that CUDA refuses.

It finds tensors that were left on the wrong device, and says nothing of kernels, speed or memory.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

_CPU = torch.device("cpu")
# The one other device that torch has on every machine. Its name is borrowed, and its tensors here do hold values.
_META = torch.device("meta")
_TRANSFERS = {"copy_", "_to_copy"}
_TAKE_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}


class WrongDevice(RuntimeError):
    """What was just done works on the CPU, and would fail on a GPU."""


@contextmanager
def stand_in_gpu(device: torch.device = _META) -> Iterator[torch.device]:
    """Within the block, tensors that are made on `device` or moved there behave as a GPU's."""
    with _PythonData(device), _EveryOperation(device):
        yield device


class _OnGpu(Tensor):
    """Has the shape and strides of `contents`, a CPU tensor that nothing but `_dispatch` can reach."""

    __torch_function__: Any = torch._C._disabled_torch_function_impl
    is_meta = False

    @staticmethod
    def __new__(cls: type, contents: Tensor, device: torch.device) -> Any:
        strides, offset = (
            (contents.stride(), contents.storage_offset()) if contents.layout == torch.strided else (None, None)
        )
        return Tensor._make_wrapper_subclass(cls, contents.shape, strides, offset, dtype=contents.dtype, device=device)

    def __init__(self, contents: Tensor, device: torch.device) -> None:
        self.contents = contents

    def __repr__(self) -> str:  # type: ignore[override]
        return f"{self.contents!r} on a stand-in GPU"

    def __deepcopy__(self, memo: Any) -> Tensor:
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        return torch.nn.Parameter(copy, copy.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def __setitem__(self, index: Any, value: Any) -> None:
        # Torch would put a Python list or number on the device without its dispatcher.
        if not isinstance(value, Tensor):
            value = _OnGpu(torch.tensor(value, dtype=self.dtype), self.device)
        super().__setitem__(_without_lists(index), value)

    def __getitem__(self, index: Any) -> Tensor:
        return super().__getitem__(_without_lists(index))

    # With these two, `Module.to` keeps each parameter the same object, and so keeps tied weights tied, as for CUDA.
    def __tensor_flatten__(self) -> tuple[list[str], torch.device]:
        return ["contents"], self.device

    @staticmethod
    def __tensor_unflatten__(parts: Mapping[str, Tensor], device: torch.device, *_: Any) -> Tensor:
        return _OnGpu(parts["contents"], device)

    def tolist(self) -> Any:
        return self.contents.tolist()

    def numpy(self, *, force: bool = False) -> Any:
        if not force:
            raise WrongDevice("NumPy cannot read a tensor on the GPU, so call .cpu() first")
        return self.contents.numpy(force=True)

    @classmethod
    def __torch_dispatch__(cls, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        device = next(leaf.device for leaf in pytree.tree_leaves((args, kwargs)) if isinstance(leaf, cls))
        return _dispatch(device, operation, args, kwargs or {})


def _without_lists(index: Any) -> Any:
    if isinstance(index, tuple):
        return tuple(map(_without_lists, index))
    return torch.tensor(index) if isinstance(index, list) and index else index


def _check_devices(operation: Any, args: Sequence[Any], arguments: Sequence[Any]) -> None:
    """CUDA takes a CPU scalar as an operand, and CPU indices. It takes no other CPU tensor, and no CPU generator."""
    name = operation.overloadpacket.__name__
    if name in _TRANSFERS:
        return
    operands = [args[0], *args[2:]] if name in _TAKE_INDICES else arguments
    must_be_there = args[0] if name in _TAKE_INDICES or operation._schema.is_mutable else None
    for operand in operands:
        if isinstance(operand, torch.Generator):
            raise WrongDevice(f"`{name}` draws on the GPU from a generator of the CPU")
        is_on_cpu = isinstance(operand, Tensor) and not isinstance(operand, _OnGpu)
        if is_on_cpu and (operand.dim() or operand is must_be_there):
            raise WrongDevice(f"`{name}` mixes the GPU's tensors with one of shape {tuple(operand.shape)} on the CPU")


def _dispatch(device: torch.device, operation: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    arguments, structure = pytree.tree_flatten((args, kwargs))
    reads_gpu = any(isinstance(argument, _OnGpu) for argument in arguments)
    ends_on_gpu = kwargs["device"].type == device.type if kwargs.get("device") else reads_gpu
    if not reads_gpu and not ends_on_gpu:
        return operation(*args, **kwargs)
    _check_devices(operation, args, arguments)
    plain = [argument.contents if isinstance(argument, _OnGpu) else argument for argument in arguments]
    plain_args, plain_kwargs = pytree.tree_unflatten(plain, structure)
    result = operation(*plain_args, **plain_kwargs | ({"device": _CPU} if "device" in kwargs else {}))
    if torch.Tag.inplace_view in operation.tags:
        return return_and_correct_aliasing(operation, args, kwargs, args[0])
    # An operation in place returns the very tensor that it was given.
    given = {id(inner): outer for inner, outer in zip(plain, arguments, strict=True) if operation._schema.is_mutable}

    def placed(tensor: Tensor) -> Tensor:
        if id(tensor) in given:
            return given[id(tensor)]
        return _OnGpu(tensor, device) if ends_on_gpu else tensor

    return pytree.tree_map_only(Tensor, placed, result)


class _EveryOperation(TorchDispatchMode):
    """Also reaches operations without a tensor of ours among their arguments, such as `zeros(device=...)`."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes longer than the work."""
        return False

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.is_inference_mode_enabled():
            # Only in this mode does an operation such as `to` arrive whole, and not as the transfer that it makes.
            with self:
                result = operation.decompose(*args, **kwargs or {})
            if result is not NotImplemented:
                return result
        return _dispatch(self.device, operation, args, kwargs or {})


class _PythonData(TorchFunctionMode):
    """Torch copies Python's numbers to a device without its dispatcher."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor, Tensor.new_tensor):
            inherited = args[0].device if function is Tensor.new_tensor else None
            if torch.device(kwargs.get("device") or inherited or _CPU).type == self.device.type:
                return function(*args, **kwargs | {"device": _CPU}).to(self.device)
        return function(*args, **kwargs)
