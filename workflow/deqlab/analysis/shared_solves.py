"""What a solver would have returned at several lower caps, from one solve to the highest."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from deqlab.models.cell import Cell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.policy import DepthPolicy, Settled
from deqlab.models.state import State, flat, map_state, parts_of, put, rows_of
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.solvers import solve
from deqlab.training.measuring import Scores


# JOINED What a solver would have returned at several lower caps, from one solve to the highest.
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


# JOINED Measuring one cell in several ways, without solving the same batch twice.
class Resuming(Network):
    """For evaluation, while the weights stay as they are. It remembers how the last batch settled.

    If one of the `earlier` networks has the same policy with a lower cap or depth, this one goes on from its result.
    """

    def __init__(
        self, cell: Cell, policy: DepthPolicy, earlier: Iterable["Resuming"] = (), iteration: Iteration | None = None
    ) -> None:
        super().__init__(cell, policy, iteration)
        alike = [other for other in earlier if other.cell is cell and other.iteration == self.iteration]
        # A longer segment does not go on from where several shorter ones ended.
        alike = alike if self.iteration.segments == 1 else []
        self._shorter = [other for other in alike if _extends(policy, other.policy)][-1:]
        self._last: tuple[Tensor, Settled] | None = None

    def settle(self, inputs: Tensor, start: State | None = None) -> Settled:
        if start is not None:
            return super().settle(inputs, start)
        if self._last is None or not torch.equal(self._last[0][: len(inputs)], inputs):
            # A copy, since a cell may change its inputs in place.
            self._last = inputs.clone(), self._go_on(inputs) if self._shorter else super().settle(inputs)
        return _first_rows(self._last[1], len(inputs))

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


class _AtOneCap(Network):
    """Takes its result from the solve of `highest`, whose policy is `at_caps`."""

    def __init__(self, policy: Equilibrium, highest: Resuming, at_caps: AtCaps) -> None:
        super().__init__(highest.cell, policy, highest.iteration)
        self._highest, self._at_caps, self._cap = highest, at_caps, policy.solver.max_iter

    def settle(self, inputs: Tensor, start: State | None = None) -> Settled:
        if start is not None:
            return super().settle(inputs, start)
        self._highest.settle(inputs)
        return _first_rows(self._at_caps.results[self._cap], len(inputs))


def sharing_passes(network: Network, policies: Sequence[DepthPolicy]) -> list[Network]:
    """Return the network under each of the `policies`, which come in the order of their depths or caps.

    Those that differ only in depth or cap share one pass to the largest, if all see a batch before any sees the next.
    Each is run once, however many segments the network has.
    """
    cell, iteration = network.cell, network.iteration.in_one_segment()
    found: list[Network] = []
    unrolled: list[Resuming] = []
    solves: list[tuple[Resuming, AtCaps]] = []
    for policy in policies:
        if type(policy) is not Equilibrium:
            unrolled.append(Resuming(cell, policy, unrolled, iteration))
            found.append(unrolled[-1])
            continue
        shared = next((own for own in solves if _extends(own[1].policy, policy)), None)
        if shared is None:
            family = [other for other in policies if isinstance(other, Equilibrium) and _extends(other, policy)]
            at_caps = AtCaps(family[-1], [other.solver.max_iter for other in family])
            solves.append(shared := (Resuming(cell, at_caps, (), iteration), at_caps))
        found.append(_AtOneCap(policy, *shared))
    return found


def joined(batches: Sequence[Scores]) -> Scores:
    return {name: torch.cat([scores[name] for scores in batches]) for name in batches[0]}


def _first_rows(settled: Settled, count: int) -> Settled:
    return Settled(*(map_state(lambda part: part[:count].clone(), own) for own in _parts(settled)))


def _parts(settled: Settled) -> list[State]:
    parts = settled.state, settled.iterations, settled.diverged, settled.converged
    return [part for part in parts if part is not None]


def _extends(longer: DepthPolicy, shorter: DepthPolicy) -> bool:
    if type(longer) is Equilibrium and type(shorter) is Equilibrium:
        cap = shorter.solver.max_iter
        return cap <= longer.solver.max_iter and replace(longer.solver, max_iter=cap) == shorter.solver
    unrolled = FixedDepth, StochasticDepth
    return type(longer) in unrolled and type(shorter) in unrolled and shorter.depth <= longer.depth  # type: ignore[attr-defined]
