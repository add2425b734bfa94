"""The state of a run, which its controller keeps in the run's folder, and the lock that allows only one controller.

The kernel releases the lock however the process ends, so a killed run needs no unlocking. Some network file systems
keep locks on one host only, so a controller on another host counts as alive while it keeps touching its record.
"""

import fcntl
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from deqlab.core.errors import InputError
from deqlab.io.files import write_text
from deqlab.planning.job import PlannedJob, State
from deqlab.planning.progress.reports import JobReport, read_report

# The controller touches its record at least this often.
HEARTBEAT_SECONDS = 10
_FIELDS_OF_A_JOB = {
    *("name", "group", "kind", "log", "stage", "product"),
    *("state", "started", "seconds", "expected", "diverged", "note", "failed_attempt"),
}
SILENT_SECONDS = 9 * HEARTBEAT_SECONDS
# `is_alive` holds the lock for a moment, so one failed attempt proves nothing.
_ATTEMPTS, _SECONDS_BETWEEN_ATTEMPTS = 5, 0.1


class RunRecord(BaseModel):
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

    def report_of(self, job: PlannedJob) -> JobReport | None:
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


def _lock_path(folder: Path) -> Path:
    return folder / "logs" / "controller.lock"


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _has_heartbeat(folder: Path) -> bool:
    return time.time() - record_path(folder).stat().st_mtime < SILENT_SECONDS


def _is_alive_on_another_host(record: RunRecord | None, folder: Path) -> bool:
    if record is None or record.ended or record.host == socket.gethostname():
        return False
    return _has_heartbeat(folder)


def is_alive(record: RunRecord, folder: Path) -> bool:
    """Say whether the controller that wrote `record` still runs. This changes no file."""
    if record.ended:
        return False
    try:
        # NFS grants an exclusive lock only on a file that is open for writing.
        with _lock_path(folder).open("rb+") as lock:
            return not _try_lock(lock.fileno()) or _is_alive_on_another_host(record, folder)
    except OSError:
        return _has_heartbeat(folder)


def has_lost_controller(folder: Path, plan: Path) -> bool:
    """Say whether the controller that saved `plan` was replaced, or is known to be dead."""
    try:
        with _lock_path(folder).open("rb+") as lock:
            host, _, holders_plan = lock.read().partition(b"\n")
            if holders_plan != bytes(plan):
                return True
            return host == socket.gethostname().encode() and _try_lock(lock.fileno())
    except OSError:
        return False


def lock_run(folder: Path, plan: Path) -> None:
    """Hold the run's lock until this process ends, or raise an error that names its holder."""
    _lock_path(folder).parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(_lock_path(folder), os.O_RDWR | os.O_CREAT, 0o666)
    for _ in range(_ATTEMPTS):
        has_lock = _try_lock(descriptor)
        if has_lock:
            break
        time.sleep(_SECONDS_BETWEEN_ATTEMPTS)
    other = RunRecord.read(folder)
    if not has_lock or _is_alive_on_another_host(other, folder):
        os.close(descriptor)
        holder = f"process {other.pid} on {other.host}: {other.command}" if other and not other.ended else "another run"
        raise InputError(
            f"{folder} is in use by {holder}\n"
            f"Wait for it, or stop it. If it died on another host, try again in {SILENT_SECONDS} seconds."
        )
    os.ftruncate(descriptor, 0)
    os.write(descriptor, socket.gethostname().encode() + b"\n" + bytes(plan))
