"""Keeping the checkpoints of a job that is killed or edited again and again from piling up."""

import shutil
from pathlib import Path


def prune_checkpoints(folder: Path) -> None:
    """Delete half-written files, and the job's checkpoints under other digests. The caller holds the job's lock.

    The newest of the others stays, since an edit may be a mistake and be undone.
    """
    others = [other for other in folder.parent.glob("*") if other != folder]
    for other in sorted(others, key=lambda other: other.stat().st_mtime_ns)[:-1]:
        shutil.rmtree(other, ignore_errors=True)
    for unfinished in folder.parent.glob("*/.*"):
        unfinished.unlink(missing_ok=True)
