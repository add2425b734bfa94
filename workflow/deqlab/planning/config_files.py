"""Config files: merging overlays into a validated `RunConfig`, and saving it with every setting written out."""

import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json
from ruamel.yaml import YAML

from deqlab.config.base import describe_errors, merge
from deqlab.config.yaml_file import read_yaml
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, PRESETS, SCRATCH, preset_or_file
from deqlab.experiments.run_config import RunConfig, RunLocation
from deqlab.experiments.shift.sweeps import with_sweeps_expanded
from deqlab.io.files import read_json, write_json, write_text
from deqlab.migrations.settings import upgraded_config
from deqlab.planning.limits import MAX_EXPERIMENTS, check_limits

# Only a saved config has a `format_version`.
FORMAT_VERSION = 2
# Each task's `dataset`, which loading cannot ask the class for without importing torch.
_DATA_SETS = {
    "deqlab.tasks.mnist:Mnist": "mnist",
    "deqlab.tasks.known_blur:KnownBlur": "mnist",
    "deqlab.tasks.lodopab:Lodopab": "lodopab",
}
_COPIES = SCRATCH / "overlays"


def config_files(overlays: Sequence[Path]) -> list[Path]:
    """Return the default config, the working folder's config.yaml if that is another file, and the overlays."""
    local = Path("config.yaml")
    if local.is_file() and not local.samefile(DEFAULT_CONFIG):
        return [DEFAULT_CONFIG, local, *map(original_of, overlays)]
    return [DEFAULT_CONFIG, *map(original_of, overlays)]


