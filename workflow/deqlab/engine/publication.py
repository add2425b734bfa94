"""Copying a finished run's report, tables, figures, config and provenance to `<results_dir>/published/`."""

import hashlib
import shlex
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from deqlab.config.job import Job
from deqlab.config.loading import as_overlay
from deqlab.config.run import RunConfig
from deqlab.core.errors import InputError
from deqlab.io.files import atomic, read_json, write_json

FORMAT_VERSION = 1
_FOLDER = "published"
_MANIFEST = "provenance.json"
_STAMP_FIELDS = ("digest", "commit", "device", "seconds", "finished")


def publication_folder(config: RunConfig) -> Path:
    """Return where `config`'s run is published, or say why it cannot be."""
    folder = config.folder.with_name(_FOLDER)
    if config.partial:
        raise InputError(
            "partial: only a whole run can be published. Finish the run, or leave experiments out of `run`."
        )
    if folder == config.folder or (folder / "jobs").exists():
        raise InputError(f"{folder} is the folder of a run, so nothing can be published there. Rename that run.")
    return folder


def publish(config: RunConfig, jobs: Mapping[str, Job]) -> Path:
    """Replace the earlier publication's files, and keep any others in its folder."""
    folder = publication_folder(config)
    if stale := [name for name, job in jobs.items() if not job.is_current()]:
        raise InputError(f"{stale[0]} is missing or out of date. Finish the run before publishing it.")
    portable = RunConfig.model_validate(_without_machine_paths(config.model_dump(exclude={"cluster"})))
    contents = _results(config.folder, jobs) | {"config.yaml": as_overlay(portable).encode()}
    earlier = read_json(folder / _MANIFEST)["sha256"] if (folder / _MANIFEST).exists() else {}
    for name, content in contents.items():
        with atomic(folder / name) as temporary:
            temporary.write_bytes(content)
    for path in list(folder.rglob("*")):
        if (name := path.relative_to(folder).as_posix()) in earlier and name not in contents:
            path.unlink()
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    write_json(folder / _MANIFEST, _provenance(portable, jobs) | {"sha256": checksums})
    return folder


def _results(run_folder: Path, jobs: Mapping[str, Job]) -> dict[str, bytes]:
    # The Snakefile imports this module, and a dry run should not wait for pandas.
    from deqlab.io.tables import read_table

    tables = jobs["tables"].outputs
    figures = [job.outputs[role] for job in jobs.values() if job.rule == "figure" for role in ("png", "pdf", "caption")]
    copied = [jobs["report"].outputs["page"], *tables.values(), *figures]
    contents = {path.relative_to(run_folder).as_posix(): path.read_bytes() for path in copied}
    return contents | {"tables/claims.csv": read_table(tables["claims"]).to_pandas().to_csv(index=False).encode()}


def _without_machine_paths(value: Any) -> Any:
    """Cut every absolute path in the settings to its last part."""
    if isinstance(value, dict):
        return {key: _without_machine_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_machine_paths(item) for item in value]
    if isinstance(value, str) and value.startswith(("/", "~/")):
        return PurePath(value).name or "."
    return value


def _provenance(config: RunConfig, jobs: Mapping[str, Job]) -> dict[str, Any]:
    stamps = {name: read_json(job.stamp) for name, job in jobs.items()}
    behind_tables = [stamps[name] for name in ("tables", *jobs["tables"].upstream)]
    saved_config = PurePath(config.results_dir, _FOLDER, "config.yaml")
    versions = {tuple(stamp["versions"].items()) for stamp in stamps.values()}
    return {
        "format_version": FORMAT_VERSION,
        "name": config.name,
        "command": shlex.join(["snakemake", "--cores", "all", "--configfile", str(saved_config)]),
        "table_commits": sorted({stamp["commit"] or "not recorded" for stamp in behind_tables}),
        "versions": [dict(found) for found in sorted(versions)],
        "jobs": {name: {field: stamp[field] for field in _STAMP_FIELDS} for name, stamp in stamps.items()},
    }
