"""A publication's folder and manifest. It is replaced as a whole, and only by a run that loses none of its results."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from deqlab.config.run import RunConfig
from deqlab.core.errors import InputError
from deqlab.io.files import atomic, link_or_copy, read_json, write_json
from deqlab.planning.job import PlannedJob

FORMAT_VERSION = 2
MANIFEST = "provenance.json"
_DEFAULT_FOLDER = "published"
_OUR_NAMES = ("config.yaml", "report.html", "tables", "figures", "exports")
# The rules whose jobs only lead to results, or show them.
_WITHOUT_RESULTS = ("tables", "figure", "report", "pretrain", "search_trial", "picture_states")
_ELSEWHERE = "To publish elsewhere, add `--config publish_to=<folder>`."


def published_folder(config: RunConfig) -> Path:
    return Path(config.publish_to).expanduser() if config.publish_to else config.folder.with_name(_DEFAULT_FOLDER)


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = read_json(folder / MANIFEST)
    except ValueError as error:
        raise InputError(f"{folder / MANIFEST} is damaged ({error}). Restore it, or move {folder} away.") from None
    if manifest.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{folder / MANIFEST} has format version {manifest['format_version']}: upgrade deqlab")
    return manifest


def check_publishable(config: RunConfig, jobs: Mapping[str, PlannedJob]) -> None:
    """Say why the run of these `jobs` cannot be published, if it cannot."""
    folder = published_folder(config)
    if config.partial:
        raise InputError(
            "partial: only a whole run can be published. Finish the run, or leave experiments out of `run`."
        )
    place, own = folder.resolve(), config.folder.resolve()
    if place.is_relative_to(own) or (folder / "jobs").exists():
        raise InputError(f"{folder} is the folder of a run, so nothing can be published there. {_ELSEWHERE}")
    if own.is_relative_to(place) or Path.cwd().is_relative_to(place) or folder.is_file():
        raise InputError(f"publish_to: {folder} must be a folder of its own, outside the run. {_ELSEWHERE}")
    if (folder / MANIFEST).exists():
        _check_nothing_is_lost(folder, config.name, jobs)
    elif taken := [name for name in _OUR_NAMES if (folder / name).exists()]:
        raise InputError(f"{folder} is no publication, and its {taken[0]} would be overwritten. {_ELSEWHERE}")


def _check_nothing_is_lost(folder: Path, name: str, jobs: Mapping[str, PlannedJob]) -> None:
    """A run may replace its own results with newer ones. Another run's it must hold as they are, as by `reuse`."""
    manifest = read_manifest(folder)
    is_ours = manifest["name"] == name

    def is_kept(job: str, published: Mapping[str, Any]) -> bool:
        if job not in jobs or is_ours:
            return job in jobs
        result = jobs[job].result
        return result is not None and (result.digest, result.finished) == (published["digest"], published["finished"])

    lost = [
        job
        for job, published in manifest["jobs"].items()
        if not job.startswith(_WITHOUT_RESULTS) and "_data" not in job.partition("/")[0] and not is_kept(job, published)
    ]
    if lost:
        whose = "this run" if is_ours else f"the run {manifest['name']!r}"
        raise InputError(
            f"{folder} holds the publication of {whose}, and publishing would lose {len(lost):,} of its jobs, such as "
            f"{lost[-1]}. {_ELSEWHERE} To replace it on purpose, move it away first."
        )


def replace_publication(folder: Path, contents: Mapping[str, bytes], manifest: Mapping[str, Any]) -> None:
    """Build the new publication beside the old one, with any files that a user has added, and then swap the two."""
    folder = folder.resolve()
    new, old = _beside(folder, "new"), _beside(folder, "old")
    with _lock(folder):
        _finish_swap(folder)
        earlier = read_manifest(folder)["sha256"] if (folder / MANIFEST).exists() else {}
        for path in folder.rglob("*"):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).symlink_to(path.readlink())
            elif path.is_file() and name not in (*earlier, MANIFEST):
                if name in contents and path.read_bytes() != contents[name]:
                    raise InputError(f"{path} is not of the publication, and would be overwritten. Move it away.")
                link_or_copy(path, new / name)
        for name, content in contents.items():
            with atomic(new / name) as temporary:
                temporary.write_bytes(content)
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        write_json(new / MANIFEST, {"format_version": FORMAT_VERSION, **manifest, "sha256": checksums})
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
