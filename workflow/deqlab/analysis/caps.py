"""What a solver would have returned at several lower caps, from one solve to the highest."""

import math
from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from deqlab.models.cell import Cell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.models.state import State, flat, map_state, parts_of, put, rows_of
from deqlab.solvers import solve


class AtCaps(DepthPolicy):
    """Runs as `policy` does in evaluation. `results` then holds the outcome at each of the `caps`, up to its own.

    A solver's steps do not depend on its cap, so it is enough to watch its calls of the cell.
    """

    def __init__(self, policy: Equilibrium, caps: Collection[int]) -> None:
        self.policy, self.caps = policy, caps
        self.results: dict[int, Settled] = {}

    @torch.no_grad()
    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        self.results = {}
        f, solver = cell.operator(), self.policy.solver_for(cell)
        lower = [cap for cap in self.caps if cap < solver.max_iter]
        watch = _Watch(start, lower, keeps_best=solver.at_cap == "best")

        def watched(z: State, rows: Tensor, *rest: Tensor) -> State:
            fz = f(z, *rest)
            watch.see(rows, z, fz)
            return fz

        solution = solve(watched, start, [torch.arange(len(watch.calls), device=watch.calls.device), *injected], solver)
        for cap, state in watch.states.items():
            stopped = solution.iterations <= cap
            put(state, stopped, rows_of(solution.z, stopped))
            iterations = solution.iterations.clamp(max=cap)
            self.results[cap] = Settled(state, iterations, solution.diverged & stopped, solution.converged & stopped)
        whole = Settled(solution.z, solution.iterations, solution.diverged, solution.converged)
        self.results[solver.max_iter] = whole
        return whole


class _Watch:
    """Follows the rule of `Solver.at_cap`. `states` holds its choice for the samples that were running at each cap."""

    def __init__(self, start: State, caps: Collection[int], keeps_best: bool) -> None:
        first = parts_of(start)[0]
        self.calls = torch.zeros(len(first), dtype=torch.int64, device=first.device)
        self.states = {cap: map_state(torch.empty_like, start) for cap in caps}
        self.last_cap, self.keeps_best = max(caps, default=0), keeps_best
        self.best, self.least = map_state(torch.empty_like, start), first.new_full((len(first),), math.inf)

    def see(self, rows: Tensor, z: State, fz: State) -> None:
        self.calls[rows] += 1
        count = int(self.calls[rows[0]])
        # The samples of one iteration have all been through the same number. Another call is the solve's final check.
        if (self.calls[rows] != count).any():
            return
        if self.keeps_best and count <= self.last_cap:
            residual = flat(map_state(torch.sub, fz, z)).norm(dim=1)
            improved = residual < self.least[rows]
            self.least[rows[improved]] = residual[improved]
            # A solve never returns its start, but the first call's result in its place.
            put(self.best, rows[improved], rows_of(fz if count == 1 else z, improved))
        if count in self.states:
            put(self.states[count], rows, rows_of(self.best, rows) if self.keeps_best else fz)
