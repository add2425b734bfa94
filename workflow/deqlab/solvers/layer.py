"""The caller's f, as the solvers see it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from deqlab.solvers import guards, torch_modes
from deqlab.solvers.base import Operator
from deqlab.solvers.dropout import Masks
from deqlab.solvers.jacobian import Linearize
from deqlab.solvers.layout import accepting_any_layout
from deqlab.solvers.packing import Packing


class Layer:
    """`f` as a function of one batch-first tensor, which stays the same function until its backward pass is over.

    `operator(z, *inputs)` keeps the solve's dropout masks and its autocast, wherever it is called. `forward.call` is
    the same for the forward solve, and also refuses an `f` that has no fixed point.
    """

    def __init__(self, f: Callable[..., Any], z0: Any, inputs: Sequence[Any], per_sample: bool) -> None:
        self.packing, self.per_sample = Packing(z0, inputs, per_sample), per_sample
        self.start, self.inputs = self.packing.pack(z0).detach(), self.packing.inputs
        self.low_precision = torch_modes.autocast_dtype(self.start.device)
        self.masks = Masks(len(self.start), per_sample) if Masks.may_be_needed() else None
        if self.masks:
            self.inputs = (*self.inputs, torch.arange(len(self.start), device=self.start.device))
        self.operator = self._prepare(f)
        inspected = self._prepare(guards.refusing_mutation(f))
        self.forward = guards.FirstCall(self.operator, inspected, guards.modules_in(f), per_sample, len(self.start))

    def _prepare(self, f: Callable[..., Any]) -> Operator:
        operator = guards.explaining_dropped_samples(self.packing.operator(f), len(self.start))
        if self.low_precision:
            operator = torch_modes.with_autocast(operator, self.start.device, self.low_precision)
        if self.masks:
            operator = self.masks.held_in(operator)
        return accepting_any_layout(operator, self.start.ndim)

    def linearize(self, supplied: Callable[..., Any] | None) -> Linearize | None:
        """Return the caller's Jacobian product for `operator`, or None if autograd must supply it."""
        packed, n_inputs = self.packing.linearize(supplied), len(self.packing.inputs)
        # A supplied product knows of neither casts nor masks.
        if packed is None or self.low_precision or (self.masks and self.masks.drawn):
            return None

        def linearize(z: Tensor, *inputs: Tensor) -> tuple[Operator, Sequence[Tensor]]:
            product, tensors = packed(z.contiguous(), *inputs[:n_inputs])
            return accepting_any_layout(product, z.ndim), tensors

        return linearize

    def result(self, z: Tensor) -> Any:
        """Return the solution `z` in the caller's form. The dropout masks last as long as that does."""
        state = self.packing.unpack(z.contiguous())
        if self.masks and self.masks.drawn:
            self.masks.belong_to(state[0] if self.packing.is_tuple else state, z)
        return state
