"""Probes: the same trained cell under another depth policy."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from deqlab.config.solver import LONGER
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy, build_policy
from deqlab.models.segments import in_segments
from deqlab.models.unrolled import FixedDepth, StochasticDepth


def probe_policies(
    network: Network, wanted: Collection[str], swapped: Mapping[str, Any], validation: Mapping[str, float]
) -> dict[str, DepthPolicy]:
    """Return the wanted probes that apply. `swapped` is the other kind of variant's policy.

    Like those of the budgets, each policy makes all the calls by itself, and so is run in one segment.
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

    `native` is the model's own way. `picard` is plain iteration that never stops early: an unrolled network.
    """
    if network.is_plain or len(network.layers()) > 1:
        return []
    policies: dict[str, DepthPolicy] = {}
    for name, settings in solvers.items():
        capped = {**settings, "max_iter": budget}
        policies[name] = FixedDepth(budget) if name == "picard" else Equilibrium(capped, capped)
    native, found = network.policy, [(policy, [name]) for name, policy in policies.items()]
    if isinstance(native, Equilibrium):
        native = _with_solver(native, max_iter=budget)
    elif isinstance(native, FixedDepth):
        native = replace(native, depth=budget)
    else:
        return found
    for policy, probes in found:
        if _act_alike(policy, native):
            probes.append("native")
            return found
    return [*found, (native, ["native"])]


def _act_alike(ours: DepthPolicy, native: DepthPolicy) -> bool:
    if type(native) is Equilibrium:
        return isinstance(ours, Equilibrium) and ours.solver == native.solver
    return type(native) in (FixedDepth, StochasticDepth) and isinstance(ours, FixedDepth)


def _with_solver(policy: Equilibrium, **changes: Any) -> Equilibrium:
    changed = copy.copy(policy)
    changed.solver = replace(policy.solver, **changes)
    return changed
