"""The stand-in GPU as a device of its own, on which whole jobs can run.

Importing this module registers the device for good, so only a job's own process may do it.
"""

from contextlib import nullcontext

import torch
from torch.utils._pytree import tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from deqlab.models.checks.stand_in import stand_in_gpu

_setup_privateuseone_for_python_backend("standin")
GPU = torch.device("standin", 0)
torch.standin.synchronize = lambda: None
torch.standin.get_amp_supported_dtype = lambda: [torch.bfloat16]


def _autocast(operation):
    def call(*arguments, **options):
        def cast(tensor):
            return tensor.bfloat16() if tensor.dtype == torch.float32 else tensor

        with torch.autocast(GPU.type, enabled=False):
            return operation(*tree_map_only(torch.Tensor, cast, arguments), **options)

    return call


# Autocast rounds the operands of these products, and leaves all else as it is.
_ALL, _ATEN = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
_ALL.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
for name in ("linear", "matmul", "mm", "bmm", "addmm", "baddbmm"):
    _ATEN.impl(name, _autocast(getattr(torch.ops.aten, name).default), "AutocastPrivateUse1")


def claim_device(compute=None):
    """Takes the place of `deqlab.stages.device.claim_device`."""
    return nullcontext(torch.device("cpu")) if compute and not compute.gpus else stand_in_gpu(GPU)


def device_name(device):
    return device.type
