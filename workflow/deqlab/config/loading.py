"""From YAML files to a validated `RunConfig`."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from deqlab.config.base import describe_error
from deqlab.config.run import RunConfig
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG

_ALTERNATIVES = {"epochs": "steps", "steps": "epochs"}


def config_files(overlays: Sequence[Path]) -> list[Path]:
    """Return the default config, the working folder's config.yaml if that is another file, and the overlays."""
    own = Path("config.yaml")
    return [DEFAULT_CONFIG, *([own] if own.is_file() and not own.samefile(DEFAULT_CONFIG) else []), *overlays]


def load_config(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> RunConfig:
    merged: dict[str, Any] = {}
    for layer in (*map(read_yaml, files), overrides or {}):
        merged = merge(merged, layer)
    if isinstance(experiments := merged.get("experiments"), dict):
        merged["experiments"] = {name: _inherit(experiments, [name]) for name in experiments}
    try:
        return RunConfig.model_validate(merged)
    except ValidationError as error:
        raise InputError(describe_error(error)) from None


def read_yaml(path: Path) -> dict[str, Any]:
    """Read YAML 1.2, in which 1e-3 is a number and a duplicate key is an error."""
    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = str(getattr(error, "problem", None) or error).split(" with value ")[0]
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {cause}") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: the top level must be a mapping of keys to values")
    return content or {}


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key; anything else replaces.

    Naming another `class` drops the old one's options, and `steps` and `epochs` replace each other.
    """
    if "class" in overlay and overlay["class"] != base.get("class"):
        return dict(overlay)
    replaced = {other for key, other in _ALTERNATIVES.items() if overlay.get(key) is not None}
    merged = {key: value for key, value in base.items() if key not in replaced}
    for key, value in overlay.items():
        both_mappings = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_mappings else value
    return merged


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
