"""Laying one mapping of settings over another."""

from collections.abc import Mapping
from typing import Any

_ALTERNATIVES = {"epochs": "steps", "steps": "epochs"}


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key; anything else replaces.

    Naming another `class` or `policy` drops the old one's options, as does naming another `optimizer`.
    `steps` and `epochs` replace each other.
    """
    if any(key in overlay and overlay[key] != base.get(key) for key in ("class", "policy")):
        return dict(overlay)
    replaced = {other for key, other in _ALTERNATIVES.items() if overlay.get(key) is not None}
    if "optimizer" in overlay and overlay["optimizer"] != base.get("optimizer", "adam"):
        replaced.add("optimizer_options")
    merged = {key: value for key, value in base.items() if key not in replaced}
    for key, value in overlay.items():
        both_mappings = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_mappings else value
    return merged
