"""The state of each job of a run, which its controller keeps in the run's folder for other processes to read."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from deqlab.io.files import write_text

# The controller touches its record at least this often.
HEARTBEAT_SECONDS = 10
# The group of the jobs that belong to no experiment.
SHARED = "(shared)"

# A job is `started` once it is handed to a core or a queue, and `left` if the latest command did not ask for it.
State = Literal["waiting", "started", "done", "failed", "left"]


class JobRecord(BaseModel):
    """Jobs of one `kind` cost about the same. `expected` is the seconds that `deqlab estimate` foresaw.

    `log` is relative to the run's folder, and `note` says why the job failed or its model diverged.
    `old_log` is the time of the log that was there when the job was handed out.
    """

    name: str
    group: str = SHARED
    kind: str = ""
    state: State = "waiting"
    trains: bool = False
    diverged: bool = False
    note: str = ""
    log: str | None = None
    old_log: int | None = None
    started: float | None = None
    seconds: float | None = None
    expected: float | None = None

    @property
    def rule(self) -> str:
        return self.name.partition("/")[0]

    def log_time(self, folder: Path) -> int | None:
        with suppress(OSError):
            return (folder / self.log).stat().st_mtime_ns if self.log else None
        return None

    def has_begun(self, folder: Path) -> bool:
        """A job in a queue has written no log yet."""
        return self.log is None or self.log_time(folder) not in (None, self.old_log)


class Record(BaseModel):
    """`slots` is how many jobs run at once, if that is known beforehand. Times are seconds since the epoch."""

    command: str
    host: str
    pid: int
    started: float
    slots: int | None
    jobs: list[JobRecord]
    ended: float | None = None

    def having(self, *states: State) -> list[JobRecord]:
        return [job for job in self.jobs if job.state in states]

    def write(self, folder: Path) -> None:
        write_text(record_path(folder), self.model_dump_json(exclude_defaults=True))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        with suppress(FileNotFoundError, ValueError):
            return cls.model_validate_json(record_path(folder).read_bytes())
        return None


def record_path(folder: Path) -> Path:
    return folder / "logs" / "progress.json"


def group_of(wildcards: Mapping[str, str]) -> str:
    """Return the experiment of the job with these wildcards."""
    return wildcards.get("experiment") or ("bounds" if wildcards.keys() & {"dataset", "certificate"} else SHARED)


def kind_of(name: str, wildcards: Mapping[str, str]) -> str:
    """Return a job's name without what hardly changes its cost."""
    telling = (value for key, value in wildcards.items() if key not in ("seed", "trial", "figure"))
    return "/".join([name.partition("/")[0], *telling])
