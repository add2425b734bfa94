"""Counting the FLOPs of a network's passes, without slowing them.

Watching every operation is several times slower than running it, and turns the fused kernels off. So only the first
pass on each shape of batch is watched. It gives a price, for one example, to each kind of work: a call of the cell, a
backward pass through it, a product in a backward solve, and the rest. Later passes only tally how often each is done.
"""

import functools
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from deqlab.models.state import State, parts_of

T = TypeVar("T")
Linearize = Callable[..., tuple[Callable[..., Tensor], Sequence[Tensor]]]
CALL, BACKWARD, _LINEARIZE, _REST, _SOLVER = "call", "backward", "linearize", "rest", "solver"
_MARK = "deqlab.flops"
_aten = torch.ops.aten


def _attention(query: Tensor, key: Tensor, value: Tensor, products: tuple[int, int]) -> int:
    """`products` says how many matrix products run over the keys' channels, and how many over the values'."""
    pairs = math.prod(query.shape[:-1]) * key.shape[-2]
    return 2 * pairs * (products[0] * query.shape[-1] + products[1] * value.shape[-1])


def _recurrence(inputs: Tensor, weights: Sequence[Tensor]) -> int:
    return 2 * math.prod(inputs.shape[:-1]) * sum(weight.numel() for weight in weights if weight.ndim == 2)


# The products that torch's own counter leaves out, by their operation's arguments.
_FURTHER_FORMULAS: Mapping[Any, Callable[..., int]] = {
    _aten.dot: lambda vector, *_: 2 * vector.numel(),
    _aten.mv: lambda matrix, *_: 2 * matrix.numel(),
    _aten.addmv: lambda _, matrix, *__: 2 * matrix.numel(),
    _aten.addmm_: lambda _, left, right, *__: 2 * left.numel() * right.shape[1],
    _aten._scaled_dot_product_flash_attention_for_cpu: lambda q, k, v, *_: _attention(q, k, v, (1, 1)),
    _aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda _, q, k, v, *__: _attention(q, k, v, (3, 2)),
    _aten.mkldnn_rnn_layer: lambda inputs, *rest: _recurrence(inputs, rest[:2]),
    _aten.mkldnn_rnn_layer_backward: lambda inputs, *rest: 2 * _recurrence(inputs, rest[:2]),
    _aten._cudnn_rnn: lambda inputs, weights, *_: _recurrence(inputs, weights),
    _aten._cudnn_rnn_backward: lambda inputs, weights, *_: 2 * _recurrence(inputs, weights),
}


@dataclass
class Meter:
    """Adds up the work of the passes that run inside `measuring`. It is plain data, so a checkpoint can hold it.

    Attributes:
        done: How often each kind of work was done, summed over examples, by the shape of the pass.
        prices: The FLOPs of doing it once, likewise.
    """

    done: dict[str, dict[str, int]] = field(default_factory=dict)
    prices: dict[str, dict[str, float]] = field(default_factory=dict)

    def flops(self, kind: str = "") -> float:
        """Return the FLOPs so far: all, or those of the `kind` CALL or BACKWARD."""
        return math.fsum(count * self.prices[shape].get(name, 0) for shape, name, count in self._tallies(kind))

    def count(self, kind: str) -> int:
        """Return how often an example has passed through the cell, in the direction CALL or BACKWARD."""
        return sum(count for _, _, count in self._tallies(kind))

    def _tallies(self, kind: str) -> Iterator[tuple[str, str, int]]:
        for shape, counts in self.done.items():
            yield from ((shape, name, count) for name, count in counts.items() if name.startswith(kind))

    @contextmanager
    def measuring(self, inputs: Tensor, *conditions: object) -> Iterator[None]:
        """Count what the block does with a batch of `inputs`. Under other `conditions`, prices are taken anew."""
        shape = " ".join(map(str, (*inputs.shape, *conditions)))
        done, prices = self.done.setdefault(shape, {}), self.prices.setdefault(shape, {})
        # A kind of work may first occur in a pass that is not watched, as under a random depth.
        tally = Tally(is_watched=not done or not done.keys() <= prices.keys())
        tally.counts[_REST] = len(inputs)
        token = TALLY.set(tally)
        try:
            with _watching(tally) if tally.is_watched else nullcontext():
                yield
        finally:
            TALLY.reset(token)
            for kind, count in tally.counts.items():
                done[kind] = done.get(kind, 0) + count
            if tally.is_watched:
                self.prices[shape] = tally.prices() | prices


