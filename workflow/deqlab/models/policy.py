"""The interface of a depth policy: how often a cell is applied."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from deqlab.core.plugins import import_class, options_of
from deqlab.core.seeding import seeded
from deqlab.models.cell import Cell


@dataclass(frozen=True)
class Settled:
    """Each sample's final state and how it got there. `converged` is None without a solver.

    `backward_log` is empty until the backward pass, which may fill it with scalars for the training curve.
    """

    state: Tensor
    iterations: Tensor
    diverged: Tensor
    converged: Tensor | None = None
    backward_log: Mapping[str, Tensor] = field(default_factory=dict)

    @staticmethod
    def after(state: Tensor, depth: int) -> "Settled":
        """Describe a state that every sample reached by `depth` applications."""
        diverged = ~state.detach().flatten(1).sum(1).isfinite()
        return Settled(state, torch.full((len(state),), depth, device=state.device), diverged)


class DepthPolicy(ABC):
    """A subclass needs only `run`. Its constructor's keyword arguments are its options.

    A policy with weights of its own also derives from `nn.Module`, and is then trained and saved with the cell.
    """

    @abstractmethod
    def run(self, cell: Cell, start: Tensor, injected: Sequence[Tensor]) -> Settled:
        """Apply the cell from `start`."""

    @torch.no_grad()
    def trace(self, cell: Cell, start: Tensor, injected: Sequence[Tensor]) -> tuple[Settled, Tensor]:
        """Run as in evaluation, and also return the states after `start`, as (steps, batch, ...).

        Every batch must give the same number of steps. By default there is one: the final state.
        """
        settled = self.run(cell, start, injected)
        return settled, settled.state[None]

    def layers(self, cell: Cell) -> Sequence[Cell]:
        """Return the distinct cells that `run` applies, in order."""
        return [cell]

    def bind(self, cell: Cell) -> None:  # noqa: B027
        """Create any weights that depend on the cell. A network calls this when it is built."""

    def adapt(self, cell: Cell, inputs: Tensor) -> None:  # noqa: B027
        """Learn what only a batch can show about the cell. A network calls this before every pass."""


def build_policy(component: Mapping[str, Any]) -> DepthPolicy:
    # By import path, so that unrolled models do not depend on the solvers' code.
    with seeded("import"):
        policy = import_class(component["class"], DepthPolicy)
    return policy(**options_of(component))
