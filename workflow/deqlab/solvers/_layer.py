"""The caller's f and state as the solvers see them: a function of one batch-first tensor."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from deqlab.solvers._guards import GuardedOperator, explaining_dropped_samples, modules_in, refusing_mutation
from deqlab.solvers._torch_modes import autocast_dtype, with_autocast
from deqlab.solvers.base import PER_SAMPLE_ADVICE, Linearize, Operator
from deqlab.solvers.dropout import Masks


class Packing:
    """Lays a tuple's parts side by side. Without `per_sample`, the whole state becomes a single row.

    A tensor that is solved sample by sample stays as it is.
    """

    def __init__(self, state: Tensor | Sequence[Tensor], inputs: Sequence[Any], per_sample: bool) -> None:
        parts = _checked_parts(state, per_sample)
        _check_inputs(inputs, len(parts[0]) if per_sample else None)
        self.is_tuple, self.per_sample = not isinstance(state, Tensor), per_sample
        self.is_plain = per_sample and not self.is_tuple
        self.shapes = [tuple(part.shape[1:] if per_sample else part.shape) for part in parts]
        # The solver drops rows from `inputs`, and never sees `constants`.
        self.inputs: tuple[Tensor, ...] = tuple(inputs) if per_sample else ()
        self.constants: tuple[Any, ...] = () if per_sample else tuple(inputs)

    def pack(self, state: Any) -> Tensor:
        if self.is_plain:
            return state
        parts = state if self.is_tuple else [state]
        rows = len(parts[0]) if self.per_sample else 1
        flat = [part.reshape(rows, math.prod(shape)) for part, shape in zip(parts, self.shapes, strict=True)]
        return torch.cat(flat, 1) if self.is_tuple else flat[0]

    def unpack(self, z: Tensor) -> Any:
        if self.is_plain:
            return z
        pieces = z.split([math.prod(shape) for shape in self.shapes], 1) if self.is_tuple else [z]
        batch = z.shape[:1] if self.per_sample else ()
        # Contiguous, so that f may take any view of a part.
        parts = [piece.reshape((*batch, *shape)).contiguous() for piece, shape in zip(pieces, self.shapes, strict=True)]
        return tuple(parts) if self.is_tuple else parts[0]

    def operator(self, f: Callable[..., Any]) -> Operator:
        """Return `f` as a function of the packed state and `self.inputs`."""
        if self.is_plain:
            return f
        return lambda z, *inputs: self._call(f, z, *inputs, *self.constants)

    def linearize(self, linearize: Callable[..., Any] | None) -> Linearize | None:
        if linearize is None or self.is_plain:
            return linearize

        def packed(z: Tensor, *inputs: Tensor) -> tuple[Operator, Sequence[Tensor]]:
            product, tensors = linearize(self.unpack(z), *inputs, *self.constants)
            if self.per_sample:
                return lambda v, *rest: self._call(product, v, *rest), tensors
            return lambda v: self._call(product, v, *tensors), ()

        return packed

    def _call(self, f: Callable[..., Any], z: Tensor, *rest: Any) -> Tensor:
        state = self.unpack(z)
        result = f(state, *rest)
        if _describe(result) != _describe(state):
            advice = f" {PER_SAMPLE_ADVICE}" if self.per_sample else ""
            raise ValueError(f"f returned {_describe(result)} for z of {_describe(state)}, and must keep it.{advice}")
        return self.pack(result)


def _describe(state: Any) -> str:
    if isinstance(state, tuple | list):
        return f"({', '.join(map(_describe, state))})"
    return f"shape {tuple(state.shape)}" if isinstance(state, Tensor) else type(state).__name__


def _checked_parts(state: Any, per_sample: bool) -> Sequence[Tensor]:
    parts = state if isinstance(state, tuple | list) else [state]
    if type(state).__name__ == "Proxy":
        raise NotImplementedError("torch.fx cannot trace `solve`: the number of iterations depends on the data")
    if not parts or not all(isinstance(part, Tensor) for part in parts):
        raise TypeError(f"z0 must be a tensor or a tuple of tensors, not {_describe(state)}")
    for part in parts:
        if (per_sample and part.ndim == 0) or part.dtype not in (torch.float32, torch.float64):
            advice = " Under autocast, pass z0.float()." if part.dtype in (torch.float16, torch.bfloat16) else ""
            raise ValueError(f"z0 must be a float32 or float64 batch, not {part.dtype} of {_describe(part)}.{advice}")
        if part.is_meta or part.is_nested or part.layout != torch.strided:
            raise ValueError("z0 must be a dense tensor with values, not a meta, nested or sparse one")
        if (part.dtype, part.device) != (parts[0].dtype, parts[0].device):
            raise ValueError("the parts of z0 must share one dtype and one device")
        if per_sample and part.shape[0] != parts[0].shape[0]:
            raise ValueError("the parts of z0 must have one row for each sample, unless `per_sample=False`")
    return parts


def _check_inputs(inputs: Sequence[Any], batch: int | None) -> None:
    if isinstance(inputs, Tensor):
        raise TypeError("inputs must be a tuple of tensors: write inputs=(u,)")
    for index, tensor in enumerate(inputs if batch is not None else ()):
        if not isinstance(tensor, Tensor) or tensor.shape[:1] != (batch,):
            raise ValueError(
                f"inputs[{index}] must be a tensor with one row for each of the {batch} samples, "
                "unless `per_sample=False`. What all samples share can stay inside f."
            )


class Layer:
    """`f` as a function of one batch-first tensor, which stays the same function until its backward pass is over.

    `operator(z, *inputs)` keeps the solve's dropout masks and its autocast, wherever it is called. `forward.call` is
    the same for the forward solve, and also refuses an `f` that has no fixed point.
    """

    def __init__(self, f: Callable[..., Any], z0: Any, inputs: Sequence[Any], per_sample: bool) -> None:
        self.packing, self.per_sample = Packing(z0, inputs, per_sample), per_sample
        self.start, self.inputs = self.packing.pack(z0).detach(), self.packing.inputs
        self.low_precision = autocast_dtype(self.start.device)
        self.masks = Masks(len(self.start), per_sample) if Masks.may_be_needed() else None
        if self.masks:
            self.inputs = (*self.inputs, torch.arange(len(self.start), device=self.start.device))
        self.operator = self._prepare(f)
        inspected = self._prepare(refusing_mutation(f))
        self.forward = GuardedOperator(self.operator, inspected, modules_in(f), per_sample, len(self.start))

    def _prepare(self, f: Callable[..., Any]) -> Operator:
        operator = explaining_dropped_samples(self.packing.operator(f), len(self.start))
        if self.low_precision:
            operator = with_autocast(operator, self.start.device, self.low_precision)
        if self.masks:
            operator = self.masks.held_in(operator)
        return _accepting_any_layout(operator, self.start.ndim)

    def linearize(self, supplied: Callable[..., Any] | None) -> Linearize | None:
        """Return the caller's Jacobian product for `operator`, or None if autograd must supply it."""
        packed, n_inputs = self.packing.linearize(supplied), len(self.packing.inputs)
        # A supplied product knows of neither casts nor masks.
        if packed is None or self.low_precision or (self.masks and self.masks.drawn):
            return None

        def linearize(z: Tensor, *inputs: Tensor) -> tuple[Operator, Sequence[Tensor]]:
            product, tensors = packed(z.contiguous(), *inputs[:n_inputs])
            return _accepting_any_layout(product, z.ndim), tensors

        return linearize

    def result(self, z: Tensor) -> Any:
        """Return the solution `z` in the caller's form. The dropout masks last as long as that does."""
        state = self.packing.unpack(z.contiguous())
        if self.masks and self.masks.drawn:
            self.masks.belong_to(state[0] if self.packing.is_tuple else state, z)
        return state


def _accepting_any_layout(f: Operator, ndim: int) -> Operator:
    """Return `f`, which gets a contiguous z if it fails on channels last. So `f` may take any view of z."""
    if ndim not in (4, 5):
        return f

    def call(z: Tensor, *inputs: Tensor) -> Tensor:
        try:
            return f(z, *inputs)
        except (RuntimeError, ValueError):
            if z.is_contiguous():
                raise
        return f(z.contiguous(), *inputs)

    return call
