"""What the report calls each variant. No job but the summaries reads a label."""

from collections import Counter
from collections.abc import Mapping

from deqlab.experiments.shift.variants import Variant

_POLICIES = {"equilibrium": "DEQ", "fixed": "fixed depth", "stochastic": "random depth", "untied": "untied"}
_GRADIENTS = {
    "implicit": "implicit gradient",
    "jacobian_free": "Jacobian-free",
    "phantom": "phantom gradient",
    "truncated": "truncated gradient",
}


def labels(variants: Mapping[str, Variant]) -> dict[str, str]:
    """Return a distinct label for each variant."""
    wanted = {name: variant.label or _from_settings(variant) or name for name, variant in variants.items()}
    counts = Counter(wanted.values())
    return {
        name: label if counts[label] == 1 or label == name else f"{label} ({name})" for name, label in wanted.items()
    }


def _from_settings(variant: Variant) -> str | None:
    """A few words would hide an own cell, training or solver, so such a variant keeps its name."""
    if variant.policy not in _POLICIES or not variant.is_twin or {*variant.solver, *variant.backward} - {"ridge_mode"}:
        return None
    parts = [_POLICIES[variant.policy]]
    if isinstance(variant.depth, int):
        parts = [f"depth {variant.depth}"] if variant.policy == "fixed" else [*parts, f"{variant.depth} layers"]
    if variant.gradient:
        parts.append(_GRADIENTS[variant.gradient.method])
    if ridge := variant.solver.get("ridge_mode"):
        parts.append(f"{ridge} ridge")
    return ", ".join(parts)
