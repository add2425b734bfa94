"""How strongly f contracts at a state: the Jacobian penalty and the spectral radius."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vector_norm

from deqlab.solvers._autograd.linear import AutogradProduct, differentiable_product
from deqlab.solvers._layer import Packing
from deqlab.solvers._torch_modes import (
    float32_products,
    never_compiled,
    refuse_transforms,
    uncompiled,
    without_autocast,
)
from deqlab.solvers.base import State, apply_checked
from deqlab.solvers.dropout import with_masks_at
from deqlab.solvers.methods import batched_product


@never_compiled
def jacobian_penalty(
    f: Callable[..., State], z: State, inputs: Sequence[Any] = (), *, probes: int = 1, per_sample: bool = True
) -> Tensor:
    """Estimate ‖J‖²_F/d for each sample, where d is the number of its entries (Bai et al., 2021).

    For a vector ε of independent random signs, the mean of ‖Jᵀε‖² is ‖J‖²_F (Hutchinson's estimator). The result
    carries the gradient to the inputs and to the parameters of `f`, and to `z` unless that is detached.

    Args:
        f: The function, as in `solve`. A `Dropout` in it uses the masks of the solve that found `z`.
        z: The state at which J = ∂f/∂z is taken.
        inputs: The further arguments of `f`.
        probes: How many draws of ε to average. They come from torch's generator on the CPU.
        per_sample: As in `solve`.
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
        signs = 2 * torch.randint(2, state.shape, dtype=state.dtype, device="cpu").to(state.device) - 1
        product = differentiable_product(operator, state, inputs, signs)
        total = total + product.reshape(len(state), math.prod(state.shape[1:])).square().mean(1)
    return total / probes


@never_compiled
@torch.no_grad()
def spectral_radius(
    f: Callable[..., State],
    z: State,
    inputs: Sequence[Any] = (),
    *,
    steps: int = 40,
    per_sample: bool = True,
    linearize: Callable[..., Any] | None = None,
) -> Tensor:
    """Estimate the largest |eigenvalue| of J for each sample. Below 1, a fixed point at `z` attracts plain iteration.

    The power method never settles when the leading eigenvalues are a complex or a ± pair, as is usual for a network.
    So half the products are power steps, which damp the small eigenvalues, and the other half are Arnoldi's method: it
    builds an orthonormal basis from them, and takes the eigenvalues of Jᵀ within that basis.

    The start is a fixed pseudo-random vector, so torch's generator is left alone. The result has no gradient, and is
    NaN for a sample whose Jacobian is not finite.

    Args:
        f: The function, as in `solve`. A `Dropout` in it uses the masks of the solve that found `z`.
        z: The state at which J = ∂f/∂z is taken.
        inputs: The further arguments of `f`.
        steps: The number of products with Jᵀ.
        per_sample: As in `solve`.
        linearize: As in `solve`.
    """
    refuse_transforms()
    if steps < 2:
        raise ValueError(f"steps must be at least 2, not {steps}")
    packing = Packing(z, inputs, per_sample)
    state = packing.pack(z).detach()
    operator, inputs, masks = with_masks_at(state, packing.operator(f), packing.inputs, per_sample)
    supplied = packing.linearize(linearize)
    if supplied and masks:
        # A supplied product knows of no masks, and only a call shows whether f has any.
        operator(state, *inputs)
        supplied = None if masks.drawn else supplied
    if supplied:
        product, tensors = supplied(state, *packing.inputs)
    elif torch.is_inference_mode_enabled():
        raise RuntimeError("spectral_radius needs autograd, which torch.inference_mode rules out: use torch.no_grad")
    else:
        with torch.enable_grad(), uncompiled():
            fz = apply_checked(operator, state.requires_grad_(), inputs)
        product = AutogradProduct(operator, state, fz, inputs)
        tensors = [product.rows]

    batch, size = len(state), math.prod(state.shape[1:])

    def multiply(v: Tensor) -> Tensor:
        return product(v.reshape(state.shape), *tensors).reshape(batch, size).to(state.dtype)

    v = torch.randn(size, generator=torch.Generator().manual_seed(0)).to(state).repeat(batch, 1)
    for _ in range(steps // 2):
        v = multiply(_normalised(v))
    return _largest_modulus(_arnoldi(multiply, _normalised(v), min(steps - steps // 2, size))).to(state)


def _normalised(v: Tensor) -> Tensor:
    return v / vector_norm(v, dim=1, keepdim=True).clamp(min=torch.finfo(v.dtype).tiny)


def _arnoldi(multiply: Callable[[Tensor], Tensor], v: Tensor, order: int) -> Tensor:
    """Return each sample's matrix in an orthonormal basis of v, Av, A²v and so on, transposed."""
    basis, projected = v.new_zeros(len(v), order, v.shape[1]), v.new_zeros(len(v), order, order + 1)
    for step in range(order):
        basis[:, step] = v
        v, known = multiply(v)[:, None], basis[:, : step + 1]
        before = vector_norm(v, dim=2)
        with without_autocast(v.device), float32_products():
            # Twice, because once leaves rounding errors that look like new directions.
            for _ in range(2):
                overlaps = batched_product(v, known.mT)
                v = v - batched_product(overlaps, known)
                projected[:, step, : step + 1] += overlaps[:, 0]
        # With only rounding left, the basis spans an invariant subspace, and its eigenvalues are exact.
        v = v[:, 0] * (vector_norm(v, dim=2) > 100 * torch.finfo(v.dtype).eps * before)
        projected[:, step, step + 1] = vector_norm(v, dim=1)
        v = _normalised(v)
    return projected[:, :, :order]


def _largest_modulus(matrices: Tensor) -> Tensor:
    matrices = matrices.cpu().double()
    finite = matrices.isfinite().flatten(1).all(1)
    radii = torch.linalg.eigvals(matrices.nan_to_num(0, 0, 0).mT).abs().amax(1)
    return radii.masked_fill(~finite, math.nan)
