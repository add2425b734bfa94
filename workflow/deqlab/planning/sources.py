"""Run folders and publications as sources of finished jobs, and whether a job there matches one of this run."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from deqlab.config.job import DataSettings
from deqlab.core.batches import reused_folders
from deqlab.core.errors import InputError
from deqlab.core.fingerprints import are_alike
from deqlab.experiments.run_config import Resolved, RunConfig
from deqlab.migrations.stamps import Converter
from deqlab.planning.digests import Checksums
from deqlab.planning.job import PlannedJob
from deqlab.planning.publication import MANIFEST, batches_folder, published_folder, read_manifest, recover_publication
from deqlab.planning.stamps import Stamp, read_stamp, stamp_path

# A publication keeps these as rows of a table.
_REBUILT_FROM_ROWS = {"outcome.json": "runs", "choice.json": "search"}
# Processors round differently.
_SAMPLE_TOLERANCE = {"rel_tol": 1e-3, "abs_tol": 1e-5}


class Source(ABC):
    """`damaged` collects the files that differ from what their job wrote, by job."""

    def __init__(self, folder: Path, checksums: Checksums, converter: Converter) -> None:
        self.folder, self.checksums, self.converter = folder, checksums, converter
        self.manifest: dict[str, Any] | None = None
        self.damaged: dict[str, list[Path]] = {}
        self._converted: list[Stamp] = []
        self._stamps: dict[str, Stamp | None] = {}

    def stamp(self, name: str) -> Stamp | None:
        if name not in self._stamps:
            stored = self._read(name)
            stamp = self._stamps[name] = self.converter.convert(stored, self) if stored else None
            if stamp and stamp is not stored:
                self._converted.append(stamp)
        return self._stamps[name]

    @abstractmethod
    def _read(self, name: str) -> Stamp | None: ...

    @abstractmethod
    def files(self, job: PlannedJob) -> set[str] | None:
        """Return the finished job's files that can be had here, or None if one is missing or damaged."""


class RunFolder(Source):
    def __init__(self, folder: Path, checksums: Checksums, converter: Converter) -> None:
        super().__init__(folder, checksums, converter)
        # One listing is much faster than looking for each of many thousand stamps.
        stamps = (folder / "jobs").rglob("[!.]*.json")
        self._stamped = {path.relative_to(folder / "jobs").as_posix().removesuffix(".json") for path in stamps}

    def _read(self, name: str) -> Stamp | None:
        if name not in self._stamped:
            return None
        stamp = read_stamp(self.folder, name)
        if stamp is None:
            self.damaged[name] = [stamp_path(self.folder, name)]
        return stamp

    def files(self, job: PlannedJob) -> set[str] | None:
        stamp = self.stamp(job.name)
        if stamp is None:
            return None
        present = {name for name in stamp.outputs if (self.folder / name).is_file()}
        damaged = sorted(name for name in present if self.checksums(self.folder / name) != stamp.outputs[name])
        if damaged:
            self.damaged[job.name] = [self.folder / name for name in damaged]
        # Data is large, and people delete it. Its job's other files are still good.
        needed = {name for name in stamp.outputs if job.product != "data" or name.endswith(".parquet")}
        return present if needed <= present and not damaged else None

    def save_converted(self) -> None:
        """Write the stamps that the converter changed, since it needs their upstream jobs, which a run may replace."""
        for name in sorted(self._stamped):
            self.stamp(name)
        for stamp in self._converted:
            stamp.write(self.folder)


class Publication(Source):
    """It has every job's rows, and no weights."""

    def __init__(self, folder: Path, checksums: Checksums, converter: Converter) -> None:
        super().__init__(folder, checksums, converter)
        self.manifest = manifest = read_manifest(folder)
        self._jobs, self._settings, self._versions = manifest["jobs"], manifest["settings"], manifest["versions"]
        self._withheld = set(manifest["withheld"])
        self._tables = {Path(name).stem for name in manifest["sha256"] if name.endswith(".parquet")}
        for name, expected in manifest["sha256"].items():
            path, is_read = folder / name, name.endswith(".parquet") or name == "config.yaml"
            if is_read and not (path.is_file() and checksums(path) == expected):
                raise InputError(f"reuse: {path} is missing or damaged. Restore it, or take {folder} out of `reuse`.")

    def _read(self, name: str) -> Stamp | None:
        if name not in self._jobs:
            return None
        versions = self._versions[self._jobs[name]["versions"]]
        lineage, pending = {}, [name]
        while pending:
            ancestor = pending.pop()
            lineage[ancestor] = self._settings[ancestor]
            pending += [source for source in self._jobs.get(ancestor, {}).get("upstream", {}) if source not in lineage]
        stamp = Stamp(**self._jobs[name] | {"job": name, "versions": versions})
        return stamp.model_copy(update={"settings": self._settings[name], "lineage": lineage})

    def files(self, job: PlannedJob) -> set[str] | None:
        if job.name in self._withheld:
            return None
        if job.labels is None:
            return set()
        tables = self._tables
        # Only models that were evaluated have a row in `runs`.
        if job.rule.startswith("pretrain") or f"evaluate/{job.name.partition('/')[2]}" not in self._jobs:
            tables = tables - {"runs"}
        return {name for name in job.products if table_of(Path(name)) in tables}


