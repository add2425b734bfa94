"""Numba kernels for a small transformer block on one CPU thread: when they apply, and their link to autograd.

There, torch spends three quarters of the block's time outside the matrix products.
`TransformerCell.forward` defines what must come out.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from deqlab.models.transformer.attention import Reach, attend

_NAMES = ("attention_norm", "attention_in", "attention_out", "mlp_norm", "mlp_in", "mlp_out", "output_norm")
_TYPES = [nn.LayerNorm, nn.Linear, nn.Linear, nn.LayerNorm, nn.Linear, nn.Linear, nn.LayerNorm]
# Among the layers' weights and biases, in that order.
_MATRICES, _VECTORS = itemgetter(2, 4, 8, 10), itemgetter(0, 1, 3, 5, 6, 7, 9, 11, 12, 13)
# A narrower cell is too cheap to repay compiling the kernels. On larger problems, torch is as fast.
_MIN_WIDTH, _MAX_WIDTH, _MAX_TOKENS = 32, 64, 96
# A program that calls the cell only a few times can skip the kernels' first compilation.
FUSING = ContextVar("fusing", default=True)
_BLOCKS: "weakref.WeakKeyDictionary[nn.Module, FusedBlock]" = weakref.WeakKeyDictionary()


def fused_block(cell: nn.Module, heads: int, reach: Reach | None, hidden: Tensor, real: Tensor) -> "FusedBlock | None":
    """Return a TransformerCell's fused block, or None unless that is faster on `hidden` and gives the same result."""
    if not _only_values_matter(hidden) or torch.get_num_threads() > 1 or hidden.ndim != 3 or not FUSING.get():
        return None
    batch, length, width = hidden.shape
    if not (batch and 0 < length <= _MAX_TOKENS and _MIN_WIDTH <= width <= _MAX_WIDTH) or width % (4 * heads):
        return None
    if not _is_ordinary(real) or real.requires_grad or real.shape != (batch, length, 1):
        return None
    layers: list[Any] = [cell._modules.get(name) for name in _NAMES]
    if not has_plain_layers(cell) or not layers[0].eps == layers[3].eps == layers[6].eps:
        return None
    weights = [layer._parameters.get(name) for layer in layers for name in ("weight", "bias")]
    settings = width, reach or Reach.unlimited(heads), layers[0].eps
    block = _BLOCKS.get(cell)
    if block is None or block.settings != settings or not block.views(weights):
        if set(map(len, settings[1])) != {heads} or not _fit_the_kernels(weights, width):
            return None
        block = _BLOCKS[cell] = FusedBlock(weights, settings)
    return block


def has_plain_layers(cell: nn.Module) -> bool:
    """Say whether a TransformerCell's layers are those that it was built with, and have no hooks."""
    layers: list[Any] = [cell._modules.get(name) for name in _NAMES]
    return list(map(type, layers)) == _TYPES and not any(map(_is_intercepted, layers))


