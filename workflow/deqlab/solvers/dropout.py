"""Dropout for a layer that is solved to its fixed point, and the masks of each solve."""

import weakref
from collections import Counter
from collections.abc import Sequence
from contextvars import ContextVar

import torch
from torch import Tensor, nn

from deqlab.solvers.base import Operator

_EXISTING: weakref.WeakSet["Dropout"] = weakref.WeakSet()
# The masks of each solve whose result is still in use, by that result's memory, which `detach` keeps.
_OF_SOLUTIONS: weakref.WeakKeyDictionary[torch.UntypedStorage, tuple[Tensor, "Masks"]] = weakref.WeakKeyDictionary()
_CALL: ContextVar[tuple["Masks", Tensor, Counter["Dropout"]] | None] = ContextVar("call of f", default=None)


class Dropout(nn.Module):
    """Dropout whose mask holds through a solve. With a new mask at every call, f would have no fixed point.

    The mask is drawn once for each `solve`, and serves all its iterations, its backward pass, and `jacobian_penalty`
    and `spectral_radius` at its result. Elsewhere this is ordinary dropout.

    Args:
        p: The probability that an entry is zeroed in training. The others are scaled by 1/(1 − p).
        shared_dims: The dimensions along which the mask is the same: (2, 3) drops an image's channels whole.
    """

    def __init__(self, p: float = 0.5, shared_dims: tuple[int, ...] = ()) -> None:
        super().__init__()
        if not 0 <= p < 1:
            raise ValueError(f"p must be at least 0 and below 1, not {p}")
        self.p, self.shared_dims, self._last_in_a_solve = p, shared_dims, False
        _EXISTING.add(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        _EXISTING.add(self)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return x
        call = _CALL.get()
        if call is None and self._last_in_a_solve and torch._C._current_graph_task_id() != -1:
            raise NotImplementedError("a checkpoint inside f would lose Dropout's mask: checkpoint the whole solve")
        self._last_in_a_solve = call is not None
        if call is None:
            return x * self.draw(x, x.shape)
        masks, rows, uses = call
        uses[self] += 1
        return x * masks.get(self, uses[self], x, rows)

    def draw(self, like: Tensor, shape: tuple[int, ...]) -> Tensor:
        shared = {dim % len(shape) for dim in self.shared_dims}
        sizes = [1 if dim in shared else size for dim, size in enumerate(shape)]
        # On the CPU, so that a seed gives the same masks on every device.
        kept = torch.empty(sizes, dtype=like.dtype, device="cpu").bernoulli_(1 - self.p)
        return kept.to(like.device).div_(1 - self.p).expand(shape)

    def extra_repr(self) -> str:
        return f"p={self.p}, shared_dims={self.shared_dims}"


class Masks:
    """The masks of one solve: one for each use of a `Dropout` within a call of f.

    A module that is a key of `originals` uses the masks of the module that it is a copy of.
    """

    def __init__(self, batch: int, per_sample: bool, originals: dict[Dropout, Dropout] | None = None) -> None:
        self.batch, self.per_sample, self.originals = batch, per_sample, originals or {}
        self.drawn: dict[tuple[Dropout, int], Tensor] = {}

    @staticmethod
    def may_be_needed() -> bool:
        return bool(_EXISTING) and any(module.training for module in _EXISTING)

    def belong_to(self, result: Tensor, packed: Tensor) -> None:
        """Keep these masks for as long as `result` lives. It is the solve's z, or the first part of that."""
        _OF_SOLUTIONS[result.untyped_storage()] = packed.detach().clone(), self

    @staticmethod
    def at(z: Tensor, per_sample: bool) -> "Masks":
        """Return the masks of the latest solve that found the packed state `z`, or new ones if there is none."""
        for solved, masks in reversed(list(_OF_SOLUTIONS.values())):
            if (masks.per_sample, solved.device) == (per_sample, z.device) and torch.equal(solved, z):
                return masks
        return Masks(len(z), per_sample)

    def held_in(self, f: Operator) -> Operator:
        """Return `f` with one more input at the end: the samples' places in the whole batch."""

        def call(z: Tensor, *inputs: Tensor) -> Tensor:
            token = _CALL.set((self, inputs[-1], Counter()))
            try:
                return f(z, *inputs[:-1])
            finally:
                _CALL.reset(token)

        return call

    def get(self, module: Dropout, use: int, x: Tensor, rows: Tensor) -> Tensor:
        if self.per_sample and x.shape[:1] != rows.shape:
            raise ValueError("Dropout needs the batch as its input's first dimension, unless `per_sample=False`")
        module = self.originals.get(module, module)
        if (module, use) not in self.drawn:
            self.drawn[module, use] = module.draw(x, (self.batch, *x.shape[1:]) if self.per_sample else x.shape)
        return self.drawn[module, use][rows] if self.per_sample else self.drawn[module, use]


def with_masks_at(
    z: Tensor, f: Operator, inputs: Sequence[Tensor], per_sample: bool
) -> tuple[Operator, Sequence[Tensor], Masks | None]:
    """Return `f` and its inputs such that every call uses the masks that belong to `z`, and those masks."""
    if not Masks.may_be_needed():
        return f, inputs, None
    masks = Masks.at(z, per_sample)
    return masks.held_in(f), (*inputs, torch.arange(len(z), device=z.device)), masks
