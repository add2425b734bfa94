"""The config that a run saves. It spells out every setting, and its `format_version` marks it as saved."""

import io
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from ruamel.yaml import YAML

from deqlab.config.run import RunConfig
from deqlab.config.yaml_file import read_yaml
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.migrations.configs import from_format_1, is_format_1

FORMAT_VERSION = 2
# Each task's `dataset`, which loading cannot ask the class for without importing torch.
_DATA_SETS = {
    "deqlab.tasks.mnist:Mnist": "mnist",
    "deqlab.tasks.known_blur:KnownBlur": "mnist",
    "deqlab.tasks.lodopab:Lodopab": "lodopab",
}


def as_overlay(config: RunConfig) -> str:
    """Return YAML that gives exactly `config` when laid over the default config."""
    settings = config.model_dump(mode="json", exclude={"partial"})
    settings["variants"] = dict.fromkeys(read_yaml(DEFAULT_CONFIG)["variants"]) | settings["variants"]
    return saved_text(settings)


def saved_text(settings: Mapping[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.dump({**settings, "format_version": FORMAT_VERSION}, text)
    return text.getvalue()


def saved_settings(file: Mapping[str, Any], origin: str) -> dict[str, Any] | None:
    """Return a saved config's settings in today's form, or None if `file` is an ordinary overlay."""
    if is_format_1(file):
        return from_format_1(file)
    if "format_version" not in file:
        return None
    if file["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"{origin} has format version {file['format_version']}, and this deqlab saves {FORMAT_VERSION}. "
            "Upgrade deqlab to read a later one. A config of your own needs no such key."
        )
    return {key: value for key, value in file.items() if key != "format_version"}


def without_repeated_sources(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out each task's `source` that only repeats its data set's, where it would hide a later overlay's."""

    def is_repeated(task: Mapping[str, Any]) -> bool:
        name = _DATA_SETS.get(str(task.get("class")))
        if name is None or not isinstance(saved.get(name), Mapping):
            return False
        source = saved[name].get("source")
        downloaded = str(PurePath(str(saved.get("data_dir")), name)) if source == "download" else source
        return task.get("source") in (source, downloaded)

    def pruned(section: Mapping[str, Any]) -> dict[str, Any]:
        kept = (key for key in section if key != "source" or not is_repeated(section))
        return {key: pruned(section[key]) if isinstance(section[key], Mapping) else section[key] for key in kept}

    return pruned(saved)
