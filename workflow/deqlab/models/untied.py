"""The baseline without weight tying: an ordinary deep network built from the cell."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled, unwrapped, wrapped_like
from deqlab.models.state import State, detached, empty_steps, parts_of, put


class Untied(DepthPolicy, nn.Module):
    """Applies `depth` layers, with separate weights.

    The cell itself embeds, is the first layer, and reads out. The later layers start as copies of
    it, so before training the network equals the tied stack. Weights that only `embed`,
    `initial_state` or `readout` use are shared with the cell, so they exist once.
    """

    def __init__(self, depth: int) -> None:
        super().__init__()
        if depth < 1:
            raise ValueError(f"depth must be at least 1, not {depth}")
        self.depth = depth
        self.later = nn.ModuleList()
        self._layers: list[Cell] = []
        self._adapted = False

    def bind(self, cell: Cell) -> None:
        if not self._layers:
            self._layers = [cell, *(copy.deepcopy(cell) for _ in range(self.depth - 1))]
            self.later.extend(self._layers[1:])
        self.layers(cell)

    def layers(self, cell: Cell) -> Sequence[Cell]:
        if not self._layers or self._layers[0] is not unwrapped(cell):
            raise ValueError("an Untied policy belongs to one cell: build a Network from the cell and a new policy")
        return self._layers

    def adapt(self, cell: Cell, inputs: Tensor) -> None:
        if self._adapted:
            return
        for name in _outside_the_layer(cell, inputs[:2]):
            owner, _, attribute = name.rpartition(".")
            for layer in self.later:
                setattr(layer.get_submodule(owner), attribute, cell.get_parameter(name))
        self._adapted = True

    def supports_damping_and_dropout(self, cell: Cell) -> bool:
        return type(self).run is Untied.run

    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        z = start
        for layer in self.layers(cell):
            z = wrapped_like(cell, layer).operator()(z, *injected)
        return Settled.after(z, self.depth)

    def trace(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> tuple[Settled, State]:
        z, states = start, empty_steps(start, self.depth)
        for index, layer in enumerate(self.layers(cell)):
            z = wrapped_like(cell, layer).operator()(z, *injected)
            put(states, index, z)
        return Settled.after(z, self.depth), states


@torch.inference_mode(False)
@torch.enable_grad()
def _outside_the_layer(cell: Cell, inputs: Tensor) -> list[str]:
    """Name the weights that a pass over `inputs` uses before or after the layer, but not in it."""
    # A copy in eval mode, so that no running statistic moves and frozen weights show too.
    cell = copy.deepcopy(cell).eval()
    weights = {
        name: weight.requires_grad_()
        for name, weight in cell.named_parameters(remove_duplicate=False)
        if weight.is_floating_point()
    }

    def used_by(*outputs: Tensor) -> set[str]:
        totals = [output.sum() for output in outputs if output.requires_grad]
        if not totals:
            return set()
        gradients = torch.autograd.grad(totals, list(weights.values()), allow_unused=True)
        return {name for name, gradient in zip(weights, gradients, strict=True) if gradient is not None}

    with torch.random.fork_rng([inputs.device] if inputs.is_cuda else []):
        injected = parts_of(cell.embed(inputs.clone()))
        start = cell.initial_state(*injected)
        z = cell.operator()(detached(start), *detached(injected))
        return sorted(used_by(*injected, *parts_of(start), cell.readout(detached(z))) - used_by(*parts_of(z)))