class FusedBlock:
    """`weights` are the weight and bias of each layer. The kernels read their memory, and so see every update."""

    def __init__(self, weights: Sequence[Tensor], settings: tuple[int, Reach, float]) -> None:
        # Importing numba takes half a second, which GPU jobs need not pay.
        from deqlab.models.transformer import kernels

        self.kernels = kernels
        self.weights, self.settings, self.aliases = weights, settings, [weight.detach() for weight in weights]
        self.places = [weight.data_ptr() for weight in weights]
        self.arrays = _matrices_and_vectors([alias.numpy() for alias in self.aliases])
        self.shapes = [tuple(weight.shape) for weight in weights]
        # Where the kernel adds up the norms' gradients when nobody wants them.
        self.discarded = _matrices_and_vectors([np.zeros(shape, np.float32) for shape in self.shapes])
        self.penalties = settings[1].penalties(_MAX_TOKENS, torch.float32, "cpu").numpy()
        self.eps = np.float32(settings[2])

    def views(self, weights: Sequence[Any]) -> bool:
        """Say whether `weights` are still those that this block reads, in the same memory."""
        return all(
            new is old and new.data_ptr() == place and new.is_set_to(alias)
            for new, old, alias, place in zip(weights, self.weights, self.aliases, self.places, strict=True)
        )

    def apply(self, hidden: Tensor, real: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            return _Differentiable.apply(self, real, hidden, *self.weights)
        return self.forward(hidden, real, keep=False)[0]

    def linearize(self, hidden: Tensor, real: Tensor) -> tuple[Callable[..., Tensor], Sequence[Tensor]]:
        return _Product(self, hidden, real), [torch.arange(len(hidden), device="cpu")]

    def forward(self, hidden: Tensor, real: Tensor, keep: bool) -> tuple[Tensor, NDArray[np.int64], Tensor]:
        """Return the output, the samples' order and lengths, and the activations, which are whole only with `keep`."""
        inputs, mask = _array(hidden), _array(real)
        groups = math.ceil(len(inputs) / self.kernels.GROUP) if keep else 1
        # From torch's allocator, where checkpoints and memory profiles see it.
        kept = hidden.new_empty(groups, self._size(self.kernels.kept_rows, mask))
        plan, out = np.empty((2, len(inputs)), np.int64), np.zeros(inputs.shape, np.float32)
        given = inputs, mask, *self.arrays, self.penalties, self.eps
        self.kernels.load_kernels()[0](*given, plan, kept.numpy(), self._scratch(mask, len(inputs)), out)
        return torch.from_numpy(out), plan, kept

    def backward(
        self, v: Tensor, mask: NDArray[np.float32], plan: NDArray[np.int64], kept: Tensor, by_weights: bool
    ) -> list[Tensor]:
        """Return the gradient of `hidden`, followed with `by_weights` by those of the weights."""
        by_hidden = np.zeros(v.shape, np.float32)
        gradients = [np.zeros(shape, np.float32) for shape in self.shapes] if by_weights else []
        given = _array(v), mask, *self.arrays, len(self.penalties)
        spaces = plan, kept.numpy(), self._scratch(mask, plan.shape[1]), by_hidden
        sums = _matrices_and_vectors(gradients) if by_weights else self.discarded
        self.kernels.load_kernels()[1](*given, *spaces, *sums, by_weights)
        return list(map(torch.from_numpy, (by_hidden, *gradients)))

    def _size(self, rows: Callable[..., int], mask: NDArray[np.float32], batch: int | None = None) -> int:
        (inner, width), length = self.arrays[0][2].shape, mask.shape[1]
        return rows(width, inner, len(self.penalties), length) * length * min(batch or len(mask), self.kernels.GROUP)

    def _scratch(self, mask: NDArray[np.float32], batch: int) -> NDArray[np.float32]:
        # Unlike NumPy, torch aligns its memory for the widest vectors.
        size = self._size(self.kernels.scratch_rows, mask, batch)
        return torch.empty(size, dtype=torch.float32, device="cpu").numpy()


class _Product:
    """Jᵀv for the samples `rows`. Finished samples keep their columns until half are gone."""

    def __init__(self, block: FusedBlock, hidden: Tensor, real: Tensor) -> None:
        self.block, self.hidden, self.real = block, hidden.detach(), real
        self._record(torch.arange(len(hidden), device="cpu"))

    def __call__(self, v: Tensor, rows: Tensor) -> Tensor:
        if v.shape != (len(rows), *self.hidden.shape[1:]):
            raise ValueError(f"v has shape {tuple(v.shape)} for {len(rows)} samples of {tuple(self.hidden.shape)}")
        places = np.full(len(self.hidden), -1)
        places[rows.numpy()] = np.arange(len(rows))
        plan = self.plan.copy()
        plan[0] = places[plan[0]]
        if 2 * len(rows) <= plan.shape[1] or np.count_nonzero(plan[0] >= 0) < len(rows):
            plan = self._record(rows)
        return self.block.backward(v, self.real.numpy()[rows.numpy()], plan, self.kept, by_weights=False)[0]

    def _record(self, rows: Tensor) -> NDArray[np.int64]:
        """Keep the activations of `rows` alone. Return the plan by their places in `rows`."""
        _, plan, self.kept = self.block.forward(self.hidden[rows], self.real[rows], keep=True)
        self.plan = np.stack([rows.numpy()[plan[0]], plan[1]])
        return plan


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, block: FusedBlock, real: Tensor, hidden: Tensor, *weights: Tensor) -> Tensor:
        output, ctx.plan, kept = block.forward(hidden, real, keep=True)
        ctx.save_for_backward(kept, real, hidden, *weights)
        ctx.block = block
        return output

    @staticmethod
    def backward(ctx: Any, v: Tensor) -> tuple[Tensor | None, ...]:
        block, (kept, real, *tensors), wanted = ctx.block, ctx.saved_tensors, ctx.needs_input_grad[2:]
        if torch.is_grad_enabled() or not _only_values_matter(v) or not block.views(block.weights):
            return None, None, *_by_autograd(tensors, wanted, v * real, *block.settings[1:])
        return None, None, *block.backward(v, _array(real), ctx.plan, kept, by_weights=True)


