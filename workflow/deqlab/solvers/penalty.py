"""The Jacobian penalty (Bai et al., 2021), which makes fixed points quicker to find."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from deqlab.solvers.base import State
from deqlab.solvers.dropout import with_masks_at
from deqlab.solvers.jacobian import differentiable_product
from deqlab.solvers.packing import Packing
from deqlab.solvers.torch_modes import never_compiled, refuse_transforms


@never_compiled
def jacobian_penalty(
    f: Callable[..., State], z: State, inputs: Sequence[Any] = (), *, probes: int = 1, per_sample: bool = True
) -> Tensor:
    """Estimate ‖J‖²_F/d for each sample, where J = ∂f/∂z at `z`, and d is the number of the sample's entries.

    For a vector ε of independent random signs, the mean of ‖Jᵀε‖² is ‖J‖²_F (Hutchinson's estimator).
    The result averages `probes` such draws from torch's generator. It carries the gradient to the
    inputs and to the parameters of `f`, and to `z` unless that is detached. A `Dropout` in `f` uses the
    masks of the solve that found `z`.
    """
    refuse_transforms()
    if torch.is_inference_mode_enabled():
        raise RuntimeError("jacobian_penalty needs autograd, which torch.inference_mode rules out: use torch.no_grad")
    if probes < 1:
        raise ValueError(f"probes must be at least 1, not {probes}")
    packing = Packing(z, inputs, per_sample)
    state = packing.pack(z)
    operator, inputs, _ = with_masks_at(state, packing.operator(f), packing.inputs, per_sample)
    total = state.new_zeros(len(state))
    for _ in range(probes):
        signs = 2 * torch.randint(2, state.shape, dtype=state.dtype, device=state.device) - 1
        product = differentiable_product(operator, state, inputs, signs)
        total = total + product.reshape(len(state), math.prod(state.shape[1:])).square().mean(1)
    return total / probes
