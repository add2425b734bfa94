"""Products with the transposed Jacobian of f at the fixed point, for the backward solve."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from deqlab.solvers.base import Operator

# linearize(z, *inputs) returns (product, tensors), where product(v, *tensors) = Jᵀv.
# The tensors are per sample and batch first, like a solve's inputs.
Linearize = Callable[..., tuple[Operator, Sequence[Tensor]]]


class AutogradProduct:
    """Jᵀv from a recorded call `fz = f(z, *inputs)`, for the samples `rows`.

    A recorded graph cannot drop samples, so finished ones are padded with zeros until half are
    gone. Then the call is recorded again on the rest.
    """

    def __init__(self, f: Operator, z: Tensor, fz: Tensor, inputs: Sequence[Tensor]) -> None:
        self.f, self.z, self.fz, self.inputs = f, z, fz, inputs
        self.rows = torch.arange(len(z), device=z.device)
        self.can_record = True

    def __call__(self, v: Tensor, rows: Tensor) -> Tensor:
        if self.can_record and 2 * len(rows) <= len(self.rows):
            self._record(rows)
        if len(rows) == len(self.rows):
            return self._product(v)
        positions = torch.searchsorted(self.rows, rows)
        padded = v.new_zeros(self.z.shape).index_copy_(0, positions, v)
        return self._product(padded).index_select(0, positions)

    def _product(self, v: Tensor) -> Tensor:
        return torch.autograd.grad(self.fz, self.z, v, retain_graph=True, materialize_grads=True)[0]

    def _record(self, rows: Tensor) -> None:
        positions = torch.searchsorted(self.rows, rows)
        z = self.z.detach()[positions].requires_grad_()
        with torch.enable_grad():
            fz = self.f(z, *(tensor[rows] for tensor in self.inputs))
        # f may have changed since the forward pass: swapped parameters, or another train() mode.
        before = self.fz.detach()[positions]
        rounding = 100 * torch.finfo(before.dtype).eps * before.norm()
        self.can_record = fz.requires_grad and bool((fz - before).norm() <= rounding)
        if self.can_record:
            self.z, self.fz, self.rows = z, fz, rows
