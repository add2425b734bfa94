"""The baselines: a weight-tied stack of the cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled


@dataclass(frozen=True)
class FixedDepth(DepthPolicy):
    """Applies the cell `depth` times."""

    depth: int

    def run(self, cell: Cell, start: Tensor, injected: Sequence[Tensor]) -> Settled:
        f, z, depth = cell.operator(), start, self._depth(cell.training)
        for _ in range(depth):
            z = f(z, *injected)
        return _settled(z, depth)

    def trace(self, cell: Cell, start: Tensor, injected: Sequence[Tensor]) -> tuple[Settled, Tensor]:
        f, z, states = cell.operator(), start, start.new_empty(self.depth, *start.shape)
        for layer in range(self.depth):
            states[layer] = z = f(z, *injected)
        return _settled(z, self.depth), states

    def _depth(self, training: bool) -> int:
        return self.depth


class StochasticDepth(FixedDepth):
    """Draws a depth from 1..`depth` at each update, and is tested at `depth`."""

    def _depth(self, training: bool) -> int:
        return int(torch.randint(1, self.depth + 1, ())) if training else self.depth


def _settled(z: Tensor, depth: int) -> Settled:
    return Settled(z, torch.full((len(z),), depth, device=z.device), ~z.detach().flatten(1).sum(1).isfinite())
