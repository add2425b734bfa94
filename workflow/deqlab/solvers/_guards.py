"""Refuse an f that has no well-defined fixed point: one that works in place, draws at random, or couples samples."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from types import FunctionType, MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.linalg import vector_norm
from torch.nn.modules.batchnorm import _BatchNorm

from deqlab.solvers._torch_modes import uncompiled
from deqlab.solvers.base import PER_SAMPLE_ADVICE, Operator, Solution, apply_checked

# How many functions deep the search for f's modules goes.
_SEARCH_DEPTH = 3


class DroppedSamplesError(ValueError, RuntimeError):
    """f failed on a part of the batch. It is also a RuntimeError, as torch's own size mismatch is."""


def explaining_dropped_samples(f: Operator, batch: int) -> Operator:
    """Return `f`, with advice on the error that a closure over a per-sample tensor causes."""

    def call(z: Tensor, *inputs: Tensor) -> Tensor:
        try:
            return f(z, *inputs)
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            if len(z) == batch or isinstance(error, torch.OutOfMemoryError) or PER_SAMPLE_ADVICE in str(error):
                raise
            raise DroppedSamplesError(
                f"f failed on {len(z)} of the {batch} samples ({error}). {PER_SAMPLE_ADVICE}"
            ) from error

    return call


class GuardedOperator:
    """`f` for the forward solve, which inspects the first call. That call goes to `first`.

    If the caller wants gradients, that call is recorded, and its graph dropped. A weight that is
    derived on first use and then cached, as under `parametrize.cached()`, thereby keeps its gradient.

    The first call may draw what later ones keep, as `Dropout` does. From the second on, and for as long as f draws
    from torch's generator, each call is made twice and must give one result. Any other f gets no further call.
    `saw_a_part` says whether any call had fewer samples than the `batch`.
    """

    def __init__(
        self, f: Operator, first: Operator, modules: Iterable[nn.Module], per_sample: bool, batch: int
    ) -> None:
        self.f, self.first, self.modules, self.per_sample = f, first, modules, per_sample
        self.wants_gradient, self.called, self.has_tangent = torch.is_grad_enabled(), False, False
        self.may_draw, self.batch, self.saw_a_part = True, batch, False

    def call(self, z: Tensor, *inputs: Tensor) -> Tensor:
        self.saw_a_part = self.saw_a_part or z.shape[0] < self.batch
        if not self.called:
            fz = self._inspect(z, inputs)
        elif self.may_draw:
            fz = self._repeat_if_random(z, inputs)
        else:
            fz = self.f(z, *inputs)
        return fz.detach() if self.has_tangent else fz

    def _repeat_if_random(self, z: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        before = _generator_states(z)
        fz = apply_checked(self.f, z, inputs)
        self.may_draw = _generator_states(z) != before
        if self.may_draw:
            change = apply_checked(self.f, z, inputs) - fz
            if change.nan_to_num(0, 0, 0).norm() > 100 * torch.finfo(fz.dtype).eps * fz.nan_to_num(0, 0, 0).norm():
                raise ValueError(
                    "f draws random numbers, and gave two results for one z, so it has no fixed point. In place of "
                    "torch's dropout, also that within attention, use deqlab.solvers.Dropout. Draw other noise "
                    "before the solve, and pass it through `inputs`."
                )
        return fz

    def _inspect(self, z: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        self.called = True
        # Hooks, because a module that f can reach need not be one that it calls.
        hooks = [
            module.register_forward_pre_hook(_refuse_batch_norm)
            for module in self.modules
            if self.per_sample and isinstance(module, _BatchNorm) and (module.training or module.running_mean is None)
        ]
        try:
            with torch.set_grad_enabled(self.wants_gradient), uncompiled() if self.wants_gradient else nullcontext():
                fz = apply_checked(self.first, z, inputs)
        finally:
            for hook in hooks:
                hook.remove()
        self.has_tangent = forward_ad.unpack_dual(fz).tangent is not None
        return fz.detach() if fz.requires_grad else fz


def _generator_states(z: Tensor) -> list[bytes]:
    """Return what changes with every draw by torch. To read numpy's state too would slow a small solve by a tenth."""
    states = [torch.get_rng_state(), torch.cuda.get_rng_state(z.device)] if z.is_cuda else [torch.get_rng_state()]
    return [state.numpy().tobytes() for state in states]


def refusing_mutation(f: Callable[..., Any]) -> Callable[..., Any]:
    """Return `f`, which raises if it changes an argument in place. It gets a copy of z."""

    def call(state: Any, *inputs: Any) -> Any:
        is_tuple = isinstance(state, tuple)
        parts = [_counted_copy(part) for part in (state if is_tuple else [state])]
        inputs = tuple(_counted_copy(x) if isinstance(x, Tensor) and x.is_inference() else x for x in inputs)
        watched = [*parts, *(tensor for tensor in inputs if isinstance(tensor, Tensor))]
        versions = [tensor._version for tensor in watched]
        result = f(tuple(parts) if is_tuple else parts[0], *inputs)
        if versions != [tensor._version for tensor in watched]:
            raise ValueError("f must not change z or its inputs in place: write z * 0.5, not z.mul_(0.5)")
        return result

    return call


def _counted_copy(tensor: Tensor) -> Tensor:
    """Return a copy that counts its changes, which a tensor made in inference mode does not."""
    if not torch.is_inference_mode_enabled():
        return tensor.clone()
    with torch.inference_mode(False), torch.no_grad():
        return tensor.clone()


@torch.no_grad()
def check_repeatable(solution: Solution[Tensor], fz: Tensor, precision: torch.dtype) -> None:
    """Raise if `fz`, which is f(z) on the whole batch, is far from the solution of a converged sample."""
    change, value = (tensor.reshape(len(fz), -1) for tensor in (fz - solution.z, fz))
    residual = vector_norm(change, dim=1)
    # Generous, since kernels that round differently are chosen by the batch's size.
    rounding = torch.finfo(precision).eps ** (1 / 3) * vector_norm(value, dim=1)
    false = solution.converged & (residual > 2 * solution.residual + rounding)
    if false.any():
        raise ValueError(
            f"a sample converged, but one more call of f shows a residual of {residual[false].max():.2g}. Either f "
            "changes from call to call (use deqlab.solvers.Dropout for dropout, and parametrize.cached() around "
            f"spectral_norm), or it couples the samples, as BatchNorm does. {PER_SAMPLE_ADVICE}"
        )


def modules_in(f: Any, depth: int = _SEARCH_DEPTH) -> Iterator[nn.Module]:
    """Yield the modules that `f` may call, as far as its closure and the globals that it names show."""
    if isinstance(f, nn.Module):
        yield from f.modules()
    elif depth > 0:
        for part in _referents(f):
            yield from modules_in(part, depth - 1)


def _referents(f: Any) -> Iterator[Any]:
    if isinstance(f, MethodType):
        yield from (f.__self__, f.__func__)
    elif isinstance(f, functools.partial):
        yield from (f.func, *f.args, *f.keywords.values())
    elif isinstance(f, FunctionType):
        yield from (f.__globals__[name] for name in f.__code__.co_names if name in f.__globals__)
        yield from f.__defaults__ or ()
        for cell in f.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                yield cell.cell_contents


def _refuse_batch_norm(module: nn.Module, _: Any) -> None:
    raise ValueError(
        f"{type(module).__name__} in f couples the samples: "
        "solve with `per_sample=False`, or use GroupNorm or LayerNorm"
    )
