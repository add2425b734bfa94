"""Walks over autograd's graph. They find what f depends on, which its closure hides."""

import functools
from collections.abc import Container, Iterator, Sequence

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, Node
from torch.utils.hooks import RemovableHandle

Edge = tuple[Node | None, int]
Gradients = Sequence[Tensor | None]


def _nodes(root: Node | None, stop: Container[Node | None] = ()) -> Iterator[Node]:
    """Yield `root` and what lies behind it, without entering `stop`."""
    pending, seen = [root], {root}
    while pending:
        node = pending.pop()
        if node is not None and node not in stop:
            yield node
            parents = [parent for parent, _ in node.next_functions if parent not in seen]
            pending.extend(dict.fromkeys(parents))
            seen.update(parents)


def depends_on_more_than(output: Tensor, leaf: Tensor) -> bool:
    """Say whether a gradient of `output` would reach any tensor but `leaf`."""
    if output.grad_fn is None:
        return output.requires_grad and output is not leaf
    return any(getattr(node, "variable", leaf) is not leaf for node in _nodes(output.grad_fn))


def reroute(v: Tensor, first: Tensor, second: Tensor, state: Tensor, hooks: list[RemovableHandle]) -> Tensor:
    """In the running backward pass, replace the graph of one call of f by that of a second call.

    `first` is the output of the call that autograd is about to pass through, and `second` that of
    f(`state`). The gradient `v` goes through the second call here, as far as the tensors that both
    calls share. Hooks then add the results where the first call's graph reaches those tensors.

    Returns the gradient to give `first`. Raises LookupError if the calls used different tensors.
    """
    older = set(_nodes(state.grad_fn))
    fresh = list(_nodes(second.grad_fn, older))
    if not second.requires_grad or any(hasattr(node, "variable") and node not in older for node in fresh):
        raise LookupError
    edges = dict.fromkeys(edge for node in fresh for edge in node.next_functions if edge[0] in older)
    shared = [edge for edge in edges if edge[0] is not state.grad_fn]
    if len(shared) == len(edges):
        # f ignores z, so the first call's graph is exact.
        return v
    stale = list(_nodes(first.grad_fn, {node for node, _ in shared}))
    if not shared or not {edge for node in stale for edge in node.next_functions}.issuperset(shared):
        raise LookupError

    arrived: dict[Edge, Tensor] = {}

    def collect(leaving: Sequence[Edge], gradients: Gradients, _: Gradients) -> Gradients:
        for edge, gradient in zip(leaving, gradients, strict=True):
            if edge in edges and gradient is not None:
                arrived[edge] = arrived[edge] + gradient if edge in arrived else gradient
        return tuple(None if edge in edges else gradient for edge, gradient in zip(leaving, gradients, strict=True))

    def deliver(leaving: Sequence[Edge], gradients: Gradients, incoming: Gradients) -> Gradients:
        # Cut the zeros off from the first graph, which need not have a second derivative.
        only_zeros = not any(each is not None and (each.requires_grad or each.any()) for each in incoming)
        delivered = []
        for edge, gradient in zip(leaving, gradients, strict=True):
            if gradient is not None:
                gradient = torch.zeros_like(gradient) if only_zeros else gradient
                gradient = gradient + arrived.pop(edge) if edge in arrived else gradient
            delivered.append(gradient)
        return tuple(delivered)

    def clean_up() -> None:
        while hooks:
            hooks.pop().remove()

    collecting = [node.register_hook(functools.partial(collect, node.next_functions)) for node in fresh]
    try:
        targets = [GradientEdge(node, index) for node, index in shared if node is not None]
        torch.autograd.grad(second, targets, v, create_graph=True, allow_unused=True)
    finally:
        for hook in collecting:
            hook.remove()
    hooks += [node.register_hook(functools.partial(deliver, node.next_functions)) for node in stale]
    torch.autograd.Variable._execution_engine.queue_callback(clean_up)
    return torch.zeros_like(v)
