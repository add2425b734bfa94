"""A saved config repeats `mnist.source` or `lodopab.source` in each task, where it would hide a later overlay's."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

# Each task's `dataset`, which loading cannot ask the class for without importing torch.
_SECTIONS = {
    "deqlab.tasks.mnist:Mnist": "mnist",
    "deqlab.tasks.known_blur:KnownBlur": "mnist",
    "deqlab.tasks.lodopab:Lodopab": "lodopab",
}
_AS_THE_SECTION = "\0as its section says"


def marked(layer: Mapping[str, Any]) -> dict[str, Any]:
    """Mark each task's `source` that only repeats this file's section. The mark still replaces an earlier file's."""

    def is_repeated(task: Mapping[str, Any]) -> bool:
        name = _SECTIONS.get(str(task.get("class")), "")
        section = layer.get(name)
        source = section.get("source") if isinstance(section, Mapping) else None
        if source == "download" and task.get("source") == str(PurePath(str(layer.get("data_dir")), name)):
            return True
        return source is not None and task.get("source") == source

    def mark(value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        below = {key: mark(item) for key, item in value.items()}
        return below | {"source": _AS_THE_SECTION} if is_repeated(value) else below

    return {key: mark(value) for key, value in layer.items()}


def unmarked(merged: Any) -> Any:
    """Leave out the marked sources, so that the preflight fills them in."""
    if not isinstance(merged, Mapping):
        return merged
    return {key: unmarked(item) for key, item in merged.items() if item != _AS_THE_SECTION}
