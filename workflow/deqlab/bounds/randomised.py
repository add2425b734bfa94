"""A Gaussian distribution over the weights of any cell."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from deqlab.bounds.posterior import GaussianBlock, RandomCell
from deqlab.models.cell import Cell
from deqlab.models.network import Network
from deqlab.models.state import State
from deqlab.models.unrolled import FixedDepth


class RandomisedCell(RandomCell):
    """Takes the trainable parameters out of `cell`, and puts drawn tensors in their places.

    Prior and posterior start out centred on the cell's initial weights.
    """

    def __init__(self, cell: Cell, prior_scale: float) -> None:
        trainable = {name: weight for name, weight in cell.named_parameters() if weight.requires_grad}
        # A module's name cannot hold a dot.
        block_of = {id(weight): name.replace(".", "-") for name, weight in trainable.items()}
        super().__init__({block_of[id(weight)]: _around(weight, prior_scale) for weight in trainable.values()})
        self.cell = cell
        # A tied weight has one block and several places.
        self.places = [
            (module, name, block_of[id(weight)], weight.shape)
            for module in cell.modules()
            for name, weight in module.named_parameters(recurse=False, remove_duplicate=False)
            if weight.requires_grad
        ]
        for module, name, _, _ in self.places:
            delattr(module, name)
        with torch.no_grad():
            self.draw(at_mean=True)

    def draw(self, at_mean: bool = False) -> None:
        super().draw(at_mean)
        for module, name, block, shape in self.places:
            setattr(module, name, self.drawn[block].view(shape))

    def embed(self, inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.cell.embed(inputs)

    def initial_state(self, *injected: Tensor) -> State:
        return self.cell.initial_state(*injected)

    def forward(self, z: State, /, *injected: Any, **_: Any) -> State:
        state: State = self.cell(z, *injected)
        return state

    def operator(self) -> Callable[..., State]:
        return self.cell.operator()

    def readout(self, z: State) -> Tensor:
        return self.cell.readout(z)


def _around(weight: Tensor, prior_scale: float) -> GaussianBlock:
    block = GaussianBlock(1, weight.numel(), prior_scale)
    with torch.no_grad():
        block.mean.copy_(weight.flatten())
        block.prior_mean.copy_(block.mean)
    return block


@torch.no_grad()
def check_randomised(cell: Cell, inputs: Tensor) -> None:
    """Raise ValueError unless `cell` can be certified. It is left without its parameters."""
    if cell.files():
        raise ValueError("it reads files, which may have been made from the certifying examples")
    if not any(weight.requires_grad for weight in cell.parameters()):
        raise ValueError("it has no weights to draw")
    expected = Network(cell, FixedDepth(2)).eval()(inputs)
    found = Network(RandomisedCell(cell, 1), FixedDepth(2)).eval()(inputs)
    if not torch.allclose(found, expected, rtol=1e-4, atol=1e-5):
        raise ValueError("its outputs change when plain tensors take the places of its parameters")
