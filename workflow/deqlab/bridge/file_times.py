"""Snakemake compares file times, which a copy scrambles. The stamps know better."""

import os
from contextlib import suppress
from pathlib import Path

from deqlab.planning.job import PlannedJob


def restore_order(last: PlannedJob, folder: Path, now_ns: int) -> None:
    """Backdate each file that is newer than `now_ns`, or than a finished job that read it.

    No file is made newer, so a user's own rules see no change.
    """
    if not folder.exists():
        return
    limits: dict[str, int] = {}
    for job in reversed(last.ancestry.values()):
        oldest = limit = limits.get(job.name, now_ns)
        for name in filter(None, [*job.outputs.values(), job.benchmark]):
            with suppress(OSError):
                status = (folder / name).stat()
                if status.st_mtime_ns > limit:
                    os.utime(folder / name, ns=(status.st_atime_ns, limit))
                oldest = min(oldest, status.st_mtime_ns)
        if job.result:
            for source in job.reads:
                limits[source] = min(limits.get(source, now_ns), oldest)
