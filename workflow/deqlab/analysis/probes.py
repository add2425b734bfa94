"""Probes and budgets: a trained cell under other depth policies, evaluated without solving one batch twice."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from deqlab.config.solver import LONGER
from deqlab.models.cell import Cell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.passes import Iteration, in_segments
from deqlab.models.policy import DepthPolicy, Settled, build_policy
from deqlab.models.state import State, map_state, put
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.solvers import Picard
from deqlab.solvers.caps import solve_and_unroll, solve_at_caps
from deqlab.training.measuring import Scores


def probe_policies(
    network: Network, wanted: Collection[str], swapped: Mapping[str, Any], validation: Mapping[str, float]
) -> dict[str, DepthPolicy]:
    """Return the wanted probes that apply. `swapped` unrolls a DEQ, or solves a fixed-depth model.

    Each policy makes all the calls by itself, and so is run in one segment.
    """
    if network.is_plain or len(network.layers()) > 1:
        return {}
    native, segments, calls = network.policy, network.iteration.segments, round(validation["iterations"])
    if swapped.get("depth") == "auto":
        policies = {"swapped": build_policy({**swapped, "depth": calls})}
    else:
        policies = {"swapped": in_segments(build_policy(swapped), segments)}
    if isinstance(native, Equilibrium):
        solver = native.solver
        # As strict as the absolute tolerance is for an in-distribution state of the mean size.
        tol = solver.tol if solver.stop == "relative" else solver.tol / (validation["state_norm"] or 1)
        policies["long"] = in_segments(_with_solver(native, max_iter=LONGER * solver.max_iter), segments)
        policies["relative_stop"] = in_segments(_with_solver(native, stop="relative", tol=tol), segments)
    elif isinstance(native, FixedDepth):
        policies["long"] = replace(native, depth=LONGER * calls)
    return {name: policy for name, policy in policies.items() if name in wanted}


def budget_policies(
    network: Network, solvers: Mapping[str, Mapping[str, Any]], budget: int
) -> list[tuple[DepthPolicy, list[str]]]:
    """Return the policies that call the cell at most `budget` times in all, each with the probes that it stands for.

    `native` is the model's policy. `picard` is plain iteration that never stops early: an unrolled network.
    """
    if network.is_plain or len(network.layers()) > 1:
        return []
    policies: dict[str, DepthPolicy] = {}
    for name, settings in solvers.items():
        capped = {**settings, "max_iter": budget}
        policies[name] = FixedDepth(budget) if name == "picard" else Equilibrium(capped, capped)
    native, named = network.policy, [(policy, [name]) for name, policy in policies.items()]
    if isinstance(native, Equilibrium):
        native = _with_solver(native, max_iter=budget)
    elif isinstance(native, FixedDepth):
        native = replace(native, depth=budget)
    else:
        return named
    for policy, probes in named:
        if _are_equivalent(policy, native):
            probes.append("native")
            return named
    return [*named, (native, ["native"])]


def _are_equivalent(policy: DepthPolicy, native: DepthPolicy) -> bool:
    if type(native) is Equilibrium:
        return isinstance(policy, Equilibrium) and policy.solver == native.solver
    return type(native) in (FixedDepth, StochasticDepth) and isinstance(policy, FixedDepth)


def _with_solver(policy: Equilibrium, **changes: Any) -> Equilibrium:
    changed = copy.copy(policy)
    changed.solver = replace(policy.solver, **changes)
    return changed


class SolveAtCaps(DepthPolicy):
    """Runs as `highest` does in evaluation. `results` then holds the outcome of each of the `policies`.

    They are `highest` at lower caps, and if it iterates plainly they may also be fixed depths.
    """

    def __init__(self, highest: Equilibrium, policies: Sequence[DepthPolicy]) -> None:
        self.highest, self.policies = highest, policies
        self.results: list[Settled] = []

    def run(self, cell: Cell, start: State, injected: Sequence[Tensor]) -> Settled:
        self.results = []
        f, solver = cell.operator(), self.highest.solver_for(cell)
        caps = [policy.solver.max_iter for policy in self.policies if isinstance(policy, Equilibrium)]
        depths = [policy.depth for policy in self.policies if isinstance(policy, FixedDepth)]
        if depths and isinstance(solver, Picard):
            solutions, states = solve_and_unroll(f, start, injected, solver, caps, depths)
        else:
            solutions, states = solve_at_caps(f, start, injected, solver, caps), {}
        solved = {cap: Settled(at.z, at.iterations, at.diverged, at.converged) for cap, at in solutions.items()}
        for policy in self.policies:
            if isinstance(policy, Equilibrium):
                self.results.append(solved[policy.solver.max_iter])
            elif isinstance(policy, FixedDepth):
                self.results.append(Settled.after(states[policy.depth], policy.depth))
        return solved[solver.max_iter]


class Resuming(Network):
    """Caches the last batch's final state, so it is only for evaluation, while the weights stay as they are.

    If one of the `earlier` networks has the same policy with a lower cap or depth, this one resumes from its result.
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
        return _first_rows(self.remember(inputs), len(inputs))

    def remember(self, inputs: Tensor) -> Settled:
        """Return the cached result of a batch that starts with `inputs`, after settling them if there is none."""
        if self._last is None or not torch.equal(self._last[0][: len(inputs)], inputs):
            # A copy, since a cell may change its inputs in place.
            self._last = inputs.clone(), self._resume(inputs) if self._shorter else super().settle(inputs)
        return self._last[1]

    def _resume(self, inputs: Tensor) -> Settled:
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

    def __init__(self, policy: DepthPolicy, highest: Resuming, at_caps: SolveAtCaps) -> None:
        super().__init__(highest.cell, policy, highest.iteration)
        self._highest, self._at_caps, self._place = highest, at_caps, at_caps.policies.index(policy)

    def settle(self, inputs: Tensor, start: State | None = None) -> Settled:
        if start is not None:
            return super().settle(inputs, start)
        self._highest.remember(inputs)
        return _first_rows(self._at_caps.results[self._place], len(inputs))


