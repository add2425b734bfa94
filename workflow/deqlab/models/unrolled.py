"""The fixed-depth baselines: a weight-tied stack of the cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from deqlab.config.solver import UNROLLED_METHODS, GradientSettings
from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.models.state import State, detached, empty_steps, put


@dataclass(frozen=True)
class FixedDepth(DepthPolicy):
    """Applies the cell a fixed number of times.

    Args:
        depth: The number of applications.
        gradient: A mapping as in the config. By default the gradient passes through all layers, and with
            `{"method": "truncated", "steps": k}` through the last k. `progressive` adds a loss term in training.
    """

    depth: int
    gradient: Mapping[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if self.gradient is not None:
            settings = GradientSettings(**self.gradient)
            if settings.method not in UNROLLED_METHODS:
                raise ValueError(
                    f"the {settings.method} gradient needs a fixed point: here use `truncated` or `progressive`"
                )
            object.__setattr__(self, "gradient", settings.model_dump())

    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        f, z, depth = cell.operator(), start, self._depth(cell.training)
        untracked = depth - self.gradient["steps"] if self.gradient and self.gradient["steps"] else 0
        for layer in range(depth):
            z = f(z, *injected)
            # Not `no_grad`, under which a weight that torch caches on first use would lose its gradient.
            if layer < untracked:
                z = detached(z)
        return Settled.after(z, depth)

    def trace(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> tuple[Settled, State]:
        f, z, states = cell.operator(), start, empty_steps(start, self.depth)
        for layer in range(self.depth):
            z = f(z, *injected)
            put(states, layer, z)
        return Settled.after(z, self.depth), states

    def _depth(self, training: bool) -> int:
        return self.depth


class StochasticDepth(FixedDepth):
    """Draws a depth from 1..`depth` at each update, and is tested at `depth`. The arguments are `FixedDepth`'s."""

    def _depth(self, training: bool) -> int:
        return int(torch.randint(1, self.depth + 1, ())) if training else self.depth
