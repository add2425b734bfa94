"""Stamps: what a finished job leaves in `jobs/`, so that a run's folder says by itself what is up to date."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from deqlab.io.files import write_text


class Stamp(BaseModel):
    """Paths are relative to the run's folder, and map to the file's SHA-256."""

    job: str
    digest: str
    config_digest: str = ""
    code_digest: str = ""
    settings: dict[str, Any] = {}
    # The settings of this job and of all that it was made from, by name.
    lineage: dict[str, dict[str, Any]] = {}
    # The digest of each module, and of each further file that the user's code loaded or read.
    code: dict[str, str] = {}
    loaded: dict[str, str] = {}
    # The `execution` of each job that it read from.
    upstream: dict[str, str] = {}
    inputs: dict[str, str] = {}
    outputs: dict[str, str] = {}
    # The fingerprint of each test set that it made or read, by the job that makes the set.
    test_data: dict[str, list[float]] = {}
    seconds: float = 0
    cpu_seconds: float = 0
    peak_mb: float = 0
    finished: str = ""
    device: str | None = None
    commit: str | None = None
    versions: dict[str, str] = {}
    # Where `reuse` copied it from.
    source: str | None = None

    @property
    def execution(self) -> str:
        """Tells this job from a repeat of it, which another processor may have rounded differently."""
        return f"{self.digest} {self.finished}"

    @property
    def provenance(self) -> dict[str, str]:
        return self.model_dump(include={"digest", "config_digest", "code_digest"})

    def made_from(self, other: "Stamp") -> bool:
        read = self.inputs.keys() & other.outputs.keys()
        same_bytes = bool(read) and all(self.inputs[path] == other.outputs[path] for path in read)
        return same_bytes or self.upstream.get(other.job) == other.execution

    def output(self, folder: Path, file_name: str) -> Path | None:
        return next((folder / path for path in self.outputs if Path(path).name == file_name), None)

    def write(self, folder: Path) -> None:
        write_text(stamp_path(folder, self.job), self.model_dump_json(indent=1) + "\n")


def stamp_path(folder: Path, job: str) -> Path:
    return folder / "jobs" / f"{job}.json"


def job_lock(folder: Path, job: str) -> FileLock:
    """Whoever writes a job's files holds this. A job can outlive a killed controller, and meet its replacement."""
    stamp_path(folder, job).parent.mkdir(parents=True, exist_ok=True)
    return FileLock(stamp_path(folder, job).with_suffix(".lock"))


def read_stamp(folder: Path, job: str) -> Stamp | None:
    """Return a job's stamp, or None if it is missing or damaged."""
    try:
        return Stamp.model_validate_json(stamp_path(folder, job).read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def history(last: Stamp, read: Callable[[str], Stamp | None]) -> Iterator[Stamp]:
    """Yield the stamps that are still there of all that `last` was made from, each after its own sources."""
    seen: set[str] = set()

    def visit(stamp: Stamp) -> Iterator[Stamp]:
        for name, execution in stamp.upstream.items():
            source = None if name in seen else read(name)
            if source and source.execution == execution:
                seen.add(name)
                yield from visit(source)
        yield stamp

    return visit(last)
