"""Running a cell in a lower precision, and compiled. Its weights and its state stay in float32."""

import functools
import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch

from deqlab.config.precision import Precision
from deqlab.models.state import State, map_state

# A layer is compiled anew for training and testing, with and without a gradient, and for a batch of one.
_MOST_COMPILATIONS = 32


def turn_off_tf32() -> None:
    """Make float32 mean float32 in this process. cuDNN uses TF32 unasked, and some containers turn it on for all."""
    os.environ.pop("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", None)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


def forward_in(precision: Precision, device: torch.device) -> AbstractContextManager[Any]:
    """Return the context in which a cell computes in `precision`. A solve within it keeps its own part in float32."""
    if precision == "bfloat16":
        # A cached cast from a call without gradients would cut its weight off from the graph.
        return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)
    return backward_in(precision)


def backward_in(precision: Precision) -> AbstractContextManager[Any]:
    """Return the context of a backward pass. Autograd remembers the forward pass's casts, but not TF32."""
    return _with_tf32() if precision == "tf32" else nullcontext()


@contextmanager
def _with_tf32() -> Iterator[None]:
    products, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = products.fp32_precision == "tf32", cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined]
    products.allow_tf32 = cudnn.allow_tf32 = True
    try:
        yield
    finally:
        products.allow_tf32, cudnn.allow_tf32 = before


def widened(state: State) -> State:
    """Return `state` with float32 in place of the bfloat16 that autocast left."""
    return map_state(lambda part: part.float() if part.dtype == torch.bfloat16 else part, state)


def compiled(function: Callable[..., State]) -> Callable[..., State]:
    """Return `function`, compiled. All share one cache, since a cell's `operator` may make a new one in each pass."""
    return functools.partial(_compiled_call(), function)


@functools.cache
def _compiled_call() -> Callable[..., State]:
    # Importing torch's compiler takes seconds.
    from deqlab.models.onednn import ProductsByOneDNN

    def call(function: Callable[..., State], *arguments: Any) -> State:
        return function(*arguments)

    options = {"post_grad_custom_post_pass": ProductsByOneDNN()}
    return torch.compile(call, options=options, recompile_limit=_MOST_COMPILATIONS)  # type: ignore[call-overload]


def check_compiler() -> None:
    """Raise ValueError if torch.compile could not build its kernels here."""
    compiler = os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")
    if not shutil.which(compiler):
        raise ValueError(
            f"torch.compile needs a C++ compiler, and there is no {compiler}. "
            "Install one, name it in the environment variable CXX, or set `compile: false`."
        )
    header = Path(sysconfig.get_path("include"), "Python.h")
    if not header.is_file():
        raise ValueError(
            f"torch.compile needs {header}. Install Python's headers (python3-dev on Debian), or set `compile: false`."
        )
