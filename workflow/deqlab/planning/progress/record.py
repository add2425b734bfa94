"""The state of each job of a run, which its controller keeps in the run's folder for other processes to read."""

from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from deqlab.io.files import write_text
from deqlab.planning.job import PlannedJob, State
from deqlab.planning.progress.reports import Report, read_report

# The controller touches its record at least this often.
HEARTBEAT_SECONDS = 10
_FIELDS_OF_A_JOB = {
    *("name", "group", "kind", "log", "stage", "product"),
    *("state", "started", "seconds", "expected", "diverged", "note", "failed_attempt"),
}


class Record(BaseModel):
    """`slots` is how many jobs run at once, if that is known beforehand. Times are seconds since the epoch.

    `plan` is the folder of the saved plan, where jobs leave their reports.
    """

    command: str
    host: str
    pid: int
    started: float
    slots: int | None
    jobs: list[PlannedJob]
    plan: Path | None = None
    is_local: bool = True
    ended: float | None = None

    def having(self, *states: State) -> list[PlannedJob]:
        return [job for job in self.jobs if job.state in states]

    def report_of(self, job: PlannedJob) -> Report | None:
        """Return the report of the job's present attempt, if that has begun."""
        return read_report(self.plan, job.name, job.failed_attempt) if self.plan else None

    def write(self, folder: Path) -> None:
        fields = dict.fromkeys(type(self).model_fields, True) | {"jobs": {"__all__": _FIELDS_OF_A_JOB}}
        write_text(record_path(folder), self.model_dump_json(include=fields, exclude_defaults=True))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        with suppress(FileNotFoundError, ValueError):
            return cls.model_validate_json(record_path(folder).read_bytes())
        return None


def record_path(folder: Path) -> Path:
    return folder / "logs" / "progress.json"
