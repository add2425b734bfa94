"""One controller for each run, and whether it is alive.

It holds a lock that the kernel drops however the process ends, so a killed run needs no unlocking. Some network file
systems keep locks on one host only, so a controller on another host must also have stopped touching its record.
"""

import fcntl
import os
import socket
import time
from pathlib import Path

from deqlab.core.errors import InputError
from deqlab.planning.progress.record import HEARTBEAT_SECONDS, Record, record_path

SILENT_SECONDS = 9 * HEARTBEAT_SECONDS
# Whoever only looks at the lock holds it for a moment.
_ATTEMPTS, _SECONDS_BETWEEN_ATTEMPTS = 5, 0.1


def _lock_path(folder: Path) -> Path:
    return folder / "logs" / "controller.lock"


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _beats(folder: Path) -> bool:
    return time.time() - record_path(folder).stat().st_mtime < SILENT_SECONDS


def _beats_elsewhere(record: Record | None, folder: Path) -> bool:
    if record is None or record.ended or record.host == socket.gethostname():
        return False
    return _beats(folder)


def is_alive(record: Record, folder: Path) -> bool:
    """Say whether the controller that wrote `record` still runs. This changes no file."""
    if record.ended:
        return False
    try:
        # NFS grants an exclusive lock only on a file that is open for writing.
        with _lock_path(folder).open("rb+") as lock:
            return not _try_lock(lock.fileno()) or _beats_elsewhere(record, folder)
    except OSError:
        return _beats(folder)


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


def take_charge(folder: Path, plan: Path) -> None:
    """Hold the run's lock until this process ends, or say who holds it."""
    _lock_path(folder).parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(_lock_path(folder), os.O_RDWR | os.O_CREAT, 0o666)
    for _ in range(_ATTEMPTS):
        if has_lock := _try_lock(descriptor):
            break
        time.sleep(_SECONDS_BETWEEN_ATTEMPTS)
    other = Record.read(folder)
    if not has_lock or _beats_elsewhere(other, folder):
        os.close(descriptor)
        holder = f"process {other.pid} on {other.host}: {other.command}" if other and not other.ended else "another run"
        raise InputError(
            f"{folder} is in use by {holder}\n"
            f"Wait for it, or stop it. If it died on another host, try again in {SILENT_SECONDS} seconds."
        )
    os.ftruncate(descriptor, 0)
    os.write(descriptor, socket.gethostname().encode() + b"\n" + bytes(plan))
