"""Measuring one cell in several ways, without solving the same batch twice."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from deqlab.models.cell import Cell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.models.state import State, map_state, put
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.training.measuring import Scores


class Resuming(Network):
    """For evaluation, while the weights stay as they are. It remembers how the last batch settled.

    If one of the `earlier` networks has the same policy with a lower cap or depth, this one goes on from its result.
    """

    def __init__(
        self, cell: Cell, policy: DepthPolicy, earlier: Iterable["Resuming"] = (), iteration: Iteration | None = None
    ) -> None:
        super().__init__(cell, policy, iteration)
        alike = [other for other in earlier if other.cell is cell and other.iteration == self.iteration]
        self._shorter = [other for other in alike if _extends(policy, other.policy)][-1:]
        self._last: tuple[Tensor, Settled] | None = None

    def settle(self, inputs: Tensor, start: State | None = None) -> Settled:
        if start is not None:
            return super().settle(inputs, start)
        if self._last is None or not torch.equal(self._last[0][: len(inputs)], inputs):
            # A copy, since a cell may change its inputs in place.
            self._last = inputs.clone(), self._go_on(inputs) if self._shorter else super().settle(inputs)
        return Settled(*(map_state(lambda part: part[: len(inputs)].clone(), own) for own in _parts(self._last[1])))

    def _go_on(self, inputs: Tensor) -> Settled:
        before, shorter = self._shorter[0].settle(inputs), self._shorter[0].policy
        if isinstance(self.policy, FixedDepth) and isinstance(shorter, FixedDepth):
            rest = self.begin(inputs).settle(before.state, FixedDepth(self.policy.depth - shorter.depth))
            return Settled.after(rest.state, self.policy.depth)
        assert before.converged is not None
        # A solver's history is gone, so the samples that reached the cap start again.
        capped = ~before.converged & ~before.diverged
        if capped.any():
            for whole, part in zip(_parts(before), _parts(super().settle(inputs[capped])), strict=True):
                put(whole, capped, part)
        return before


def joined(batches: Sequence[Scores]) -> Scores:
    return {name: torch.cat([scores[name] for scores in batches]) for name in batches[0]}


def _parts(settled: Settled) -> list[State]:
    parts = settled.state, settled.iterations, settled.diverged, settled.converged
    return [part for part in parts if part is not None]


def _extends(longer: DepthPolicy, shorter: DepthPolicy) -> bool:
    if type(longer) is Equilibrium and type(shorter) is Equilibrium:
        cap = shorter.solver.max_iter
        return cap <= longer.solver.max_iter and replace(longer.solver, max_iter=cap) == shorter.solver
    unrolled = FixedDepth, StochasticDepth
    return type(longer) in unrolled and type(shorter) in unrolled and shorter.depth <= longer.depth  # type: ignore[attr-defined]
