"""The interface of a depth policy: how often a cell is applied."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from deqlab.core.plugins import import_class, options_of
from deqlab.core.seeding import seeded
from deqlab.models.cell import Cell
from deqlab.models.state import State, detached, flat, map_state, parts_of
from deqlab.models.step import observed


@dataclass(frozen=True)
class Settled:
    """Each sample's final state and how it got there. `converged` is None without a solver.

    `backward_log` is empty until the backward pass, which may fill it with scalars for the training curve.
    `iterates` holds the state after each application, if it was asked for.
    """

    state: State
    iterations: Tensor
    diverged: Tensor
    converged: Tensor | None = None
    backward_log: Mapping[str, Tensor] = field(default_factory=dict)
    iterates: tuple[State, ...] = ()

    @staticmethod
    def after(state: State, depth: int) -> "Settled":
        """Describe a state that every sample reached by `depth` applications."""
        diverged = ~flat(detached(state)).sum(1).isfinite()
        return Settled(state, torch.full_like(diverged, depth, dtype=torch.int64), diverged)


class DepthPolicy(ABC):
    """A subclass needs only `run`. Its constructor's keyword arguments are its options.

    A policy with weights of its own also derives from `nn.Module`, and is then trained and saved with the cell.
    """

    @abstractmethod
    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        """Apply the cell from `start`. The `cell` that is given here damps its steps and holds its dropout masks."""

    def run_keeping(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        """Run, and keep the result of each application as `iterates`, with its gradient."""
        iterates: list[State] = []
        settled = self.run(observed(cell, iterates.append), start, injected)
        if not iterates or any(len(parts_of(z)[0]) != len(settled.diverged) for z in iterates):
            raise ValueError(
                f"{type(self).__name__} does not apply the given cell to the whole batch, "
                "so it needs a run_keeping() of its own to give its iterates"
            )
        return replace(settled, iterates=tuple(iterates))

    @torch.no_grad()
    def trace(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> tuple[Settled, State]:
        """Run as in evaluation, and also return the states after `start`, as (steps, batch, ...).

        Every batch must give the same number of steps. By default there is one: the final state.
        """
        settled = self.run(cell, start, injected)
        return settled, map_state(lambda part: part[None], settled.state)

    def steps_as_given(self, cell: Cell) -> bool:
        """Say whether every layer that `run` applies has the damping and the masks of the cell that it is given."""
        return len(self.layers(cell)) == 1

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
