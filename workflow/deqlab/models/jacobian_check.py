"""Does a cell's own Jacobian product agree with autograd?"""

from collections.abc import Sequence

import torch
from torch import Tensor

from deqlab.models.cell import Cell
from deqlab.models.state import State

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