def _by_autograd(
    tensors: Sequence[Tensor], wanted: Sequence[bool], v: Tensor, reach: Reach, eps: float
) -> list[Tensor | None]:
    """Return the block's gradients by torch's operations, which can be differentiated again or batched."""

    def norm(x: Tensor, first: int) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], weights[first], weights[first + 1], eps)

    def linear(x: Tensor, first: int) -> Tensor:
        return functional.linear(x, weights[first], weights[first + 1])

    create_graph = torch.is_grad_enabled()
    with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH):
        # Aliases, since `hidden` may itself depend on the weights.
        hidden, *weights = aliases = [tensor.view_as(tensor) for tensor in tensors]
        hidden = hidden + linear(attend(linear(norm(hidden, 0), 2), len(reach.slopes), reach), 4)
        output = norm(hidden + linear(functional.gelu(linear(norm(hidden, 6), 8)), 10), 12)
    targets = [alias for alias, is_wanted in zip(aliases, wanted, strict=True) if is_wanted]
    gradients = iter(torch.autograd.grad(output, targets, v, create_graph=create_graph))
    return [next(gradients) if is_wanted else None for is_wanted in wanted]


def _array(tensor: Tensor) -> NDArray[np.float32]:
    return np.ascontiguousarray(tensor.numpy(force=True))


def _matrices_and_vectors(arrays: Sequence[NDArray[np.float32]]) -> tuple[tuple[NDArray[np.float32], ...], ...]:
    return _MATRICES(arrays), _VECTORS(arrays)


def _fit_the_kernels(weights: Sequence[Any], width: int) -> bool:
    """The kernels check no index."""
    if not all(_is_ordinary(weight) and weight.is_contiguous() for weight in weights):
        return False
    norm, inner = [(width,), (width,)], weights[9].numel()
    attention = [(3 * width, width), (3 * width,), (width, width), (width,)]
    mlp = [(inner, width), (inner,), (width, inner), (width,)]
    return inner % 4 == 0 and [weight.shape for weight in weights] == [*norm, *attention, *norm, *mlp, *norm]


def _is_ordinary(tensor: Any) -> bool:
    return type(tensor) in (Tensor, nn.Parameter) and tensor.is_cpu and tensor.dtype == torch.float32


def _only_values_matter(tensor: Tensor) -> bool:
    """Say whether no tracer, transform or hook must see the operations on `tensor`, which the kernels would hide."""
    return not (
        torch.compiler.is_compiling()
        or not _is_ordinary(tensor)
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
        or torch._C._functorch.is_legacy_batchedtensor(tensor)
        or torch._C._len_torch_dispatch_stack()
        or torch.is_autocast_enabled("cpu")
        or forward_ad._current_level >= 0
        # As for a second derivative, which is quicker to record by torch's operations at once.
        or not torch.backends.cuda.flash_sdp_enabled()
        or nn.modules.module._has_any_global_hook()
    )


def _is_intercepted(layer: nn.Module) -> bool:
    hooks = layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks or layer._backward_pre_hooks
    return bool(hooks) or "forward" in vars(layer)
