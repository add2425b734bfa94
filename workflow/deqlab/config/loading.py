"""From YAML files to a validated `RunConfig`."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML

from deqlab.config import saved_sources
from deqlab.config.base import describe_errors
from deqlab.config.copies import original_of
from deqlab.config.limits import MAX_EXPERIMENTS, excesses
from deqlab.config.merging import merge
from deqlab.config.run import Place, RunConfig
from deqlab.config.yaml_file import read_yaml
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG

__all__ = ["as_overlay", "config_files", "load_config", "read_yaml", "run_folder"]

# This built-in experiment came after users could give its name to one of their own.
_LATER_EXPERIMENT = "prefix_sums"
_SIGNS_OF_OWN = ({"like"}, {"task", "cell", "train", "train_levels", "test_levels"})
_SIGNS_OF_SAVED_BOUNDS = {"subsamples", "eval_batch_size", "curves", "resources"}


def config_files(overlays: Sequence[Path]) -> list[Path]:
    """Return the default config, the working folder's config.yaml if that is another file, and the overlays."""
    own = Path("config.yaml")
    if own.is_file() and not own.samefile(DEFAULT_CONFIG):
        return [DEFAULT_CONFIG, own, *map(original_of, overlays)]
    return [DEFAULT_CONFIG, *map(original_of, overlays)]


def load_config(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> RunConfig:
    merged: dict[str, Any] = {}
    for layer in map(saved_sources.marked, (*map(read_yaml, files), overrides or {})):
        _drop_namesake(merged, layer)
        _drop_later_controls(merged, layer)
        # A section whose lines are all commented out changes nothing.
        emptied = {key for key, value in layer.items() if value is None and isinstance(merged.get(key), Mapping)}
        merged = merge(merged, {key: value for key, value in layer.items() if key not in emptied})
    merged = saved_sources.unmarked(merged)
    if isinstance(experiments := merged.get("experiments"), dict):
        if len(experiments) > MAX_EXPERIMENTS:
            raise InputError(f"experiments: may have at most {MAX_EXPERIMENTS} entries (got {len(experiments):,})")
        merged["experiments"] = {name: _inherit(experiments, [name]) for name in experiments}
    try:
        config = RunConfig.model_validate(merged)
    except ValidationError as error:
        raise InputError.listing(describe_errors(error)) from None
    if found := excesses(config):
        raise InputError.listing(found)
    return config


def run_folder(overlays: Sequence[Path], assignments: Sequence[str]) -> Path:
    """Return a run's folder, even while other settings are being edited. `assignments` are as for --config."""
    merged: dict[str, Any] = {}
    for layer in map(read_yaml, config_files(overlays)):
        merged |= layer
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--config takes KEY=VALUE, not {assignment!r}")
        merged[key] = value
    try:
        return Place.model_validate({key: merged[key] for key in Place.model_fields}).folder
    except ValidationError as error:
        raise InputError.listing(describe_errors(error)) from None


def _drop_namesake(merged: dict[str, Any], overlay: Mapping[str, Any]) -> None:
    """An overlay that defines that experiment from scratch inherits nothing of ours."""
    ours, theirs = merged.get("experiments"), overlay.get("experiments")
    own = theirs.get(_LATER_EXPERIMENT) if isinstance(theirs, Mapping) else None
    if isinstance(ours, dict) and isinstance(own, Mapping) and any(keys <= own.keys() for keys in _SIGNS_OF_OWN):
        ours.pop(_LATER_EXPERIMENT, None)


def _drop_later_controls(merged: dict[str, Any], overlay: Mapping[str, Any]) -> None:
    """A saved config spells out every key of `bounds`. If it lacks `ct_controls`, its run had none."""
    ours, theirs = (_section(_section(layer, "experiments"), "bounds") for layer in (merged, overlay))
    if theirs.keys() >= _SIGNS_OF_SAVED_BOUNDS and "ct_controls" not in theirs:
        ours.pop("ct_controls", None)


def _section(settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    return section if isinstance(section := settings.get(key), dict) else {}


def as_overlay(config: RunConfig) -> str:
    """Return YAML that gives exactly `config` when laid over the default config."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.dump(_with_removals(read_yaml(DEFAULT_CONFIG), config.model_dump(mode="json", exclude={"partial"})), text)
    return text.getvalue()


def _with_removals(base: Any, full: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(full, Mapping)) or "class" in full:
        return full
    return dict.fromkeys(base) | {key: _with_removals(base.get(key), value) for key, value in full.items()}


def _inherit(experiments: Mapping[str, Any], chain: list[str]) -> Any:
    """Expand `like: other`, which starts an experiment from another's settings."""
    own = experiments[chain[-1]]
    if not isinstance(own, Mapping) or "like" not in own:
        return own
    parent = str(own["like"])
    if parent in chain or not isinstance(experiments.get(parent), Mapping):
        raise InputError(f"experiments.{chain[-1]}.like: {parent!r} is not another experiment to start from")
    inherited = {key: value for key, value in _inherit(experiments, [*chain, parent]).items() if key != "title"}
    return merge(inherited, {key: value for key, value in own.items() if key != "like"})
