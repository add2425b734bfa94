"""Probes: the same trained cell under another depth policy."""

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from deqlab.models.equilibrium import Equilibrium
from deqlab.models.policy import DepthPolicy, build_policy
from deqlab.models.unrolled import FixedDepth

_LONGER = 4


def probe_policies(
    native: DepthPolicy, wanted: Collection[str], swapped: Mapping[str, Any], validation: Mapping[str, float]
) -> dict[str, DepthPolicy]:
    """Return the wanted probes that apply. `swapped` is the other kind of variant's policy."""
    depth = round(validation["iterations"])
    policies = {"swapped": build_policy({**swapped, "depth": depth} if swapped.get("depth") == "auto" else swapped)}
    if isinstance(native, Equilibrium):
        solver = native.solver
        # As strict as the absolute tolerance is for an in-distribution state of the mean size.
        tol = solver.tol if solver.stop == "relative" else solver.tol / (validation["state_norm"] or 1)
        policies["long"] = _with_solver(native, max_iter=_LONGER * solver.max_iter)
        policies["relative_stop"] = _with_solver(native, stop="relative", tol=tol)
    else:
        policies["long"] = FixedDepth(_LONGER * depth)
    return {name: policy for name, policy in policies.items() if name in wanted}


def _with_solver(policy: Equilibrium, **changes: Any) -> Equilibrium:
    changed = copy.copy(policy)
    changed.solver = replace(policy.solver, **changes)
    return changed