class Tally:
    """The work of one pass: its `counts` by kind, and if it `is_watched` its FLOPs too."""

    def __init__(self, is_watched: bool) -> None:
        self.is_watched = is_watched
        self.counts: Counter[str] = Counter()
        self.flops: Counter[str] = Counter()
        self._running: str | None = None

    def prices(self) -> dict[str, float]:
        untallied = sum(flops for kind, flops in self.flops.items() if kind not in (*self.counts, _SOLVER))
        flops = self.flops + Counter({_REST: untallied})
        return {kind: flops[kind] / count for kind, count in self.counts.items() if count}

    def counted(self, layer: Callable[..., State]) -> Callable[..., State]:
        """Return the cell's `layer`, such that its calls and the backward passes through them are tallied."""

        def call(z: State, *injected: Any) -> State:
            given = parts_of(z)
            rows = given[0].shape[0]
            result = self._doing(CALL, rows, layer, z, *injected)
            tracked = [part for part in parts_of(result) if part.requires_grad] if torch.is_grad_enabled() else None
            if tracked:
                # The first layer's backward pass is cheaper, since the start needs no gradient.
                kind = _backward_kind(*[part.requires_grad for part in given])

                def note(_: Any) -> None:
                    self.counts[_in_this_backward_pass(kind)] += rows

                node = tracked[0].grad_fn
                if node and len(tracked) == 1:
                    node.register_prehook(note)
                else:
                    torch.autograd.graph.register_multi_grad_hook(tracked, note, mode="any")
                self.mark(kind, tracked, [*given, *injected])
            return result

        return call

    def counted_products(self, linearize: Linearize) -> Linearize:
        """Return a cell's own `linearize`, such that its work is tallied."""

        def counted(z: State, *injected: Tensor) -> tuple[Callable[..., Tensor], Sequence[Tensor]]:
            product, tensors = self._doing(_LINEARIZE, len(parts_of(z)[0]), linearize, z, *injected)
            return lambda v, *rest: self._doing(BACKWARD, parts_of(v)[0].shape[0], product, v, *rest), tensors

        return counted

    def _doing(self, kind: str, rows: int, function: Callable[..., T], *arguments: Any) -> T:
        outer, self._running = self._running, kind
        try:
            result = function(*arguments)
        finally:
            self._running = outer
        self.counts[kind] += rows
        return result

    def solving(self, solve: Callable[[], T], state_of: Callable[[T], State], injected: Sequence[Tensor]) -> T:
        """Run `solve`, and leave out the solver's own arithmetic, which torch sees only on some devices."""
        solution = self._doing(_SOLVER, 0, solve)
        del self.counts[_SOLVER]
        self.mark(_SOLVER, parts_of(state_of(solution)), injected)
        return solution

    def mark(self, kind: str, outputs: Sequence[Tensor], inputs: Sequence[Any]) -> None:
        """Assign to `kind` the backward pass from `outputs` to `inputs`, as far as it belongs to no other kind."""
        if not self.is_watched:
            return
        ends = {getattr(tensor, "grad_fn", None) for tensor in inputs}
        pending = [tensor.grad_fn for tensor in outputs]
        while pending:
            node: Any = pending.pop()
            if node is not None and node not in ends and _MARK not in node.metadata:
                node.metadata[_MARK] = kind
                pending += [parent for parent, _ in node.next_functions]

    def present_kind(self) -> str:
        if self._running:
            return self._running
        node: Any = torch._C._current_autograd_node()
        kind: str = _REST if node is None else node.metadata.get(_MARK, _REST)
        return _in_this_backward_pass(kind) if kind.startswith(BACKWARD) else kind


# That of the pass that is being measured.
TALLY: ContextVar[Tally | None] = ContextVar("tally", default=None)


@functools.cache
def _backward_kind(*needs_gradient: bool) -> str:
    return f"{BACKWARD} {list(needs_gradient)}"


def _in_this_backward_pass(kind: str) -> str:
    """A backward solve keeps the graph, and its products leave the weights' gradients out. So they cost less."""
    return f"{kind} again" if torch._C._autograd._get_current_graph_task_keep_graph() else kind


class _Watcher(TorchDispatchMode):
    """Unlike torch's counter, it runs each operation as it is, and tells the kinds of work apart."""

    def __init__(self, tally: Tally) -> None:
        super().__init__()
        self.tally = tally

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # That would load the compiler, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options, operation = kwargs or {}, getattr(func, "_overloadpacket", None)
        result = func(*args, **options)
        if operation in flop_registry:
            self.tally.flops[self.tally.present_kind()] += flop_registry[operation](*args, **options, out_val=result)
        elif operation in _FURTHER_FORMULAS:
            self.tally.flops[self.tally.present_kind()] += _FURTHER_FORMULAS[operation](*args)
        return result


def _watching(tally: Tally) -> AbstractContextManager[Any]:
    """Compiled code and torch's fast path for transformers would hide their operations."""
    stack = ExitStack()
    stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
    torch.backends.mha.set_fastpath_enabled(False)
    if "torch._dynamo" in sys.modules:
        stack.enter_context(torch.compiler.set_stance("force_eager"))
    stack.enter_context(_Watcher(tally))
    return stack
