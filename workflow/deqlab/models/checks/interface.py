"""Does a cell keep the promises of its interface?"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from deqlab.models.cell import Cell
from deqlab.models.network import Network
from deqlab.models.plain import Plain
from deqlab.models.state import State, flat, map_state, parts_of, rows_of
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import PADDING, Problem
from deqlab.solvers.dropout import Masks

# JOINED Does a cell keep the promises of its interface?
_MASK_THE_PADDING = "mask it before every layer that mixes positions"


@torch.no_grad()
def check_cell(cell: Cell, problem: Problem, inputs: Tensor) -> Tensor:
    """Pass a batch of at least two inputs through `cell`, and return its outputs. Raises ValueError."""
    injected = _inject(cell.train(), problem, inputs)
    start = cell.initial_state(*injected)
    if not isinstance(start, Tensor | tuple) or any(
        not isinstance(tensor, Tensor) or tensor.shape[:1] != inputs.shape[:1]
        for tensor in (*parts_of(start), *injected)
    ):
        raise ValueError("embed() and initial_state() must return tensors with the batch first, or tuples of them")
    masks = Masks(len(inputs), per_sample=True)
    f, forward = masks.held_in(cell.operator()), masks.held_in(cell)
    injected = (*injected, torch.arange(len(inputs), device=inputs.device))
    z = f(start, *injected)
    if _describe(z) != _describe(start):
        raise ValueError(f"forward() returned {_describe(z)} for a state of {_describe(start)}")
    given = map_state(torch.clone, z)
    following = f(given, *injected)
    if not _close(given, z):
        raise ValueError("forward() must not change z in place")
    if not _close(f(given, *injected), following):
        raise ValueError("forward() must be deterministic, or it has no fixed point: use deqlab.solvers.Dropout")
    if not _close(forward(given, *injected), following):
        raise ValueError("forward() and operator() must be the same layer, and they differ: override both")
    if not _close(f(rows_of(given, slice(1)), *rows_of(injected, slice(1))), rows_of(following, slice(1))):
        raise ValueError("forward() must treat samples independently: use GroupNorm or LayerNorm, not BatchNorm")
    outputs = cell.readout(following)
    expected = problem.output_shape(inputs.shape)
    if outputs.shape != expected:
        raise ValueError(f"readout() returned shape {tuple(outputs.shape)}, and the task needs {expected}")
    if problem.kind == "tagging":
        _check_padding_is_ignored(Network(cell, FixedDepth(2)), inputs, _MASK_THE_PADDING)
    return outputs


@torch.no_grad()
def check_plain(cell: Cell, problem: Problem, inputs: Tensor) -> Tensor:
    """As `check_cell`, for a plain model. Only in training may it draw at random and couple samples."""
    if not any(weight.requires_grad for weight in cell.parameters()):
        raise ValueError("it has no parameters to train")
    network = Network(cell, Plain()).eval()
    outputs: Tensor = network(inputs.clone())
    if outputs.shape != (expected := problem.output_shape(inputs.shape)):
        raise ValueError(f"forward() returned shape {tuple(outputs.shape)}, and the task needs {expected}")
    if not _close(network(inputs.clone()), outputs):
        raise ValueError("forward() must be deterministic in eval mode: use nn.Dropout, or pass `self.training` on")
    if not _close(network(inputs[:1].clone()), outputs[:1]):
        raise ValueError("forward() must treat samples independently in eval mode: BatchNorm needs running statistics")
    if problem.kind == "sequence":
        changed = inputs.clone()
        changed[:, -1] = changed[:, -1] % (problem.n_tokens - 1) + 1
        if not _close(network(changed)[:, :-1], outputs[:, :-1]):
            raise ValueError("each position predicts the next token, so forward() must not see later ones")
    if problem.per_position:
        _check_padding_is_ignored(network, inputs, _MASK_THE_PADDING)
    return outputs


@torch.no_grad()
def check_iteration(network: Network, problem: Problem, inputs: Tensor) -> None:
    """Raise ValueError if the network's damping or its random start would not hold as promised."""
    if network.iteration.damping < 1 and not network.begin(inputs.clone()).calls_the_given_cell():
        raise ValueError("`damping` would have no effect: the policy's run() must apply the cell that it is given")
    if network.iteration.start == "random" and problem.kind == "tagging":
        remedy = "a random start needs the cell's real_positions(), and a state of shape (batch, positions, ...)"
        _check_padding_is_ignored(Network(network.cell, FixedDepth(2), network.iteration), inputs, remedy)


