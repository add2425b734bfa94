"""From YAML files to a validated `RunConfig`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from deqlab.config.base import describe_errors
from deqlab.config.copies import original_of
from deqlab.config.limits import MAX_EXPERIMENTS, excesses
from deqlab.config.merging import merge
from deqlab.config.run import Place, RunConfig
from deqlab.config.saved import saved_settings, without_repeated_sources
from deqlab.config.yaml_file import read_yaml
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG


def config_files(overlays: Sequence[Path]) -> list[Path]:
    """Return the default config, the working folder's config.yaml if that is another file, and the overlays."""
    own = Path("config.yaml")
    if own.is_file() and not own.samefile(DEFAULT_CONFIG):
        return [DEFAULT_CONFIG, own, *map(original_of, overlays)]
    return [DEFAULT_CONFIG, *map(original_of, overlays)]


def load_config(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> RunConfig:
    merged: dict[str, Any] = {}
    for path in files:
        merged = _with_layer(merged, read_yaml(path), str(path))
    merged = _with_layer(merged, overrides or {}, "the config")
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


def _with_layer(merged: Mapping[str, Any], layer: Mapping[str, Any], origin: str) -> dict[str, Any]:
    saved = saved_settings(layer, origin)
    if saved is None:
        return _with_overlay(merged, layer)
    # Each of a saved config's experiments and variants is whole, and inherits nothing from an earlier one of its name.
    others = {
        key: {name: entry for name, entry in merged[key].items() if name not in saved[key]}
        for key in ("experiments", "variants")
        if isinstance(merged.get(key), Mapping) and isinstance(saved.get(key), Mapping)
    }
    return _with_overlay({**merged, **others}, without_repeated_sources(saved))


def _with_overlay(merged: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    # A section whose lines are all commented out changes nothing.
    emptied = {key for key, value in overlay.items() if value is None and isinstance(merged.get(key), Mapping)}
    return merge(merged, {key: value for key, value in overlay.items() if key not in emptied}, "run")


def _inherit(experiments: Mapping[str, Any], chain: list[str]) -> Any:
    """Expand `like: other`, which starts an experiment from another's settings."""
    own = experiments[chain[-1]]
    if not isinstance(own, Mapping) or "like" not in own:
        return own
    parent = str(own["like"])
    if parent in chain or not isinstance(experiments.get(parent), Mapping):
        raise InputError(f"experiments.{chain[-1]}.like: {parent!r} is not another experiment to start from")
    inherited = {key: value for key, value in _inherit(experiments, [*chain, parent]).items() if key != "title"}
    return merge(inherited, {key: value for key, value in own.items() if key != "like"}, "experiment")
