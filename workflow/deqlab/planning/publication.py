"""A publication: its folder and manifest, and the settings and user's files that go into it.

It is replaced as a whole, and only by a run that loses none of its results. It names no path of this machine.
"""

import gzip
import hashlib
import json
import os
import shutil
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from deqlab.core.batches import BATCHES
from deqlab.core.errors import InputError
from deqlab.core.plugins import is_library
from deqlab.core.project import IMPORT_ROOT, NOTEBOOKS, REPORT_FILES
from deqlab.experiments.run_config import Resolved, RunConfig
from deqlab.experiments.shift.settings import PAPER_TASKS
from deqlab.io.files import atomic, link_or_copy, read_json, write_json
from deqlab.migrations.stamps import upgraded_manifest
from deqlab.planning.code import Code
from deqlab.planning.digests import files_in
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import Stamp

FORMAT_VERSION = 3
MANIFEST = "provenance.json"
# The manifest's keys with an entry for every job are stored here, in a twentieth of the space.
JOBS, _BY_JOB = "jobs.json.gz", ("jobs", "settings")
_DEFAULT_FOLDER = "published"
_RESERVED_NAMES = ("config.yaml", "report.html", "tables", "figures", "exports")
# The rules whose jobs only lead to results, or show them.
_WITHOUT_RESULTS = ("tables", "figure", "report", "pretrain", "search_trial", "picture_states")
_ELSEWHERE = "To publish elsewhere, add `--config publish_to=<folder>`."
_PATH_KEYS = {"results_dir", "data_dir", "source", "weights", "rules", "figures"}
_OF_THIS_MACHINE = {"cluster", "reuse", "partial", "publish_to"}
# The paper's claims, the probe `swapped` and an `auto` depth refer to these, listed or not.
_ALWAYS_USED = {"deq", "fixed", "stochastic"}
_BUILT_IN_CODE = (IMPORT_ROOT / "deqlab", NOTEBOOKS, REPORT_FILES)


def published_folder(config: RunConfig) -> Path:
    return Path(config.publish_to).expanduser() if config.publish_to else config.folder.with_name(_DEFAULT_FOLDER)


def batches_folder(config: RunConfig) -> Path:
    return config.folder.with_name(BATCHES)


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = upgraded_manifest(read_json(path))
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format version {manifest['format_version']}: upgrade deqlab")
        if JOBS in manifest.get("sha256", ()):
            path = folder / JOBS
            manifest |= json.loads(gzip.decompress(path.read_bytes()))
    except (json.JSONDecodeError, UnicodeError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or move {folder} away.") from None
    return manifest


def check_batch(config: RunConfig) -> None:
    """Say why the run cannot be saved as a batch, if it cannot."""
    folder = batches_folder(config)
    if config.partial:
        raise InputError("partial: a batch holds whole seeds. Lower `seeds_so_far`, or leave experiments out of `run`.")
    if folder == config.folder or (folder / "jobs").exists():
        raise InputError(f"{folder} is the folder of a run, so it can hold no batches. Give that run another `name`.")
    if folder.resolve() not in {Path(name).expanduser().resolve() for name in config.reuse}:
        raise InputError(f"reuse: a batch adds to the earlier ones, so list {folder} first.")


def check_publishable(config: RunConfig, jobs: Mapping[str, PlannedJob]) -> None:
    """Say why the run of these `jobs` cannot be published, if it cannot."""
    folder = published_folder(config)
    if config.partial:
        raise InputError(
            "partial: only a whole run can be published. Finish the run, or leave experiments out of `run`."
        )
    place, run_folder = folder.resolve(), config.folder.resolve()
    if place.is_relative_to(run_folder) or (folder / "jobs").exists():
        raise InputError(f"{folder} is the folder of a run, so nothing can be published there. {_ELSEWHERE}")
    if run_folder.is_relative_to(place) or Path.cwd().is_relative_to(place) or folder.is_file():
        raise InputError(f"publish_to: {folder} must be a folder of its own, outside the run. {_ELSEWHERE}")
    if (folder / MANIFEST).exists():
        _check_nothing_is_lost(folder, config.name, jobs)
        return
    for name in _RESERVED_NAMES:
        if (folder / name).exists():
            raise InputError(f"{folder} is no publication, and its {name} would be overwritten. {_ELSEWHERE}")


def _check_nothing_is_lost(folder: Path, name: str, jobs: Mapping[str, PlannedJob]) -> None:
    """A run may replace its own results with newer ones. Another run's it must hold as they are, as by `reuse`."""
    manifest = read_manifest(folder)
    is_same_run = manifest["name"] == name

    def is_kept(job: str, published: Mapping[str, Any]) -> bool:
        if job not in jobs or is_same_run:
            return job in jobs
        result = jobs[job].result
        return result is not None and (result.digest, result.finished) == (published["digest"], published["finished"])

    lost = [
        job
        for job, published in manifest["jobs"].items()
        if not job.startswith(_WITHOUT_RESULTS) and "_data" not in job.partition("/")[0] and not is_kept(job, published)
    ]
    if lost:
        whose = "this run" if is_same_run else f"the run {manifest['name']!r}"
        raise InputError(
            f"{folder} holds the publication of {whose}, and publishing would lose {len(lost):,} of its jobs, such as "
            f"{lost[-1]}. {_ELSEWHERE} To replace it on purpose, move it away first."
        )


def replace_publication(folder: Path, contents: Mapping[str, bytes], manifest: Mapping[str, Any]) -> None:
    """Build the new publication beside the old one, with any files that a user has added, and then swap the two."""
    folder = folder.resolve()
    new, old = _beside(folder, "new"), _beside(folder, "old")
    by_job = {key: value for key, value in manifest.items() if key in _BY_JOB}
    contents = {**contents, JOBS: gzip.compress(json.dumps(by_job, separators=(",", ":")).encode(), mtime=0)}
    with _lock(folder):
        _finish_swap(folder)
        replaced = read_manifest(folder)["sha256"] if (folder / MANIFEST).exists() else {}
        for path in folder.rglob("*"):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).symlink_to(path.readlink())
            elif path.is_file() and name not in (*replaced, MANIFEST):
                if name in contents and path.read_bytes() != contents[name]:
                    raise InputError(f"{path} is not of the publication, and would be overwritten. Move it away.")
                link_or_copy(path, new / name)
        for name, content in contents.items():
            with atomic(new / name) as temporary:
                temporary.write_bytes(content)
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        summary = {key: value for key, value in manifest.items() if key not in _BY_JOB}
        write_json(new / MANIFEST, {"format_version": FORMAT_VERSION, **summary, "sha256": checksums})
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
        shutil.rmtree(old, ignore_errors=True)


