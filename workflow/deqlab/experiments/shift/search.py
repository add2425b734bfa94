"""Settings of the search: which points of its grid each variant tries, and what their trials are called."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from deqlab.config.base import LENGTHS, NAME_PATTERN, Natural, NonNegative, Positive, Settings, Several
from deqlab.config.training import Training
from deqlab.experiments.shift.sweeps import at_point, check_grid
from deqlab.experiments.shift.variants import POLICIES, STATE_KEYS, Variant

# These decide which jobs a variant needs, and that must be known before any runs.
_ONLY_IN_A_SWEEP = ("policy", "weights", "train_levels", "pretrain")


class Grid(Settings):
    """It takes any further key of a variant, as a path such as `cell.width`. A key of `train` needs no path."""

    model_config = ConfigDict(extra="allow")

    lr: Several[Positive] | None = None
    weight_decay: Several[NonNegative] | None = None
    penalty: Several[NonNegative] | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_one_spelling(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return {str(key).removeprefix("train."): values for key, values in given.items()}

    @model_validator(mode="after")
    def _can_be_searched(self) -> Self:
        further = {path_of(key): values for key, values in (self.model_extra or {}).items() if values is not None}
        if further:
            check_grid(further)
        for path, values in further.items():
            if path.partition(".")[0] in _ONLY_IN_A_SWEEP or (path == "depth" and "auto" in values):
                setting = "depth: auto" if path == "depth" else path
                raise ValueError(f"`{setting}` changes which jobs a model needs. Put it in a variant's `sweep`.")
        return self


class Search(Settings):
    """Each variant tries the grid on one seed, and keeps the best point on validation data."""

    enabled: bool = False
    seed: Natural = 0
    grid: Grid = Grid()

    @model_validator(mode="after")
    def _has_a_grid(self) -> Self:
        if self.enabled and not self.grid.model_dump(exclude_none=True):
            raise ValueError("is enabled, but its grid is empty")
        return self

    def grid_for(self, variant: Variant) -> dict[str, list[Any]]:
        """Return what a variant tries: nothing that it sets itself, or that has no meaning for it."""
        grid = self.grid.model_dump(exclude_none=True) if self.enabled and not variant.weights else {}
        return {
            key: sorted(values) if all(isinstance(value, int | float) for value in values) else values
            for key, values in grid.items()
            if _applies(path_of(key).split("."), variant) and not _is_set(path_of(key).split("."), variant)
        }


def path_of(key: str) -> str:
    """Return where a key of the grid stands in a variant."""
    return f"train.{key}" if key.partition(".")[0] in Training.model_fields else key


def further_keys(point: Mapping[str, Any]) -> dict[str, Any]:
    """Return the part of a point, or of a grid, that has no column of its own in the table `search`."""
    return {key: value for key, value in point.items() if key not in Grid.model_fields}


def point_of(row: Mapping[str, Any], keys: Iterable[str] | None = None) -> dict[str, Any]:
    """Return a trial's values of the grid's `keys`, or of all that may be, from its row of the table `search`."""
    further = json.loads(row["further"]) if isinstance(row.get("further"), str) else {}
    return {key: further[key] if key in further else row[key] for key in keys or [*Grid.model_fields, *further]}


def variant_at(variant: Variant, point: Mapping[str, Any]) -> Variant:
    """Return the variant with the settings of one point of the grid."""
    paths = {path_of(key): value for key, value in point.items()}
    return Variant(**at_point(variant.model_dump(exclude_defaults=True), paths))


def trial_name(point: Mapping[str, Any]) -> str:
    """Name a trial by its values, so that widening the grid repeats none."""
    name = "".join(f"_{key}{value!r}" for key, value in point.items()).replace("+", "").replace("'", "")
    digest = hashlib.sha256(json.dumps(point, sort_keys=True).encode()).hexdigest()[:16]
    return name if re.fullmatch(NAME_PATTERN, name) else f"_{digest}"


def _applies(path: list[str], variant: Variant) -> bool:
    if path[0] == "train":
        return not (variant.model and path[-1] in STATE_KEYS)
    if variant.model or path[0] == "model":
        return bool(variant.model) and path[0] == "model"
    if variant.policy not in POLICIES:
        return path[0] in ("cell", "damping", "start", "options")
    of_the_policy = ("solver", "backward", "gradient") if variant.policy == "equilibrium" else ("depth",)
    return path[0] in ("cell", "damping", "start", *of_the_policy)


def _is_set(path: list[str], variant: Variant) -> bool:
    if path[0] == "train" and path[-1] in LENGTHS:
        return any(key in variant.train for key in LENGTHS)
    section: Any = variant.model_dump(exclude_defaults=True)
    for key in path:
        if not isinstance(section, Mapping) or key not in section:
            return False
        section = section[key]
    return True
