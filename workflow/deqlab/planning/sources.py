"""Places that hold finished jobs: run folders and publications."""

from abc import ABC, abstractmethod
from pathlib import Path

from pydantic import ValidationError

from deqlab.bridge.graph import Graph, Job
from deqlab.config.job import DataSettings
from deqlab.config.loading import read_yaml
from deqlab.config.resolved import Resolved
from deqlab.config.run import RunConfig
from deqlab.core.errors import InputError
from deqlab.planning import first_release
from deqlab.planning.digests import Checksums
from deqlab.planning.publication import MANIFEST, published_folder, read_manifest
from deqlab.planning.stamps import Stamp, read_stamp, stamp_path

# A publication keeps these as rows of a table.
REBUILT_FROM_ROWS = {"outcome.json": "runs", "choice.json": "search"}


class Source(ABC):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stamps: dict[str, Stamp | None] = {}

    def stamp(self, name: str) -> Stamp | None:
        if name not in self._stamps:
            self._stamps[name] = self._read(name)
        return self._stamps[name]

    @abstractmethod
    def _read(self, name: str) -> Stamp | None: ...

    @abstractmethod
    def files(self, job: Job) -> set[str] | None:
        """Return the finished job's files that can be had here, or None if one is missing or damaged."""


class RunFolder(Source):
    """`damaged` collects the files that differ from what their job wrote, by job."""

    def __init__(self, folder: Path, checksums: Checksums) -> None:
        super().__init__(folder)
        self.checksums = checksums
        self.damaged: dict[str, list[Path]] = {}
        self.upgraded: list[Stamp] = []

    def _read(self, name: str) -> Stamp | None:
        stamp = read_stamp(self.folder, name)
        if stamp is None and stamp_path(self.folder, name).exists():
            self.damaged[name] = [stamp_path(self.folder, name)]
        if stamp is None or "outputs" in stamp.model_fields_set:
            return stamp
        if stamp := first_release.upgraded(stamp, self.folder, self.stamp):
            self.upgraded.append(stamp)
        return stamp

    def files(self, job: Job) -> set[str] | None:
        stamp = self.stamp(job.name)
        if stamp is None:
            return None
        present = {name for name in stamp.outputs if (self.folder / name).is_file()}
        if damaged := sorted(name for name in present if self.checksums(self.folder / name) != stamp.outputs[name]):
            self.damaged[job.name] = [self.folder / name for name in damaged]
        # Data is large, and people delete it. Its job's other files are still good.
        needed = {name for name in stamp.outputs if job.settings.product != "data" or name.endswith(".parquet")}
        return present if needed <= present and not damaged else None

    def upgrade_stamps(self) -> None:
        """Rewrite the first release's stamps, which can be read only while all that they came from is there."""
        for path in sorted((self.folder / "jobs").rglob("[!.]*.json")):
            self.stamp(path.relative_to(self.folder / "jobs").as_posix().removesuffix(".json"))
        for stamp in self.upgraded:
            stamp.write(self.folder)


class Publication(Source):
    """It has every job's rows, and no weights."""

    def __init__(self, folder: Path, checksums: Checksums, graph: Graph, run: Resolved) -> None:
        super().__init__(folder)
        self.graph, self.run, self.manifest = graph, run, read_manifest(folder)
        for name, expected in self.manifest["sha256"].items():
            path = folder / name
            if (path.suffix == ".parquet" or name == "config.yaml") and not (
                path.is_file() and checksums(path) == expected
            ):
                raise InputError(f"reuse: {path} is missing or damaged. Restore it, or take {folder} out of `reuse`.")
        if "settings" not in self.manifest:
            try:
                self.run = run.model_copy(update={"config": RunConfig(**read_yaml(folder / "config.yaml"))})
            except ValidationError as error:
                raise InputError(f"reuse: {folder / 'config.yaml'} is no complete config: {error}") from None

    def _read(self, name: str) -> Stamp | None:
        jobs, settings = self.manifest["jobs"], self.manifest.get("settings")
        if name not in jobs:
            return None
        versions = self.manifest["versions"][jobs[name].get("versions", 0)]
        stamp = Stamp(**jobs[name] | {"job": name, "versions": versions})
        if settings is None:
            return self._from_config(stamp)
        lineage, pending = {}, [name]
        while pending:
            ancestor = pending.pop()
            lineage[ancestor] = settings[ancestor]
            pending += [source for source in jobs.get(ancestor, {}).get("upstream", {}) if source not in lineage]
        return stamp.model_copy(update={"settings": settings[name], "lineage": lineage})

    def _from_config(self, stamp: Stamp) -> Stamp | None:
        """The first release published its config in place of each job's settings."""
        if not (job := self.graph.jobs.get(stamp.job)):
            return None
        theirs = type(job.settings).of(self.run, **job.wildcards)
        settings = theirs.model_dump(mode="json")
        if isinstance(theirs, DataSettings) and isinstance(job.settings, DataSettings):
            settings = first_release.published_data(job.name, stamp.digest, theirs, job.settings)
        jobs, prefix = self.manifest["jobs"], job.name.replace("choose", "search_trial", 1) + "/"
        trials = [name.removeprefix(prefix) for name in jobs if name.startswith(prefix)]
        for roles in first_release.possible_sources(job.name, settings, trials):
            if all(name in jobs for name in roles.values()):
                sources = [self.stamp(name) for name in roles.values()]
                complete = stamp.model_copy(update={"settings": settings})
                return first_release.linked(complete, filter(None, sources)) if all(sources) else None
        return None

    def files(self, job: Job) -> set[str] | None:
        if job.settings.labels(job.wildcards) is None:
            return set()
        tables = {Path(name).stem for name in self.manifest["sha256"] if name.endswith(".parquet")}
        # Only models that were evaluated have a row in `runs`.
        rule, _, model = job.name.partition("/")
        if rule.startswith("pretrain") or f"evaluate/{model}" not in self.manifest["jobs"]:
            tables.discard("runs")
        return {
            path.relative_to(self.graph.folder).as_posix()
            for path in job.outputs.values()
            if (path.stem if path.suffix == ".parquet" else REBUILT_FROM_ROWS.get(path.name)) in tables
        }


def open_sources(run: Resolved, graph: Graph, own: RunFolder) -> list[Source]:
    """Open what `reuse` names. The run's own folder and publication need not exist yet."""
    sources: list[Source] = []
    for folder in (Path(name).expanduser() for name in run.config.reuse):
        if folder.resolve() == own.folder.resolve():
            sources.append(own)
        elif (folder / "jobs").is_dir():
            sources.append(RunFolder(folder, own.checksums))
        elif (folder / MANIFEST).is_file():
            sources.append(Publication(folder, own.checksums, graph, run))
        elif folder.resolve() != published_folder(run.config).resolve():
            raise InputError(
                f"reuse: {folder} is neither a run's folder, with jobs/, nor a publication, with {MANIFEST}"
            )
    return sources
