"""Does a cell keep the promises of its interface?"""

import torch
from torch import Tensor
from torch.nn import functional

from deqlab.core.problem import PADDING, Problem
from deqlab.models.cell import Cell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.solvers.dropout import Masks


@torch.no_grad()
def check_cell(cell: Cell, problem: Problem, inputs: Tensor) -> Tensor:
    """Pass a batch of at least two inputs through `cell`, and return its outputs. Raises ValueError."""
    injected = _inject(cell.train(), problem, inputs)
    start = cell.initial_state(*injected)
    if any(len(tensor) != len(inputs) for tensor in (start, *injected)):
        raise ValueError("embed() and initial_state() must return tensors with the batch first")
    masks = Masks(len(inputs), per_sample=True)
    f, forward = masks.held_in(cell.operator()), masks.held_in(cell)
    injected = (*injected, torch.arange(len(inputs), device=start.device))
    z = f(start, *injected)
    if not isinstance(z, Tensor) or z.shape != start.shape:
        found = f"shape {tuple(z.shape)}" if isinstance(z, Tensor) else type(z).__name__
        raise ValueError(f"forward() returned {found} for a state of shape {tuple(start.shape)}")
    given = z.clone()
    following = f(given, *injected)
    if not _close(given, z):
        raise ValueError("forward() must not change z in place")
    if not _close(f(given, *injected), following):
        raise ValueError("forward() must be deterministic, or it has no fixed point: use deqlab.solvers.Dropout")
    if not _close(forward(given, *injected), following):
        raise ValueError("forward() and operator() must be the same layer, and they differ: override both")
    if not _close(f(given[:1], *(tensor[:1] for tensor in injected)), following[:1]):
        raise ValueError("forward() must treat samples independently: use GroupNorm or LayerNorm, not BatchNorm")
    outputs = cell.readout(following)
    expected = (*(inputs.shape if problem.per_position else inputs.shape[:1]), problem.n_outputs)
    if outputs.shape != expected:
        raise ValueError(f"readout() returned shape {tuple(outputs.shape)}, and the task needs {expected}")
    if problem.kind == "tagging":
        _check_padding_is_ignored(cell, inputs)
    return outputs


def _inject(cell: Cell, problem: Problem, inputs: Tensor) -> tuple[Tensor, ...]:
    try:
        return Network(cell, FixedDepth(1)).inject(inputs)
    except RuntimeError as error:
        if problem.per_position or inputs.is_floating_point():
            raise
        raise ValueError(
            f"embed() failed on the task's {inputs.dtype} inputs. Should they be float32? {error}"
        ) from None


def _check_padding_is_ignored(cell: Cell, inputs: Tensor) -> None:
    """Otherwise an example's result would depend on the lengths of the others in its batch."""
    # In eval mode, since training may draw random positions.
    network, real = Network(cell, FixedDepth(2)).eval(), inputs != PADDING
    plain, padded = network(inputs), network(functional.pad(inputs, (0, 1), value=PADDING))
    cell.train()
    if not _close(padded[:, :-1][real], plain[real]):
        raise ValueError("the outputs must not depend on the padding: mask it before every layer that mixes positions")


def _close(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-3, atol=1e-4, equal_nan=True)
