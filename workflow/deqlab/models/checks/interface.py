"""Checks of a model's shapes, determinism, independence of samples and of padding, and Jacobian product.

`inputs` is a collated batch of at least two examples. `padded=False` says that all of the task's examples have one
length and no padding, so that the model never meets any and need not accept it.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from deqlab.models.cell import Cell
from deqlab.models.checks import checking, describe_inputs
from deqlab.models.network import Network
from deqlab.models.plain import Plain
from deqlab.models.state import State, flat, map_state, parts_of, rows_of
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import PADDING, Problem
from deqlab.solvers.dropout import Masks

_MASK_THE_PADDING = "mask it before every layer that mixes positions"
_FIT_THE_INPUTS = "Make the model and its options fit these inputs."
_USE_AUTOGRAD = "Correct it, or set `linearize = None` to use autograd."
# Relative, and wide enough for the rounding of TF32 products.
_JACOBIAN_TOLERANCE = 1e-2


@torch.no_grad()
def check_cell(cell: Cell, problem: Problem, inputs: Tensor, *, padded: bool = True) -> Tensor:
    """Pass `inputs` through `cell`, and return its outputs."""
    given = describe_inputs(inputs)
    needs_floats = not (problem.per_position or inputs.is_floating_point())
    with checking(
        "embed() and initial_state() run", given, "Should they be float32?" if needs_floats else _FIT_THE_INPUTS
    ):
        injected = Network(cell.train(), FixedDepth(1)).inject(inputs)
        start = cell.initial_state(*injected)
    if not isinstance(start, Tensor | tuple) or any(
        not isinstance(tensor, Tensor) or tensor.shape[:1] != inputs.shape[:1]
        for tensor in (*parts_of(start), *injected)
    ):
        raise ValueError("embed() and initial_state() must return tensors with the batch first, or tuples of them")
    z = _check_layer(cell, start, injected, given)
    with checking("readout() runs", f"a state of {_describe(z)}", "It must take the state that forward() returns."):
        outputs = cell.readout(z)
    _check_output_shape("readout()", outputs, problem, inputs)
    if problem.kind == "tagging" and padded:
        _check_padding_is_ignored(Network(cell, FixedDepth(2)), inputs, _MASK_THE_PADDING)
    return outputs


def _check_layer(cell: Cell, start: State, injected: Sequence[Tensor], given: str) -> State:
    """Check forward() and operator(), and return the state after two applications."""
    given = f"a state of {_describe(start)} and the embedding of {given}"
    masks = Masks(len(parts_of(start)[0]), per_sample=True)
    injected = (*injected, torch.arange(masks.batch, device=parts_of(start)[0].device))
    remedy = "It must take z, then each tensor that embed() returns."
    with checking("forward() runs", given, remedy):
        operator = masks.held_in(cell.operator())
        first = operator(start, *injected)
    if _describe(first) != _describe(start):
        raise ValueError(f"forward() returned {_describe(first)} for a state of {_describe(start)}")
    z = map_state(torch.clone, first)
    with checking("forward() can be repeated", given, "It must accept the state that it returns."):
        second, repeated, by_forward = (f(z, *injected) for f in (operator, operator, masks.held_in(cell)))
    if not _close(z, first):
        raise ValueError("forward() must not change z in place")
    if not _close(repeated, second):
        raise ValueError("forward() must be deterministic, or it has no fixed point: use deqlab.solvers.Dropout")
    if not _close(by_forward, second):
        raise ValueError("forward() and operator() must be the same layer, and they differ: override both")
    remedy = "It must take any batch size: pass per-sample tensors through embed(), and use no BatchNorm."
    with checking("forward() treats samples independently", f"the first example of {given}", remedy):
        alone = operator(rows_of(z, slice(1)), *rows_of(injected, slice(1)))
    if not _close(alone, rows_of(second, slice(1))):
        raise ValueError("forward() must treat samples independently: use GroupNorm or LayerNorm, not BatchNorm")
    return second


@torch.no_grad()
def check_plain(cell: Cell, problem: Problem, inputs: Tensor, *, padded: bool = True) -> Tensor:
    """As `check_cell`, for a plain model. Only in training may it draw at random and couple samples."""
    if not any(weight.requires_grad for weight in cell.parameters()):
        raise ValueError("it has no parameters to train")
    network, given = Network(cell, Plain()).eval(), describe_inputs(inputs)
    with checking("forward() runs", given, _FIT_THE_INPUTS):
        outputs: Tensor = network(inputs.clone())
        repeated = network(inputs.clone())
    _check_output_shape("forward()", outputs, problem, inputs)
    if not _close(repeated, outputs):
        raise ValueError("forward() must be deterministic in eval mode: use nn.Dropout, or pass `self.training` on")
    remedy = "It must take any batch size in eval mode."
    with checking("forward() treats samples independently", f"the first example of {given}", remedy):
        alone = network(inputs[:1].clone())
    if not _close(alone, outputs[:1]):
        raise ValueError("forward() must treat samples independently in eval mode: BatchNorm needs running statistics")
    if problem.kind == "sequence":
        changed = inputs.clone()
        changed[:, -1] = changed[:, -1] % (problem.n_tokens - 1) + 1
        remedy = f"It must take all {problem.n_tokens} tokens at any position."
        with checking("forward() is causal", f"{given} with the last token changed", remedy):
            earlier = network(changed)[:, :-1]
        if not _close(earlier, outputs[:, :-1]):
            raise ValueError("each position predicts the next token, so forward() must not see later ones")
    if problem.per_position and padded:
        _check_padding_is_ignored(network, inputs, _MASK_THE_PADDING)
    return outputs


@torch.no_grad()
def check_iteration(network: Network, problem: Problem, inputs: Tensor, *, padded: bool = True) -> None:
    """Check that the network's damping and its random start take effect."""
    if network.iteration.damping < 1:
        remedy = "The policy's run() must call the cell that it is given as cell(z, *injected)."
        with checking("`damping` takes effect", describe_inputs(inputs), remedy):
            is_damped = network.begin(inputs.clone()).calls_the_given_cell()
        if not is_damped:
            raise ValueError("`damping` would have no effect: the policy's run() must apply the cell that it is given")
    if network.iteration.start == "random" and problem.kind == "tagging" and padded:
        remedy = "a random start needs the cell's real_positions(), and a state of shape (batch, positions, ...)"
        _check_padding_is_ignored(Network(network.cell, FixedDepth(2), network.iteration), inputs, remedy)