def table_of(path: Path) -> str | None:
    """Return the table of a publication from which a job's file can be written again."""
    return path.stem if path.suffix == ".parquet" else _REBUILT_FROM_ROWS.get(path.name)


def open_sources(config: RunConfig, run_folder: RunFolder) -> list[Source]:
    """Open what `reuse` names. The run's own folder, batches and publication need not exist yet."""
    sources: list[Source] = []
    for folder in reused_folders(config.reuse):
        recover_publication(folder)
        if folder.resolve() == run_folder.folder.resolve():
            sources.append(run_folder)
        elif (folder / "jobs").is_dir():
            sources.append(RunFolder(folder, run_folder.checksums, run_folder.converter))
        elif (folder / MANIFEST).is_file():
            sources.append(Publication(folder, run_folder.checksums, run_folder.converter))
        elif folder.resolve() not in (published_folder(config).resolve(), batches_folder(config).resolve()):
            raise InputError(
                f"reuse: {folder} is neither a run's folder, with jobs/, nor a publication, with {MANIFEST}, nor a "
                "folder of batches"
            )
    return sources


def differences(lineage: Mapping[str, Mapping[str, Any]], job: PlannedJob, run: Resolved) -> list[str]:
    """Return the settings or data in which a stamp's `lineage` and the ancestry of `job` differ, as `train.lr`."""
    keys = [f"use of {name.partition('/')[0]}" for name in lineage.keys() ^ job.ancestry.keys()]
    for name in lineage.keys() & job.ancestry.keys():
        keys += _of_one_job(dict(lineage[name]), job.ancestry[name], run)
    return sorted(set(keys))


def _of_one_job(stored: dict[str, Any], job: PlannedJob, run: Resolved) -> Iterator[str]:
    sample, planned, typed = stored.pop("sample", []), job.settings, job.typed_settings
    assert typed is not None
    try:
        # Validation fills in the settings that the stamp leaves out.
        stored = type(typed).model_validate(stored).model_dump(mode="json")
    except ValidationError:
        yield "the form of the settings"
        return
    # Every job is made from a data job, which answers for the task.
    ignored = {"task"}
    if isinstance(typed, DataSettings) and typed.facts:
        ignored = {"data_digest", "download", "examples", *(f"task.{name}" for name in typed.facts.path_options)}
        if stored["data_digest"] != planned["data_digest"]:
            yield "the data"
        elif stored.get("levels") == planned.get("levels"):
            # Either can be empty, as for data that was still to be downloaded.
            if sample and typed.sample() and not _close(typed.sample(), sample):
                yield "the data"
            if stored["examples"] and planned["examples"] and not are_alike(stored["examples"], planned["examples"]):
                yield "the data"
    if planned.get("cell_files"):
        cells = (facts for facts in run.cells.values() if facts.component == planned["cell"])
        ignored |= {f"cell.{option}" for facts in cells for option in facts.path_options}
    yield from _differing_keys(stored, planned, run.defaults, ignored, "")


def _close(first: list[float], second: list[float]) -> bool:
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(math.isclose(*pair, **_SAMPLE_TOLERANCE) for pair in pairs)


def _differing_keys(
    stored: Any, planned: Any, defaults: Mapping[str, dict[str, Any]], ignored: set[str], path: str
) -> Iterator[str]:
    if path in ignored:
        return
    if isinstance(stored, dict) and isinstance(planned, dict):
        if stored.get("class") != planned.get("class"):
            yield f"{path}.class"
            return
        stored = defaults.get(planned.get("class", ""), {}) | stored
        for key in stored.keys() | planned.keys():
            yield from _differing_keys(
                stored.get(key), planned.get(key), defaults, ignored, f"{path}.{key}".lstrip(".")
            )
    elif stored != planned:
        yield path
