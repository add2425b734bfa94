"""What the report calls each variant and task. No job but the summaries reads these words."""

from collections import Counter
from collections.abc import Mapping

from deqlab.experiments.shift.variants import Variant

_POLICIES = {"equilibrium": "DEQ", "fixed": "fixed depth", "stochastic": "random depth", "untied": "untied depth"}
_GRADIENTS = {
    "implicit": "implicit-gradient",
    "jacobian_free": "Jacobian-free",
    "phantom": "phantom-gradient",
    "truncated": "truncated",
    "progressive": "progressive-loss",
}
_MODELS = {
    "deqlab.models.baselines:Linear": "linear model",
    "deqlab.models.baselines:MLP": "MLP",
    "deqlab.models.baselines:CNN": "CNN",
}
TASKS = {
    "deqlab.tasks.mnist:Mnist": "Name the handwritten digit in an image.",
    "deqlab.tasks.known_blur:KnownBlur": "Name the digit in a blurred image, given the very matrix that blurred it.",
    "deqlab.tasks.mazes:Mazes": "Mark the shortest path through a maze.",
    "deqlab.tasks.copy:SequenceCopy": "Write out a string of symbols again.",
    "deqlab.tasks.rewrite:SymbolicRewrite": "Apply a list of rewriting rules to a string.",
    "deqlab.tasks.prefix_sums:PrefixSums": "Say at each bit of a string whether the ones so far are odd in number.",
}


def labels(variants: Mapping[str, Variant]) -> dict[str, str]:
    """Return a distinct label for each variant."""
    wanted = {name: variant.label or _from_settings(variant) or name for name, variant in variants.items()}
    counts = Counter(wanted.values())
    return {
        name: label if counts[label] == 1 or label == name else f"{label} ({name})" for name, label in wanted.items()
    }


def _from_settings(variant: Variant) -> str | None:
    """A few words would hide an own cell, training, solver, damping or start, so such a variant keeps its name."""
    if variant.model and variant.model.keys() == {"class"} and not (variant.train or variant.weights):
        return _MODELS.get(variant.model["class"])
    if variant.policy not in _POLICIES or not variant.is_twin or variant.solver or variant.backward:
        return None
    if variant.damping or variant.start:
        return None
    label = _POLICIES[variant.policy]
    if isinstance(variant.depth, int):
        label = f"{label.removeprefix('fixed ')} {variant.depth}"
    return f"{_GRADIENTS[variant.gradient.method]} {label}" if variant.gradient else label
