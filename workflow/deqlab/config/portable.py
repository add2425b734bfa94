"""A run's settings as others may see them: only what ran, and no path of this machine."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from deqlab.config.resolved import Resolved

_OUR_PATHS = {"results_dir", "data_dir", "source", "weights", "rules", "figures"}
_OF_THIS_MACHINE = {"cluster", "reuse", "partial", "publish_to"}
# The paper's claims, the probe `swapped` and an `auto` depth refer to these, listed or not.
_ALWAYS_USED = {"deq", "fixed", "stochastic"}


def portable_path(path: str | Path) -> str:
    """Return a path from the working folder, or only its last part if it lies elsewhere."""
    whole = Path(os.path.normpath(Path(path).expanduser().absolute()))
    return whole.relative_to(Path.cwd()).as_posix() if whole.is_relative_to(Path.cwd()) else whole.name or "."


def portable_settings(settings: Mapping[str, Any], run: Resolved) -> dict[str, Any]:
    """Shorten the paths among the settings of `run` or of its jobs. Other text may start with a slash too."""
    options = {option for facts in (*run.tasks.values(), *run.cells.values()) for option in facts.path_options}
    return {key: _shortened(key, value, _OUR_PATHS | options) for key, value in settings.items()}


def portable_config(run: Resolved) -> dict[str, Any]:
    config = run.config
    used = _ALWAYS_USED.union(*(experiment.variants for experiment in config.shift_experiments.values()))
    settings = config.model_dump(mode="json", exclude=_OF_THIS_MACHINE)
    settings["experiments"] = {name: settings["experiments"][name] for name in config.run}
    settings["variants"] = {name: variant for name, variant in settings["variants"].items() if name in used}
    return portable_settings(settings, run)


def _shortened(key: str, value: Any, path_keys: Collection[str]) -> Any:
    if isinstance(value, Mapping):
        return {name: _shortened(name, item, path_keys) for name, item in value.items()}
    if isinstance(value, list):
        return [_shortened(key, item, path_keys) for item in value]
    if not (isinstance(value, str) and value.startswith(("/", "~/", "../")) and value.strip("/")):
        return value
    # A user's class may take a path that it does not list among its files.
    return portable_path(value) if key in path_keys or os.path.exists(os.path.expanduser(value)) else value  # noqa: PTH110, PTH111
