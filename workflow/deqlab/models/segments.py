"""Testing a network that was trained with deep supervision: its policy runs once for each segment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from deqlab.models.cell import Cell
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.models.state import State, map_state


@dataclass(frozen=True)
class Segmented(DepthPolicy):
    """Runs `policy` `count` times, each time from the state in which the run before ended.

    The iterations add up. An example has diverged if it did in any run, and has converged if it did in the last.
    """

    policy: DepthPolicy
    count: int

    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        settled = self.policy.run(cell, start, injected)
        for _ in range(self.count - 1):
            settled = _followed_by(settled, self.policy.run(cell, settled.state, injected))
        return settled

    def trace(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> tuple[Settled, State]:
        settled, steps = self.policy.trace(cell, start, injected)
        of_segments = [steps]
        for _ in range(self.count - 1):
            latest, steps = self.policy.trace(cell, settled.state, injected)
            settled = _followed_by(settled, latest)
            of_segments.append(steps)
        return settled, map_state(lambda *parts: torch.cat(parts), *of_segments)

    def steps_as_given(self, cell: Cell) -> bool:
        return self.policy.steps_as_given(cell)

    def layers(self, cell: Cell) -> Sequence[Cell]:
        return self.policy.layers(cell)

    def bind(self, cell: Cell) -> None:
        self.policy.bind(cell)

    def adapt(self, cell: Cell, inputs: Tensor) -> None:
        self.policy.adapt(cell, inputs)


def in_segments(policy: DepthPolicy, count: int) -> DepthPolicy:
    return policy if count == 1 else Segmented(policy, count)


def depth_of_a_segment(calls: int | None, segments: int) -> int:
    """Return what `depth: auto` means: the depth at which all segments together make about the DEQ's `calls`."""
    return max(round((calls or 1) / segments), 1)


def _followed_by(earlier: Settled, latest: Settled) -> Settled:
    diverged = earlier.diverged | latest.diverged
    converged = None if latest.converged is None else latest.converged & ~diverged
    return replace(latest, iterations=earlier.iterations + latest.iterations, diverged=diverged, converged=converged)
