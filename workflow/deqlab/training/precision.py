"""How exactly a GPU multiplies float32 matrices."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from deqlab.config.training import Precision


@contextmanager
def gpu_precision(precision: Precision) -> Iterator[None]:
    """Left to itself, torch convolves in TF32, whose rounding can keep a solve above its tolerance."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matmul.allow_tf32, cudnn.allow_tf32
    matmul.allow_tf32 = cudnn.allow_tf32 = precision == "tf32"
    try:
        yield
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = before
