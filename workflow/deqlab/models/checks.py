"""Does a cell keep the promises of its interface?"""

import torch
from torch import Tensor

from deqlab.core.problem import Problem
from deqlab.models.cell import Cell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth


@torch.no_grad()
def check_cell(cell: Cell, problem: Problem, inputs: Tensor) -> Tensor:
    """Pass a batch of at least two inputs through `cell`, and return its outputs. Raises ValueError."""
    injected = Network(cell.train(), FixedDepth(1)).inject(inputs)
    start = cell.initial_state(*injected)
    if any(len(tensor) != len(inputs) for tensor in (start, *injected)):
        raise ValueError("embed() and initial_state() must return tensors with the batch first")
    f = cell.operator()
    z = f(start, *injected)
    if not isinstance(z, Tensor) or z.shape != start.shape:
        found = f"shape {tuple(z.shape)}" if isinstance(z, Tensor) else type(z).__name__
        raise ValueError(f"forward() returned {found} for a state of shape {tuple(start.shape)}")
    given = z.clone()
    following = f(given, *injected)
    if not _close(given, z):
        raise ValueError("forward() must not change z in place")
    if not _close(f(given, *injected), following):
        raise ValueError("forward() must be deterministic: a cell with dropout has no fixed point")
    if not _close(f(given[:1], *(tensor[:1] for tensor in injected)), following[:1]):
        raise ValueError("forward() must treat samples independently: use GroupNorm or LayerNorm, not BatchNorm")
    outputs = cell.readout(following)
    expected = (*(inputs.shape if problem.kind == "sequence" else inputs.shape[:1]), problem.n_outputs)
    if outputs.shape != expected:
        raise ValueError(f"readout() returned shape {tuple(outputs.shape)}, and the task needs {expected}")
    return outputs


def _close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-3, atol=1e-4, equal_nan=True)