def _inject(cell: Cell, problem: Problem, inputs: Tensor) -> tuple[Tensor, ...]:
    try:
        return Network(cell, FixedDepth(1)).inject(inputs)
    except RuntimeError as error:
        if problem.per_position or inputs.is_floating_point():
            raise
        raise ValueError(
            f"embed() failed on the task's {inputs.dtype} inputs. Should they be float32? {error}"
        ) from None


def _check_padding_is_ignored(network: Network, inputs: Tensor, remedy: str) -> None:
    """Otherwise an example's result would depend on the lengths of the others in its batch."""
    # In eval mode, since training may draw random positions.
    was_training, real = network.cell.training, inputs != PADDING
    network.eval()
    plain, padded = network(inputs), network(functional.pad(inputs, (0, 1), value=PADDING))
    network.train(was_training)
    if not _close(padded[:, :-1][real], plain[real]):
        raise ValueError(f"the outputs must not depend on the padding: {remedy}")


def _describe(state: State) -> str:
    if isinstance(state, tuple):
        return f"({', '.join(map(_describe, state))})"
    return f"shape {tuple(state.shape)}" if isinstance(state, Tensor) else type(state).__name__


def _close(first: State, second: State) -> bool:
    return torch.allclose(flat(first), flat(second), rtol=1e-3, atol=1e-4, equal_nan=True)


# JOINED Does a cell's own Jacobian product agree with autograd?
# Relative, and wide enough for the rounding of TF32 products.
_TOLERANCE = 1e-2


def check_linearize(cell: Cell, z: State, injected: Sequence[Tensor]) -> None:
    """Raise ValueError if `cell.linearize` gives another Jᵀv than autograd, at `z` or at the next state."""
    if cell.linearize is None:
        return
    if not isinstance(z, Tensor):
        raise ValueError("linearize() needs a state of one tensor. For a tuple, set `linearize = None`.")
    injected = [tensor.detach() for tensor in injected]
    generator = torch.Generator().manual_seed(0)
    # A zero state can hide a wrong slope, so the check is repeated one application later.
    for _ in range(2):
        v = torch.randn(z.shape, generator=generator).to(z)
        with torch.enable_grad():
            z = z.detach().requires_grad_()
            fz = cell.operator()(z, *injected)
            expected = torch.autograd.grad(fz, z, v, materialize_grads=True)[0] if fz.requires_grad else 0 * v
        with torch.no_grad():
            product, tensors = cell.linearize(z.detach(), *injected)
            if any(tensor.shape[:1] != z.shape[:1] for tensor in tensors):
                raise ValueError("linearize() must return its tensors with the batch first")
            _compare(product(v.clone(), *tensors), expected, "")
            try:
                last = product(v[-1:].clone(), *(tensor[-1:] for tensor in tensors))
            except RuntimeError as error:
                raise ValueError(
                    f"linearize() must return every per-sample tensor that its product uses ({error})"
                ) from error
            _compare(last, expected[-1:], " once finished samples are dropped")
        z = fz


def _compare(found: Tensor, expected: Tensor, when: str) -> None:
    remedy = "Correct it, or set `linearize = None` to use autograd."
    if found.shape != expected.shape:
        raise ValueError(f"linearize() gives shape {tuple(found.shape)} for {tuple(expected.shape)}{when}. {remedy}")
    error, size = (found - expected).norm(), expected.norm()
    if size.isfinite() and not error <= _TOLERANCE * size:
        raise ValueError(f"linearize() is {error / size:.0%} off autograd's Jacobian of forward(){when}. {remedy}")
