"""Whether a run's controller is alive, and taking over from one that was killed.

Each controller holds a shared lock, which the kernel drops however the process ends. Some network file systems keep
locks on one host only, so a controller on another host must also have stopped touching its record.
"""

import fcntl
import os
import socket
import time
from pathlib import Path

from deqlab.planning.progress.record import HEARTBEAT_SECONDS, Record, record_path

SILENT_SECONDS = 9 * HEARTBEAT_SECONDS
_SNAKEMAKE_LOCKS = Path(".snakemake") / "locks"


def _lock_path(folder: Path) -> Path:
    return folder / "logs" / "controller.lock"


def _is_held(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _beats_elsewhere(record: Record | None, folder: Path) -> bool:
    if record is None or record.ended or record.host == socket.gethostname():
        return False
    return time.time() - record_path(folder).stat().st_mtime < SILENT_SECONDS


def is_alive(record: Record, folder: Path) -> bool:
    """Say whether the controller that wrote `record` still runs. This changes no file."""
    if record.ended:
        return False
    try:
        # NFS grants an exclusive lock only on a file that is open for writing.
        with _lock_path(folder).open("rb+") as lock:
            return _is_held(lock.fileno()) or _beats_elsewhere(record, folder)
    except OSError:
        return time.time() - record_path(folder).stat().st_mtime < SILENT_SECONDS


def take_charge(folder: Path) -> bool:
    """Hold the run's lock until this process ends. Return whether a dead controller's locks had to be removed."""
    # Without this file, Snakemake's locks are those of a controller that held none of ours, and may be alive.
    had_controller = _lock_path(folder).exists()
    _lock_path(folder).parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(_lock_path(folder), os.O_RDWR | os.O_CREAT, 0o666)
    is_alone = had_controller and not _is_held(descriptor) and not _beats_elsewhere(Record.read(folder), folder)
    stale = [lock for lock in _SNAKEMAKE_LOCKS.glob("*.output.lock") if is_alone and _is_about(lock, folder)]
    for lock in stale:
        lock.with_name(lock.name.replace("output", "input")).unlink(missing_ok=True)
        lock.unlink()
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return bool(stale)


def _is_about(lock: Path, folder: Path) -> bool:
    """Another run in the same working folder keeps its locks."""
    return any(Path(line).is_relative_to(folder) for line in lock.read_text().splitlines())
