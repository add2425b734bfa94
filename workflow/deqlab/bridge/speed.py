"""Keeping Snakemake quick with thousands of jobs. Nothing here changes what it does."""

import gc
import inspect
from contextlib import suppress
from typing import Any


def pause_garbage_collection() -> None:
    """Planning makes millions of lasting objects, and collecting among them would take a third of its time."""
    gc.disable()


def resume_garbage_collection() -> None:
    gc.freeze()
    gc.enable()


def remember_signatures(rule: Any) -> None:
    """Snakemake asks for the signature of each of a rule's functions several times for every job."""
    for function in filter(callable, [*rule.input, *rule.params]):
        remember_signature(function)


def remember_signature(function: Any) -> None:
    # A bound method takes no attributes.
    with suppress(AttributeError):
        function.__signature__ = inspect.signature(function)


def drop_default_rate_limit(workflow: Any) -> None:
    """Under a limit, Snakemake sets a timer after every round of scheduling, and that timer starts another round.

    So each finished job adds a round a second for good, and a few hundred of them fill a core.
    """
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None