def check_linearize(cell: Cell, z: State, injected: Sequence[Tensor]) -> None:
    """Check that `cell.linearize` gives autograd's Jᵀv, at `z` and at the next state."""
    if cell.linearize is None:
        return
    if not isinstance(z, Tensor):
        raise ValueError("linearize() needs a state of one tensor. For a tuple, set `linearize = None`.")
    injected = [tensor.detach() for tensor in injected]
    generator = torch.Generator().manual_seed(0)
    # A zero state can hide a wrong slope, so the check is repeated one application later.
    for _ in range(2):
        z = _check_product(cell, cell.linearize, z, injected, torch.randn(z.shape, generator=generator).to(z))


@torch.no_grad()
def _check_product(
    cell: Cell,
    linearize: Callable[..., tuple[Callable[..., Tensor], Sequence[Tensor]]],
    z: Tensor,
    injected: Sequence[Tensor],
    v: Tensor,
) -> Tensor:
    """Compare the two Jᵀv at `z`, and return the next state."""
    promise, given = "linearize() agrees with autograd", f"a state of {_describe(z)}"
    with checking(promise, given, _USE_AUTOGRAD):
        with torch.enable_grad():
            z = z.detach().requires_grad_()
            fz = cell.operator()(z, *injected)
            expected = torch.autograd.grad(fz, z, v, materialize_grads=True)[0] if fz.requires_grad else 0 * v
        product, tensors = linearize(z.detach(), *injected)
    if any(tensor.shape[:1] != z.shape[:1] for tensor in tensors):
        raise ValueError("linearize() must return its tensors with the batch first")
    with checking(promise, given, _USE_AUTOGRAD):
        of_all = product(v.clone(), *tensors)
    _compare_products(of_all, expected, "")
    remedy = "linearize() must return every per-sample tensor that its product uses."
    with checking(promise, f"the last example of {given}", remedy):
        of_last = product(v[-1:].clone(), *(tensor[-1:] for tensor in tensors))
    _compare_products(of_last, expected[-1:], " once finished samples are dropped")
    return fz


def _compare_products(actual: Tensor, expected: Tensor, when: str) -> None:
    if actual.shape != expected.shape:
        raise ValueError(f"linearize() gives {_describe(actual)} for {tuple(expected.shape)}{when}. {_USE_AUTOGRAD}")
    error, size = (actual - expected).norm(), expected.norm()
    if size.isfinite() and not error <= _JACOBIAN_TOLERANCE * size:
        raise ValueError(
            f"linearize() is {error / size:.0%} off autograd's Jacobian of forward(){when}. {_USE_AUTOGRAD}"
        )


def _check_output_shape(method: str, outputs: Tensor, problem: Problem, inputs: Tensor) -> None:
    expected = problem.output_shape(inputs.shape)
    if not isinstance(outputs, Tensor) or outputs.shape != expected:
        raise ValueError(f"{method} returned {_describe(outputs)}, and the task needs {expected}")


def _check_padding_is_ignored(network: Network, inputs: Tensor, remedy: str) -> None:
    """Otherwise an example's result would depend on the lengths of the others in its batch."""
    was_training, real = network.cell.training, inputs != PADDING
    # Training may draw random positions.
    network.eval()
    with checking(
        "padding changes no output",
        f"{describe_inputs(inputs)} with one padding token appended, so {inputs.shape[1] + 1} positions",
        "A batch is padded to its longest example. Make the model take any length, or give all of the task's "
        f"examples one length and no padding (the token {PADDING}).",
    ):
        unpadded = network(inputs)[real]
        padded = network(functional.pad(inputs, (0, 1), value=PADDING))[:, :-1][real]
    network.train(was_training)
    if not _close(padded, unpadded):
        raise ValueError(f"the outputs must not depend on the padding: {remedy}")


def _describe(state: State) -> str:
    if isinstance(state, tuple):
        return f"({', '.join(map(_describe, state))})"
    return f"shape {tuple(state.shape)}" if isinstance(state, Tensor) else type(state).__name__


def _close(first: State, second: State) -> bool:
    return torch.allclose(flat(first), flat(second), rtol=1e-3, atol=1e-4, equal_nan=True)
