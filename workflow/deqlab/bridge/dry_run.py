"""A dry run of many thousand jobs, answered by the planner. Snakemake takes several milliseconds to describe each."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from deqlab.planning.job import PlannedJob

_MOST_JOBS_FOR_SNAKEMAKE = 5_000
# With any of these, Snakemake would run other jobs than the planner has in mind.
_SELECTING = ("targets", "target_jobs", "batch", "forceall", "forcetargets", "forcerun", "until", "omit_from")


def is_for_the_planner(workflow: Any, last: PlannedJob) -> bool:
    if not workflow.dryrun or len(last.ancestry) <= _MOST_JOBS_FOR_SNAKEMAKE:
        return False
    return not any(getattr(workflow.dag_settings, name) for name in _SELECTING)


def listing(to_run: Sequence[PlannedJob], why: Callable[[PlannedJob], str]) -> Iterator[str]:
    """Yield each job's name and reason, and then their number by rule."""
    yield from (f"{job.name}: {why(job)}" for job in to_run)
    yield ""
    for rule, count in Counter(job.rule for job in to_run).items():
        yield f"{count:>7,}  {rule}"
    yield f"{len(to_run):>7,}  jobs would run, beside any downloads and reuse."
    yield "This was a dry run. For Snakemake's own, slower account of a run so large, name the target `all`."
