"""Where a run's settings differ from the `paper` preset, which spells out the papers' settings."""

from collections.abc import Iterator, Mapping
from typing import Any

from deqlab.config.loading import read_yaml
from deqlab.config.run import RunConfig
from deqlab.core.project import PRESETS

# The papers print none of these.
_OUR_CHOICES = {
    *("resources", "seeds", "search", "eval_batch_size", "gram", "min_accuracy", "greedy_size", "validation_size"),
    *("certificates", "reconstruction", "curves"),
}
_ABSENT = "none"


def departures(config: RunConfig) -> list[tuple[str, str, str]]:
    """Return (key, this run's value, the preset's value) for the experiments that run."""
    paper, ours = read_yaml(PRESETS / "paper.yaml")["experiments"], config.model_dump()["experiments"]
    found = [row for name in config.run if name in paper for row in _compare(ours[name], paper[name], name)]
    if config.mnist.source == "bundled" and {"blurry_mnist", "bounds"} & set(config.run):
        found.insert(0, ("mnist.source", "5,000 bundled digits", "all 70,000 digits"))
    return found


def _compare(ours: Any, paper: Any, path: str) -> Iterator[tuple[str, str, str]]:
    if isinstance(paper, Mapping) and isinstance(ours, Mapping):
        other_class = paper.get("class", ours.get("class")) != ours.get("class")
        for key in ["class"] if other_class else paper:
            if key not in _OUR_CHOICES:
                yield from _compare(ours.get(key), paper[key], f"{path}.{key}")
    elif _show(ours) != _show(paper):
        yield path, _show(ours), _show(paper)


def _show(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_show, sorted(value)))
    if isinstance(value, Mapping):
        return "used"
    return _ABSENT if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