def recover_publication(folder: Path) -> None:
    """Put the new publication in place if a `publish` was killed between the two renames of its swap."""
    folder = folder.resolve()
    if not folder.exists() and _beside(folder, "old").exists():
        with _lock(folder):
            _finish_swap(folder)


def _finish_swap(folder: Path) -> None:
    """The old one is moved aside only once the new one is whole."""
    new, old = _beside(folder, "new"), _beside(folder, "old")
    if old.exists() and new.exists() and not folder.exists():
        new.rename(folder)
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)


def _beside(folder: Path, suffix: str) -> Path:
    return folder.with_name(f".{folder.name}.{suffix}")


def _lock(folder: Path) -> FileLock:
    folder.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(_beside(folder, "lock"))


def portable_path(path: str | Path) -> str:
    """Return a path from the working folder, or only its last part if it lies elsewhere."""
    whole = Path(os.path.normpath(Path(path).expanduser().absolute()))
    return whole.relative_to(Path.cwd()).as_posix() if whole.is_relative_to(Path.cwd()) else whole.name or "."


def portable_settings(settings: Mapping[str, Any], run: Resolved) -> dict[str, Any]:
    """Shorten the paths among the settings of `run` or of its jobs. Other text may start with a slash too."""
    options = {option for facts in (*run.tasks.values(), *run.cells.values()) for option in facts.path_options}
    return {key: _shortened(key, value, _PATH_KEYS | options) for key, value in settings.items()}


def portable_config(run: Resolved) -> dict[str, Any]:
    config = run.config
    used = _ALWAYS_USED.union(*(experiment.variants for experiment in config.shift_experiments.values()))
    settings = config.model_dump(mode="json", exclude=_OF_THIS_MACHINE)
    settings["experiments"] = {name: settings["experiments"][name] for name in config.run}
    for name, experiment in config.shift_experiments.items():
        # The default config, which a saved one is laid over, has the paper's experiments.
        known = [older for older in experiment.supersedes if older in (*config.run, *PAPER_TASKS)]
        settings["experiments"][name]["supersedes"] = known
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


def users_code(run: Resolved, codes: Iterable[Code], stamps: Iterable[Stamp]) -> dict[str, Path]:
    """Return the modules that the jobs imported or loaded, the user's notebooks, and their files of rules."""
    named = {Path(name).expanduser().absolute() for name in (*run.config.rules, *run.config.figures)}
    modules = {path for code in codes for path in code.files}
    modules |= {Path(name).absolute() for stamp in stamps for name in stamp.loaded if name.endswith(".py")}
    users = (
        path for path in modules - named if not is_library(path) and not any(map(path.is_relative_to, _BUILT_IN_CODE))
    )
    return _by_name([*((portable_path(path), path) for path in named), *((_importable(path), path) for path in users)])


def users_inputs(run: Resolved, stamps: Iterable[Stamp]) -> dict[str, Path]:
    """Return the data and weights that tasks and cells list, that the config names, or that a job was seen to read."""
    others = [*run.weights, *(name for stamp in stamps for name in stamp.loaded if not name.endswith(".py"))]
    return _by_name([*_listed(run), *((portable_path(name), Path(name).absolute()) for name in others)])


def _listed(run: Resolved) -> Iterator[tuple[str, Path]]:
    tasks = (facts for facts in run.tasks.values() if facts.is_users_data)
    for facts in (*tasks, *run.cells.values()):
        options = [Path(facts.component[option]).expanduser().absolute() for option in facts.path_options]
        for path in files_in(facts.files):
            top = next((option for option in options if path.is_relative_to(option)), path)
            yield Path(portable_path(top), path.relative_to(top)).as_posix(), path


def _importable(module: Path) -> str:
    """Return the path at which the working folder would offer a module that PYTHONPATH offers now."""
    places = [Path(place).absolute() for place in (".", *sys.path)]
    holding = [place for place in places if module.is_relative_to(place)]
    return module.relative_to(max(holding, key=lambda place: len(place.parts))).as_posix() if holding else module.name


def _by_name(files: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for name, path in files:
        if path.is_file() and not named.setdefault(name, path).samefile(path):
            raise InputError(f"{named[name]} and {path} would both be published as {name}. Rename one.")
    return named
