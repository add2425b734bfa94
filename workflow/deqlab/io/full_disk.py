"""Recognising a full disk, which breaks a run in many places at once."""

import errno
import os
import tempfile
from pathlib import Path

_ERRORS = (errno.ENOSPC, errno.EDQUOT)
_PROBE_BYTES = 1 << 16


def is_about_space(message: str) -> bool:
    """Libraries wrap the error in their own, but keep the system's words."""
    return any(os.strerror(number) in message for number in _ERRORS)


def first_full(*folders: Path) -> Path | None:
    """Try a small write in each folder, since a job on a full disk cannot say so in its log."""
    for folder in folders:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.is_dir())
        try:
            with tempfile.TemporaryFile(dir=existing, buffering=0) as probe:
                for _ in range(2):
                    probe.write(os.urandom(_PROBE_BYTES // 2))
                os.fsync(probe.fileno())
        except OSError as error:
            if error.errno in _ERRORS:
                return folder
    return None


def advice(place: Path | str) -> str:
    return (
        f"the disk or quota that holds {place} is full. "
        "Free some space and run the same command again: finished jobs and checkpoints are kept."
    )


def about_failed_write(error: OSError) -> str | None:
    """Say what to do about a full disk, or a place that is closed to this user. Return None for other errors."""
    place = error.filename or Path.cwd()
    if is_about_space(str(error)):
        return advice(place)
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return (
            f"cannot use {place}: {error.strerror}. "
            "A run needs a working folder, and a `results_dir`, that you can write to."
        )
    return None
