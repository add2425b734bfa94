"""The leaky ReLU of the contractive cells."""

import torch
from torch import Tensor

LEAK = 0.01


def leaky_slopes(values: Tensor, leak: float) -> Tensor:
    """Return the derivative at `values`, which may be the ReLU's inputs or its outputs: their signs agree."""
    return torch.ones_like(values).masked_fill_(values <= 0, leak)
