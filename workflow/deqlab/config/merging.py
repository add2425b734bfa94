"""Laying one mapping of settings over another."""

from collections.abc import Collection, Mapping
from typing import Any

# A section goes by its key. These keys stand for a section of another kind.
_KINDS = {
    **dict.fromkeys(["task", "cell", "model", "recipe", "optimizer_options"], "options"),
    "prior_train": "train",
    "backward": "solver",
}
# Below these keys stand names of the user's choice, each for a section of this kind.
_ENTRIES = {
    **dict.fromkeys(["datasets", "architectures"], "options"),
    **dict.fromkeys(["shifts", "hypotheses", "certificates", "metrics", "radii"], "entry"),
    "variants": "variant",
    "experiments": "experiment",
}
# The key that says what a section of each kind is. Its other keys belong to that choice.
_CHOICES = {"options": "class", "variant": "policy", "gradient": "method"}


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any], kind: str = "options") -> dict[str, Any]:
    """Merge mappings key by key; anything else replaces. A new choice drops the keys that belonged to the old one.

    Args:
        base: the settings so far.
        overlay: the settings to lay over them.
        kind: the key under which such a section stands, such as `train`. By default, they are a class's options.
    """
    dropped = _outdated(base, overlay, kind)
    merged = {key: value for key, value in base.items() if key not in dropped}
    for key, value in overlay.items():
        both_mappings = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value, _kind_below(kind, key)) if both_mappings else value
    return merged


def _kind_below(kind: str, key: str) -> str:
    """A class's option or a user's name may be spelt like one of our keys, and means nothing of the sort."""
    return kind if kind == "options" else _ENTRIES.get(kind) or _KINDS.get(key, key)


def _outdated(base: Mapping[str, Any], overlay: Mapping[str, Any], kind: str) -> Collection[str]:
    def changes(key: str, default: Any = None) -> bool:
        return key in overlay and overlay[key] != base.get(key, default)

    def adds(key: str) -> bool:
        return bool(overlay.get(key)) and not base.get(key)

    if kind in _CHOICES and changes(_CHOICES[kind]):
        return base.keys()
    if (kind == "variant" and adds("model")) or (kind == "experiment" and adds("like")):
        return base.keys()
    if kind == "solver" and "method" in base and changes("method"):
        return ("memory", "ridge", "ridge_mode", "mixing")
    if kind == "train":
        lengths = ["steps", "epochs"] if adds("steps") or adds("epochs") else []
        return [*lengths, *(["optimizer_options"] if changes("optimizer", "adam") else [])]
    return ()
