"""Grids over a variant's keys: `sweep` makes a variant of each point, and the search keeps the best one."""

import functools
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from deqlab.config.base import merge
from deqlab.core.errors import InputError
from deqlab.experiments.shift.variants import Variant

MAX_POINTS = 1_000
# The claims refer to these, and `deq` sets an `auto` depth. So they stay, beside the variants that they make.
_ALWAYS_KEPT = ("deq", "fixed", "stochastic")
_NO_SETTINGS = ("label", "swept_from")


def points_of(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return every combination of the values. The last key changes fastest."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())] if grid else []


def at_point(variant: Mapping[str, Any], point: Mapping[str, Any]) -> dict[str, Any]:
    """Return a variant's settings with those of `point`, whose keys are paths such as `cell.width`."""
    settings = dict(variant)
    for key, value in point.items():
        settings = _with_value(settings, key.split("."), value)
    return settings


def _with_value(section: Mapping[str, Any], path: Sequence[str], value: Any) -> dict[str, Any]:
    """Unlike an overlay, another `policy` or `class` keeps the keys beside it, which were written for every point."""
    key, below = path[0], section.get(path[0])
    if len(path) > 1:
        value = _with_value(below if isinstance(below, Mapping) else {}, path[1:], value)
    elif isinstance(below, Mapping) and isinstance(value, Mapping):
        value = merge(below, value)
    return {**section, key: value}


def words_for(values: Sequence[Any]) -> list[str]:
    """Return a word for each value that can be part of a folder's name: the value, or failing that its place from 1."""
    texts = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    words = [text.lower() if text in ("True", "False", "None") else text.rpartition(":")[2] for text in texts]
    words = [word.replace("+", "") for word in words]
    are_usable = len(set(words)) == len(words) and all(re.fullmatch(r"[\w.-]+", word) for word in words)
    return words if are_usable else [str(place + 1) for place in range(len(values))]


def check_grid(grid: Any) -> None:
    """Raise ValueError unless `grid` lists values for keys of a variant."""
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError("should list values for one or more keys, as in {depth: [2, 4], cell.width: [16, 32]}")
    known = [key for key in Variant.model_fields if key not in _NO_SETTINGS]
    for key, values in grid.items():
        if str(key).partition(".")[0] not in known or "" in str(key).split("."):
            raise ValueError(f"a variant has no key {key!r}. Write a path such as train.lr, from {', '.join(known)}.")
        if not isinstance(values, list) or not values:
            raise ValueError(f"`{key}` should be a list of one or more values, not {values!r}")
        if any(value in values[:place] for place, value in enumerate(values)):
            raise ValueError(f"`{key}` lists a value twice")
    count = math.prod(map(len, grid.values()))
    if count > MAX_POINTS:
        raise ValueError(f"may have at most {MAX_POINTS:,} points (got {count:,})")


def with_sweeps_expanded(config: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each variant that has a `sweep` by its points, also in the experiments' lists of variants.

    `config` is not yet validated, and its validation names what else is wrong with it.
    """
    given, experiments = config.get("variants"), config.get("experiments")
    if not isinstance(given, Mapping) or not isinstance(experiments, Mapping):
        return dict(config)
    variants, made_from = {}, {}
    for name, variant in given.items():
        if not isinstance(variant, Mapping) or "sweep" not in variant:
            variants[name] = variant
            continue
        base = {key: value for key, value in variant.items() if key != "sweep"}
        if variant["sweep"] is None or name in _ALWAYS_KEPT:
            variants[name] = base
        if variant["sweep"] is not None:
            made = dict(_swept(name, base, variant["sweep"]))
            for taken in made.keys() & {*given, *variants}:
                # A saved config holds the points, and may be laid over the config that has the sweep.
                if not isinstance(given.get(taken), Mapping) or given[taken].get("swept_from") != name:
                    raise InputError(f"variants.{name}.sweep: it makes {taken}, and another variant has that name")
            variants |= {each: given.get(each, settings) for each, settings in made.items()}
            made_from[name] = list(made)
    listing = functools.partial(_listing_the_points, made_from)
    return {**config, "variants": variants, "experiments": {name: listing(each) for name, each in experiments.items()}}


def _swept(name: str, base: Mapping[str, Any], grid: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        check_grid(grid)
    except ValueError as error:
        raise InputError(f"variants.{name}.sweep: {error}") from None
    for point, words in zip(points_of(grid), itertools.product(*map(words_for, grid.values())), strict=True):
        label = {"label": f"{base['label']} {', '.join(words)}"} if base.get("label") else {}
        yield "-".join([str(name), *words]), at_point(base, point) | label | {"swept_from": name}


def _listing_the_points(made_from: Mapping[str, list[str]], experiment: Any) -> Any:
    listed = experiment.get("variants") if isinstance(experiment, Mapping) else None
    if not isinstance(listed, list):
        return experiment
    return {**experiment, "variants": [each for name in listed for each in made_from.get(str(name), [name])]}
