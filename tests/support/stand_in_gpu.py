"""A second torch device for machines without a GPU. It computes on the CPU, and refuses what CUDA refuses.

It finds tensors that were left on the wrong device, and says nothing of kernels, speed or memory.
Importing this module registers the device for good, so only a job's own process may do it.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("standin")
GPU, CPU = torch.device("standin", 0), torch.device("cpu")
_TRANSFERS = {"copy_", "_to_copy"}
_TAKE_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}


class OnGpu(torch.Tensor):
    """Has the shape and strides of `contents`, a CPU tensor that nothing but `dispatch` can reach."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, contents):
        is_strided = contents.layout == torch.strided
        steps = (contents.stride(), contents.storage_offset()) if is_strided else ()
        return torch.Tensor._make_wrapper_subclass(cls, contents.shape, *steps, dtype=contents.dtype, device=GPU)

    def __init__(self, contents):
        self.contents = contents

    def __repr__(self):
        return f"{self.contents!r} on {GPU}"

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        return torch.nn.Parameter(copy, copy.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def __setitem__(self, index, value):
        # Torch would put a Python list or number on the device without its dispatcher.
        index = torch.tensor(index) if isinstance(index, list) else index
        is_number = not isinstance(value, torch.Tensor)
        super().__setitem__(index, OnGpu(torch.tensor(value, dtype=self.dtype)) if is_number else value)

    # With these two, `Module.to` keeps each parameter the same object, and so keeps tied weights tied, as for CUDA.
    def __tensor_flatten__(self):
        return ["contents"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return OnGpu(parts["contents"])

    def tolist(self):
        return self.contents.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


def _check_devices(operation, args, arguments):
    """CUDA takes a CPU scalar as an operand, and CPU indices. It takes no other CPU tensor, and no CPU generator."""
    name = operation.overloadpacket.__name__
    if name in _TRANSFERS:
        return
    operands = [args[0], *args[2:]] if name in _TAKE_INDICES else arguments
    must_be_there = args[0] if name in _TAKE_INDICES or operation._schema.is_mutable else None
    for operand in operands:
        is_on_cpu = isinstance(operand, torch.Tensor) and not isinstance(operand, OnGpu)
        if isinstance(operand, torch.Generator) or (is_on_cpu and (operand.dim() or operand is must_be_there)):
            raise RuntimeError(f"Expected all tensors to be on the same device, but {operation} got {GPU} and cpu")


def dispatch(operation, args, kwargs):
    arguments, structure = pytree.tree_flatten((args, kwargs))
    reads_gpu = any(isinstance(argument, OnGpu) for argument in arguments)
    destination = kwargs.get("device") or (GPU if reads_gpu else CPU)
    if not reads_gpu and destination.type != GPU.type:
        return operation(*args, **kwargs)
    _check_devices(operation, args, arguments)
    plain = [argument.contents if isinstance(argument, OnGpu) else argument for argument in arguments]
    plain_args, plain_kwargs = pytree.tree_unflatten(plain, structure)
    result = operation(*plain_args, **plain_kwargs | ({"device": CPU} if "device" in kwargs else {}))
    if torch.Tag.inplace_view in operation.tags:
        return return_and_correct_aliasing(operation, args, kwargs, args[0])
    # An operation in place returns the very tensor that it was given.
    given = {id(inner): outer for inner, outer in zip(plain, arguments, strict=True) if operation._schema.is_mutable}

    def placed(tensor):
        if id(tensor) in given:
            return given[id(tensor)]
        return OnGpu(tensor) if destination.type == GPU.type else tensor

    return pytree.tree_map_only(torch.Tensor, placed, result)


class _EveryOperation(TorchDispatchMode):
    """Also reaches operations without a tensor of ours among their arguments, such as `zeros(device=GPU)`."""

    @classmethod
    def _should_skip_dynamo(cls):
        """Otherwise every job imports the compiler, which takes longer than its work."""
        return False

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


class _PythonData(TorchFunctionMode):
    """Torch copies Python's numbers to a device without its dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor):
            inherited = args[0].device if function is torch.Tensor.new_tensor else None
            if torch.device(kwargs.get("device") or inherited or CPU).type == GPU.type:
                return function(*args, **kwargs | {"device": CPU}).to(GPU)
        return function(*args, **kwargs)


@contextmanager
def claim_device(compute=None):
    """Takes the place of `deqlab.stages.device.claim_device`."""
    with _PythonData(), _EveryOperation():
        yield GPU


def device_name(device):
    return device.type
