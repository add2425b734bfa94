"""Making Snakemake run exactly the jobs that the planner finds outdated.

Each rule gets one extra input, which is `OUTDATED`, `UP_TO_DATE` or `KEPT`. File times are put in order so that they
trigger nothing else, and the reasons that Snakemake prints are replaced by the planner's.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from snakemake.io import ancient
from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from deqlab.core.project import SCRATCH
from deqlab.planning.job import PlannedJob

# Rewritten at every start, and so newer than any output. That reruns a job even after .snakemake/ is lost.
CLOCK = SCRATCH / "clock"
OUTDATED = str(CLOCK)
# Snakemake ignores the time of an `ancient` input, so the job runs only if it is forced or its rule changed.
UP_TO_DATE = ancient(str(CLOCK))
# Snakemake leaves a file alone when the rule that makes it has an input that nothing can make.
KEPT = str(SCRATCH / "this job is kept as it is, with the files that it has")
_SUMMARY = "Reasons:\n"


def restore_file_times(last: PlannedJob, folder: Path, now_ns: int) -> None:
    """Backdate each file that is newer than `now_ns`, or than a finished job that read it.

    Snakemake compares file times, which a copy scrambles. No file is made newer, so a user's rules see no change.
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


def correct_reasons(reasons: Callable[[], Mapping[int, tuple[str, str]]]) -> None:
    """Replace the reasons in Snakemake's log, which would name the clock.

    `reasons` returns the rule and the planner's reason of each outdated job, by Snakemake's number for it.
    """

    def correct(record: logging.LogRecord) -> bool:
        facts = vars(record)
        if facts.get("event") == LogEvent.JOB_INFO and facts["jobid"] in reasons():
            facts["reason"] = reasons()[facts["jobid"]][1]
        elif str(record.msg).startswith(_SUMMARY) and reasons():
            rules = defaultdict(set)
            for rule, reason in reasons().values():
                rules[reason].add(rule)
            record.msg = _SUMMARY + "\n".join(
                f"    {why}:\n        {', '.join(sorted(rules[why]))}" for why in sorted(rules)
            )
        return True

    logger.addFilter(correct)
