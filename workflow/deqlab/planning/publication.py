"""Copying a finished run's report, tables, figures, exports, config and provenance to `<results_dir>/published/`."""

import hashlib
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from deqlab.analysis import looks
from deqlab.config.run import RunConfig
from deqlab.config.saved import as_overlay
from deqlab.core.errors import InputError
from deqlab.io.files import atomic, read_json, write_json
from deqlab.planning.stamps import Stamp, history, read_stamp

FORMAT_VERSION = 2
MANIFEST = "provenance.json"
_FOLDER = "published"
_STAMP_FIELDS = {"digest", "commit", "device", "seconds", "finished", "upstream", "test_data"}


def published_folder(config: RunConfig) -> Path:
    return config.folder.with_name(_FOLDER)


def publication_folder(config: RunConfig) -> Path:
    """Return where `config`'s run is published, or say why it cannot be."""
    folder = published_folder(config)
    if config.partial:
        raise InputError(
            "partial: only a whole run can be published. Finish the run, or leave experiments out of `run`."
        )
    if folder == config.folder or (folder / "jobs").exists():
        raise InputError(f"{folder} is the folder of a run, so nothing can be published there. Rename that run.")
    return folder


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = read_json(folder / MANIFEST)
    except ValueError as error:
        raise InputError(f"{folder / MANIFEST} is damaged ({error})") from None
    if manifest.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise InputError(f"{folder / MANIFEST} has format version {manifest['format_version']}: upgrade deqlab")
    return manifest


def publish(config: RunConfig, report: Stamp) -> Path:
    """Replace the earlier publication's files, and keep any others in its folder."""
    folder = publication_folder(config)
    stamps = {stamp.job: stamp for stamp in history(report, partial(read_stamp, config.folder))}
    portable = portable_config(config)
    contents = _results(config.folder, [stamps[name] for name in (report.job, *report.upstream)])
    contents["config.yaml"] = as_overlay(portable).encode()
    earlier = _earlier_manifest(folder)
    contents |= _posteriors(config.folder, stamps, folder, earlier)
    for name, content in contents.items():
        with atomic(folder / name) as temporary:
            temporary.write_bytes(content)
    for path in list(folder.rglob("*")):
        if (name := path.relative_to(folder).as_posix()) in earlier.get("sha256", {}) and name not in contents:
            path.unlink()
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    write_json(folder / MANIFEST, _provenance(portable, stamps) | {"sha256": checksums})
    return folder


def portable_config(config: RunConfig) -> RunConfig:
    return RunConfig.model_validate(without_machine_paths(config.model_dump(exclude={"cluster", "reuse"})))


def _earlier_manifest(folder: Path) -> Mapping[str, Any]:
    try:
        return read_json(folder / MANIFEST) if (folder / MANIFEST).exists() else {}
    except ValueError:
        print(f"{folder / MANIFEST} is damaged, and is written again. No earlier file is removed.")
        return {}


def _results(run_folder: Path, summaries: list[Stamp]) -> dict[str, bytes]:
    # The Snakefile imports this module, and a dry run should not wait for pandas.
    from deqlab.io.spreadsheet import csv_text
    from deqlab.io.tables import read_table

    # The page holds each figure's SVG.
    copied = [name for stamp in summaries for name in stamp.outputs if not name.endswith((".ipynb", ".svg"))]
    # If someone deleted the record of looks, the tables still tell of the last one.
    looks.adopt(run_folder)
    contents = {
        name: _for_the_claims(run_folder / name)
        if name.endswith("_by_example.parquet")
        else (run_folder / name).read_bytes()
        for name in (*copied, looks.RECORD)
    }
    claims = csv_text(read_table(run_folder / "tables/claims.parquet").to_pandas())
    return contents | {"tables/claims.csv": claims.encode()}


def _for_the_claims(path: Path) -> bytes:
    """Return the examples' scores that a claim rests on. All else in such a table would outweigh the publication."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table, content = pq.read_table(pa.BufferReader(path.read_bytes())), pa.BufferOutputStream()
    if "in_claim" in table.column_names:
        table = table.filter(table["in_claim"])
        for field in map(table.field, ("predictions", "targets")):
            table = table.set_column(table.column_names.index(field.name), field, pa.nulls(len(table), field.type))
    pq.write_table(table, content, compression="zstd")
    return bytes(content.getvalue())


def _posteriors(
    run_folder: Path, stamps: Mapping[str, Stamp], folder: Path, earlier: Mapping[str, Any]
) -> dict[str, bytes]:
    """Return each certificate's posterior. One that was reused from this very publication has its file only there."""
    found = {}
    for job, stamp in stamps.items():
        rule, _, certificate = job.partition("/")
        name, published = f"certificates/{certificate}/posterior.safetensors", earlier.get("jobs", {}).get(job, {})
        is_same = (published.get("digest"), published.get("finished")) == (stamp.digest, stamp.finished)
        if rule == "certificate" and name in stamp.outputs:
            found[name] = (run_folder / name).read_bytes()
        elif rule == "certificate" and is_same and (folder / name).is_file():
            found[name] = (folder / name).read_bytes()
    return found


def without_machine_paths(value: Any) -> Any:
    """Cut every absolute path in the settings to its last part."""
    if isinstance(value, dict):
        return {key: without_machine_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_machine_paths(item) for item in value]
    if isinstance(value, str) and value.startswith(("/", "~/")):
        return PurePath(value).name or "."
    return value


def _provenance(config: RunConfig, stamps: Mapping[str, Stamp]) -> dict[str, Any]:
    behind_tables = history(stamps["tables"], stamps.get)
    saved_config = PurePath(config.results_dir, _FOLDER, "config.yaml")
    versions = sorted({tuple(stamp.versions.items()) for stamp in stamps.values()})
    settings = {name: stored for stamp in stamps.values() for name, stored in stamp.lineage.items()}
    return {
        "format_version": FORMAT_VERSION,
        "name": config.name,
        "command": shlex.join(["snakemake", "--cores", "all", "--configfile", str(saved_config)]),
        "table_commits": sorted({stamp.commit or "not recorded" for stamp in behind_tables}),
        "versions": [dict(found) for found in versions],
        "jobs": {
            name: stamp.model_dump(include=_STAMP_FIELDS) | {"versions": versions.index(tuple(stamp.versions.items()))}
            for name, stamp in stamps.items()
        },
        "settings": without_machine_paths(settings),
    }