def sharing_passes(network: Network, policies: Sequence[DepthPolicy]) -> list[Network]:
    """Return the network under each of the `policies`, which come in the order of their depths or caps.

    Those that differ only in depth or cap share one pass to the largest, if all see a batch before any sees the next.
    So do the fixed depths and a solve by plain iteration. Each is run once, however many segments the network has.
    """
    cell, iteration = network.cell, network.iteration.in_one_segment()
    networks: dict[int, Network] = {}
    for highest in reversed(policies):
        if type(highest) is Equilibrium and id(highest) not in networks:
            family = [policy for policy in policies if id(policy) not in networks and _is_on_the_way(policy, highest)]
            at_caps = SolveAtCaps(highest, family)
            shared = Resuming(cell, at_caps, (), iteration)
            networks |= {id(policy): _AtOneCap(policy, shared, at_caps) for policy in family}
    unrolled: list[Resuming] = []
    for policy in policies:
        if id(policy) not in networks:
            unrolled.append(Resuming(cell, policy, unrolled, iteration))
            networks[id(policy)] = unrolled[-1]
    return [networks[id(policy)] for policy in policies]


def _is_on_the_way(policy: DepthPolicy, highest: Equilibrium) -> bool:
    return _extends(highest, policy) or (type(policy) is FixedDepth and type(highest.solver) is Picard)


def joined(batches: Sequence[Scores]) -> Scores:
    return {name: torch.cat([scores[name] for scores in batches]) for name in batches[0]}


def _first_rows(settled: Settled, count: int) -> Settled:
    return Settled(*(map_state(lambda part: part[:count].clone(), state) for state in _parts(settled)))


def _parts(settled: Settled) -> list[State]:
    parts = settled.state, settled.iterations, settled.diverged, settled.converged
    return [part for part in parts if part is not None]


def _extends(longer: DepthPolicy, shorter: DepthPolicy) -> bool:
    """Say whether `longer` starts with the calls of `shorter`: they differ at most in depth or cap."""
    if type(longer) is Equilibrium and type(shorter) is Equilibrium:
        cap = shorter.solver.max_iter
        return cap <= longer.solver.max_iter and replace(longer.solver, max_iter=cap) == shorter.solver
    unrolled = FixedDepth, StochasticDepth
    return type(longer) in unrolled and type(shorter) in unrolled and shorter.depth <= longer.depth  # type: ignore[attr-defined]