def load_config(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> RunConfig:
    merged: dict[str, Any] = {}
    for origin, layer in _layers(files, overrides or {}):
        merged = _with_layer(merged, layer, origin)
    unimportable = list(_named_in_main(merged, ()))
    if unimportable:
        raise InputError.listing(unimportable)
    experiments = merged.get("experiments")
    if isinstance(experiments, dict):
        if len(experiments) > MAX_EXPERIMENTS:
            raise InputError(f"experiments: may have at most {MAX_EXPERIMENTS} entries (got {len(experiments):,})")
        merged["experiments"] = {name: _inherit(experiments, [name]) for name in experiments}
    try:
        config = RunConfig.model_validate(with_sweeps_expanded(merged))
    except ValidationError as error:
        raise InputError.listing(describe_errors(error)) from None
    check_limits(config)
    return config


def _layers(files: Sequence[Path], overrides: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield each file's name and settings, after those of the files that it includes, and then the `overrides`."""
    read: set[Path] = set()

    def of_file(path: Path, including: tuple[Path, ...]) -> Iterator[tuple[str, Mapping[str, Any]]]:
        read.add(path.resolve())
        return with_included(str(path), read_yaml(path), (*including, path.resolve()))

    def with_included(
        origin: str, layer: Mapping[str, Any], including: tuple[Path, ...]
    ) -> Iterator[tuple[str, Mapping[str, Any]]]:
        for path in _included(origin, layer.get("include")):
            if path.resolve() in including:
                raise InputError(f"{origin}: include: {path} would include itself")
            # A second reading would undo what the files in between have changed.
            if path.resolve() not in read:
                yield from of_file(path, including)
        yield origin, {key: value for key, value in layer.items() if key != "include"}

    for path in files:
        yield from of_file(path, ())
    yield from with_included("the config", overrides, ())


def _included(origin: str, names: Any) -> Iterator[Path]:
    if not isinstance(names, list | None) or not all(isinstance(name, str) for name in names or ()):
        raise InputError(f"{origin}: include: must be a list of presets and files, such as [mazes, mine.yaml]")
    for name in names or ():
        path = Path(preset_or_file(name)).expanduser()
        if not path.is_file():
            presets = ", ".join(sorted(preset.stem for preset in PRESETS.glob("*.yaml")))
            raise InputError(
                f"{origin}: include: there is no preset or file {name!r}. A path starts from the working folder. "
                f"The presets are {presets}."
            )
        yield path


def _named_in_main(value: Any, keys: tuple[str, ...]) -> Iterator[str]:
    """Yield a mistake for each import path into `__main__`, which is another program in each job."""
    if isinstance(value, Mapping | list):
        for key, entry in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _named_in_main(entry, (*keys, str(key)))
    elif isinstance(value, str) and value.startswith("__main__:"):
        name = value.partition(":")[2]
        yield (
            f"{'.'.join(keys)}: {name} is defined in a notebook or in the running script, and jobs cannot import it "
            f"from there. Move it to a file in the working folder, such as mine.py, and write mine:{name}. "
            "In a notebook, start its cell with `%%writefile mine.py`."
        )


def run_folder(overlays: Sequence[Path], assignments: Sequence[str]) -> Path:
    """Return a run's folder, even while other settings are being edited. `assignments` are as for --config."""
    merged: dict[str, Any] = {}
    for _, layer in _layers(config_files(overlays), {}):
        merged |= layer
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--config takes KEY=VALUE, not {assignment!r}")
        merged[key] = value
    try:
        return RunLocation.model_validate({key: merged[key] for key in RunLocation.model_fields}).folder
    except ValidationError as error:
        raise InputError.listing(describe_errors(error)) from None


def _with_layer(merged: Mapping[str, Any], layer: Mapping[str, Any], origin: str) -> dict[str, Any]:
    saved = upgraded_config(layer)
    if "format_version" not in saved:
        return _with_overlay(merged, layer)
    if saved.pop("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{origin} has format version {layer['format_version']}, and this deqlab saves {FORMAT_VERSION}. "
            "Upgrade deqlab to read a later one. A config of your own needs no such key."
        )
    # Each of a saved config's experiments and variants is whole, and inherits nothing from an earlier one of its name.
    others = {
        key: {name: entry for name, entry in merged[key].items() if name not in saved[key]}
        for key in ("experiments", "variants")
        if isinstance(merged.get(key), Mapping) and isinstance(saved.get(key), Mapping)
    }
    return _with_overlay({**merged, **others}, _without_repeated_sources(saved))


def _with_overlay(merged: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    # A section whose lines are all commented out changes nothing.
    emptied = {key for key, value in overlay.items() if value is None and isinstance(merged.get(key), Mapping)}
    return merge(merged, {key: value for key, value in overlay.items() if key not in emptied}, "run")


def _inherit(experiments: Mapping[str, Any], chain: list[str]) -> Any:
    """Expand `like: other`, which starts an experiment from another's settings."""
    experiment = experiments[chain[-1]]
    if not isinstance(experiment, Mapping) or "like" not in experiment:
        return experiment
    parent = str(experiment["like"])
    if parent in chain or not isinstance(experiments.get(parent), Mapping):
        raise InputError(f"experiments.{chain[-1]}.like: {parent!r} is not another experiment to start from")
    of_parent = _inherit(experiments, [*chain, parent])
    # `seeds_so_far` counts the parent's `seeds`, so it does not apply to another list of them.
    withheld = {"title", "question", "supersedes", *(["seeds_so_far"] if "seeds" in experiment else [])}
    inherited = {key: value for key, value in of_parent.items() if key not in withheld}
    return merge(inherited, {key: value for key, value in experiment.items() if key != "like"}, "experiment")


def as_overlay(config: RunConfig) -> str:
    """Return YAML that gives exactly `config` when laid over the default config."""
    settings = config.model_dump(mode="json", exclude={"partial"})
    settings["variants"] = dict.fromkeys(read_yaml(DEFAULT_CONFIG)["variants"]) | settings["variants"]
    return saved_text(settings)


def saved_text(settings: Mapping[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.dump({**settings, "format_version": FORMAT_VERSION}, text)
    return text.getvalue()


def _without_repeated_sources(saved: Mapping[str, Any]) -> dict[str, Any]:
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


def copy_for_snakemake(overlay: Path, working_folder: Path = Path()) -> Path:
    """Return a copy as JSON, since Snakemake parses every overlay itself and refuses some that are valid YAML."""
    content = to_json(read_yaml(overlay), bytes_mode="base64")
    name = hashlib.sha256(bytes(overlay.absolute()) + content).hexdigest()[:16]
    copy = (working_folder / _COPIES / f"{name}.json").absolute()
    if not copy.exists():
        write_json(copy.with_suffix(".source"), str(overlay.absolute()))
        write_text(copy, content.decode())
    return copy


def original_of(overlay: Path) -> Path:
    """Return the user's file, if `overlay` is a copy for Snakemake."""
    is_copy = overlay.parent.parts[-len(_COPIES.parts) :] == _COPIES.parts
    return Path(read_json(overlay.with_suffix(".source"))) if is_copy else overlay
