"""Why a job failed, as it tells the controller, which retries only what a retry can mend."""

import os
from contextlib import suppress
from pathlib import Path

from deqlab.io.files import write_text
from deqlab.planning.saved_plan import FOLDER_VARIABLE

REFUSED, INTERRUPTED, CRASHED = "refused", "interrupted", "crashed"


def _path(job: str) -> Path:
    return Path(os.environ[FOLDER_VARIABLE]) / "causes" / f"{job}.txt"


def leave(job: str, cause: str) -> None:
    # Without the folder, no controller is waiting.
    if Path(os.environ[FOLDER_VARIABLE]).is_dir():
        with suppress(OSError):
            write_text(_path(job), cause)


def take(job: str) -> str | None:
    """Return the cause that a job left, if any, and clear it for the next attempt."""
    try:
        cause = _path(job).read_text(encoding="utf-8")
    except FileNotFoundError:
        return None
    _path(job).unlink()
    return cause
