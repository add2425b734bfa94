"""Places that hold finished jobs: run folders and publications."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from deqlab.config.run import RunConfig
from deqlab.core.errors import InputError
from deqlab.migrations.stamps import Converter
from deqlab.planning.digests import Checksums
from deqlab.planning.job import PlannedJob
from deqlab.planning.publication import MANIFEST, published_folder, read_manifest, recover_publication
from deqlab.planning.stamps import Stamp, read_stamp, stamp_path

# A publication keeps these as rows of a table.
REBUILT_FROM_ROWS = {"outcome.json": "runs", "choice.json": "search"}


class Source(ABC):
    """`converted` collects the stamps that an earlier release wrote, in today's form."""

    def __init__(self, folder: Path, checksums: Checksums, converter: Converter) -> None:
        self.folder, self.checksums, self.converter = folder, checksums, converter
        self.manifest: dict[str, Any] | None = None
        self.converted: list[Stamp] = []
        self._stamps: dict[str, Stamp | None] = {}

    def stamp(self, name: str) -> Stamp | None:
        if name not in self._stamps:
            stored = self._read(name)
            stamp = self._stamps[name] = self.converter.convert(stored, self) if stored else None
            if stamp and stamp is not stored:
                self.converted.append(stamp)
        return self._stamps[name]

    @abstractmethod
    def _read(self, name: str) -> Stamp | None: ...

    @abstractmethod
    def files(self, job: PlannedJob) -> set[str] | None:
        """Return the finished job's files that can be had here, or None if one is missing or damaged."""


class RunFolder(Source):
    """`damaged` collects the files that differ from what their job wrote, by job."""

    def __init__(self, folder: Path, checksums: Checksums, converter: Converter) -> None:
        super().__init__(folder, checksums, converter)
        self.damaged: dict[str, list[Path]] = {}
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
        if damaged := sorted(name for name in present if self.checksums(self.folder / name) != stamp.outputs[name]):
            self.damaged[job.name] = [self.folder / name for name in damaged]
        # Data is large, and people delete it. Its job's other files are still good.
        needed = {name for name in stamp.outputs if job.product != "data" or name.endswith(".parquet")}
        return present if needed <= present and not damaged else None

    def save_converted(self) -> None:
        """Rewrite earlier releases' stamps, which can be converted only while all that they came from is there."""
        for name in sorted(self._stamped):
            self.stamp(name)
        for stamp in self.converted:
            stamp.write(self.folder)


class Publication(Source):
    """It has every job's rows, and no weights."""

    def __init__(self, folder: Path, checksums: Checksums, converter: Converter) -> None:
        super().__init__(folder, checksums, converter)
        self.manifest = manifest = read_manifest(folder)
        self._jobs, self._settings, self._versions = manifest["jobs"], manifest.get("settings"), manifest["versions"]
        self._withheld = set(manifest.get("withheld", ()))
        self._tables = {Path(name).stem for name in manifest["sha256"] if name.endswith(".parquet")}
        for name, expected in manifest["sha256"].items():
            path, is_read = folder / name, name.endswith(".parquet") or name == "config.yaml"
            if is_read and not (path.is_file() and checksums(path) == expected):
                raise InputError(f"reuse: {path} is missing or damaged. Restore it, or take {folder} out of `reuse`.")

    def _read(self, name: str) -> Stamp | None:
        if name not in self._jobs:
            return None
        versions = self._versions[self._jobs[name].get("versions", 0)]
        stamp = Stamp(**self._jobs[name] | {"job": name, "versions": versions})
        if self._settings is None:
            return stamp
        lineage, pending = {}, [name]
        while pending:
            ancestor = pending.pop()
            lineage[ancestor] = self._settings[ancestor]
            pending += [source for source in self._jobs.get(ancestor, {}).get("upstream", {}) if source not in lineage]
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
    return path.stem if path.suffix == ".parquet" else REBUILT_FROM_ROWS.get(path.name)


def open_sources(config: RunConfig, own: RunFolder) -> list[Source]:
    """Open what `reuse` names. The run's own folder and publication need not exist yet."""
    sources: list[Source] = []
    for folder in (Path(name).expanduser() for name in config.reuse):
        recover_publication(folder)
        if folder.resolve() == own.folder.resolve():
            sources.append(own)
        elif (folder / "jobs").is_dir():
            sources.append(RunFolder(folder, own.checksums, own.converter))
        elif (folder / MANIFEST).is_file():
            sources.append(Publication(folder, own.checksums, own.converter))
        elif folder.resolve() != published_folder(config).resolve():
            raise InputError(
                f"reuse: {folder} is neither a run's folder, with jobs/, nor a publication, with {MANIFEST}"
            )
    return sources
