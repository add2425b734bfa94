"""Muon as its authors use it: on the hidden layers' matrices and convolution kernels, with AdamW on the rest."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from deqlab.models.network import Network
from deqlab.models.state import parts_of


def is_a_matrix(weight: Tensor) -> bool:
    """A kernel counts, with a row for each output channel. A gain of shape (channels, 1, 1) does not."""
    return weight.ndim >= 2 and 1 < len(weight) < weight.numel()


@torch.no_grad()
def outer_weights(network: Network, inputs: Tensor | None) -> list[Tensor]:
    """Return the embeddings, and the input layer and the head as a pass over `inputs` shows them."""
    outer: list[Tensor] = [
        each.weight for each in network.modules() if isinstance(each, nn.Embedding | nn.EmbeddingBag)
    ]
    if inputs is None:
        return outer
    cell, was_training = network.cell, network.training
    network.eval()
    with _WeightsUsed(network) as to_embed:
        injected = parts_of(cell.embed(inputs.clone()))
    state = cell.initial_state(*injected)
    with _WeightsUsed(network) as to_read_out:
        cell.readout(state)
    network.train(was_training)
    return [*outer, *to_embed.used[:1], *(to_embed if network.is_plain else to_read_out).used[-1:]]


class _WeightsUsed(TorchFunctionMode):
    """Lists a network's weights of two or more dimensions in the order in which a block uses them."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._watched = {id(weight) for weight in network.parameters() if weight.ndim >= 2}
        self.used: list[Tensor] = []

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        self.used += [argument for argument in (*args, *kwargs.values()) if id(argument) in self._watched]
        return function(*args, **kwargs)


class FlatKernels:
    """Gives Muon, which takes only matrices, a flat copy of each kernel among the `weights`."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        # A copy, since a kernel with its channels last has no flat view.
        pairs = [(weight, weight if weight.ndim == 2 else weight.detach().flatten(1).clone()) for weight in weights]
        self.matrices = [matrix for _, matrix in pairs]
        self._copies = [(weight, matrix) for weight, matrix in pairs if matrix is not weight]

    @torch.no_grad()
    def read(self, *_: Any) -> None:
        for kernel, matrix in self._copies:
            matrix.copy_(kernel.flatten(1))
            matrix.grad = None if kernel.grad is None else kernel.grad.flatten(1)

    @torch.no_grad()
    def write(self, *_: Any) -> None:
        for kernel, matrix in self._copies:
            kernel.copy_(matrix.view(kernel.shape))
