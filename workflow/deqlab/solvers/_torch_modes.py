"""Running a solve under torch's transforms, tracers, compiler and mixed precision."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.nn.attention import SDPBackend, sdpa_kernel

from deqlab.solvers.base import Operator

Function = TypeVar("Function", bound=Callable[..., Any])

_NO_FIXED_GRAPH = "the number of iterations depends on the data. Unroll f for a fixed number of steps instead."
# Torch 2.16 has no `jit.trace`.
_is_tracing = getattr(torch._C, "_is_tracing", lambda: False)


def refuse_transforms() -> None:
    """Raise NotImplementedError, with the feature's name, under anything that cannot follow a solve."""
    if torch.compiler.is_exporting():
        raise NotImplementedError(f"torch.export and torch.onnx.export cannot record `solve`: {_NO_FIXED_GRAPH}")
    if _is_tracing():
        raise NotImplementedError(f"torch.jit.trace cannot record `solve`: {_NO_FIXED_GRAPH}")
    if torch._C._are_functorch_transforms_active():
        raise NotImplementedError(
            "`solve` does not run under torch.func transforms (grad, vjp, jvp, vmap, jacrev, jacfwd, hessian). "
            "Use torch.autograd.grad, torch.autograd.functional or torch.autograd.forward_ad. "
            "In place of vmap, put the samples in the batch."
        )
    keys = torch._C._TorchDispatchModeKey
    if torch._C._get_dispatch_mode(keys.PROXY) or torch._C._get_dispatch_mode(keys.FAKE):
        raise NotImplementedError(f"torch.fx's make_fx and fake tensors cannot follow `solve`: {_NO_FIXED_GRAPH}")
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        raise NotImplementedError(f"a CUDA graph cannot capture `solve`: {_NO_FIXED_GRAPH}")


def refuse_batched(gradient: Tensor) -> None:
    if torch._C._functorch.is_legacy_batchedtensor(gradient) or torch._C._are_functorch_transforms_active():
        raise NotImplementedError(
            "the derivatives of `solve` do not run under vmap: leave out `is_grads_batched` or `vectorize`"
        )


def saved_tensors_are_hooked() -> bool:
    """Say whether checkpointing or offloading will make each use of a graph recorded now expensive."""
    return torch._C._autograd._top_saved_tensors_default_hooks(True) is not None


def _compiler_is_loaded() -> bool:
    # Loading it takes seconds, and nothing can be compiled before it is loaded.
    return "torch._dynamo" in sys.modules


def never_compiled(function: Function) -> Function:
    """Make torch.compile break its graph at `function`, and run it as it is written."""
    disabled = _disable_dynamo(function)

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_exporting():
            refuse_transforms()
        compiling = torch.compiler.is_compiling() or _compiler_is_loaded()
        return (disabled if compiling else function)(*arguments, **options)

    return cast(Function, call)


def uncompiled() -> AbstractContextManager[Any]:
    """Run compiled functions as they are written: a compiled graph may allow only one backward pass."""
    return torch.compiler.set_stance("force_eager") if _compiler_is_loaded() else nullcontext()


def call_twice_differentiable(f: Operator, *arguments: Tensor) -> Tensor:
    """Record a call whose gradient has a gradient. Torch's fused attention has none."""
    with torch.enable_grad(), uncompiled(), sdpa_kernel(SDPBackend.MATH):
        return f(*arguments)


def _autocast_is_on(device: torch.device) -> bool:
    return torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)


def without_autocast(device: torch.device) -> AbstractContextManager[Any]:
    """Keep a solver's own arithmetic in full precision."""
    return torch.autocast(device.type, enabled=False) if _autocast_is_on(device) else nullcontext()


def autocast_dtype(device: torch.device) -> torch.dtype | None:
    return torch.get_autocast_dtype(device.type) if _autocast_is_on(device) else None


def with_autocast(f: Operator, device: torch.device, dtype: torch.dtype) -> Operator:
    """Return `f` under autocast, wherever it is called later."""

    def call(*arguments: Tensor) -> Tensor:
        # A cached cast from an iteration without gradients would cut its weight off from the graph.
        with torch.autocast(device.type, dtype, cache_enabled=False):
            return f(*arguments)

    return call


def without_default_tf32(device: torch.device) -> AbstractContextManager[Any]:
    """Turn TF32 off, unless the program has allowed it for matrix products.

    cuDNN uses it unasked, and its rounding of about 5e-4 keeps a solve above a smaller tolerance.
    """
    return nullcontext() if device.type == "cpu" or _tf32_was_asked_for() else _without_tf32()


def _tf32_was_asked_for() -> bool:
    # Some containers set this variable. Unlike `set_float32_matmul_precision`, it leaves the CPU's switch alone.
    if os.environ.get("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE") == "1":
        return torch._C._get_fp32_precision_getter("mkldnn", "matmul") in ("tf32", "bf16")
    return _products_use_tf32()


@contextmanager
def _without_tf32() -> Iterator[None]:
    products, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    used = [(products, products.fp32_precision), (cudnn, cudnn.conv.fp32_precision)]  # type: ignore[attr-defined]
    switched: list[Any] = [backend for backend, precision in used if precision == "tf32"]
    for backend in switched:
        backend.allow_tf32 = False
    try:
        yield
    finally:
        for backend in switched:
            backend.allow_tf32 = True


@contextmanager
def float32_products() -> Iterator[None]:
    """Keep a solver's own matrix products in full precision, whatever f may use."""
    if not _products_use_tf32():
        yield
        return
    # Not `allow_tf32`, which would forget that the program asked for "medium".
    torch.backends.cuda.matmul.fp32_precision = "ieee"
    try:
        yield
    finally:
        torch.backends.cuda.matmul.fp32_precision = "tf32"


def _products_use_tf32() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")
