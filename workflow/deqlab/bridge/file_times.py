"""Snakemake compares file times, which a copy scrambles. The stamps know better."""

import os
from contextlib import suppress

from deqlab.bridge.graph import Job
from deqlab.planning.ledger import Ledger


def restore_order(last: Job, ledger: Ledger, now_ns: int) -> None:
    """Backdate each file that is newer than `now_ns`, or than a finished job that read it.

    No file is made newer, so a user's own rules see no change.
    """
    limits: dict[str, int] = {}
    for job in reversed(last.ancestry.values()):
        oldest = limit = limits.get(job.name, now_ns)
        for path in filter(None, [*job.outputs.values(), job.benchmark]):
            with suppress(OSError):
                status = path.stat()
                if status.st_mtime_ns > limit:
                    os.utime(path, ns=(status.st_atime_ns, limit))
                oldest = min(oldest, status.st_mtime_ns)
        for source in job.upstream if ledger[job].stamp else ():
            limits[source.name] = min(limits.get(source.name, now_ns), oldest)
