"""Snakemake's log events and errors, as deqlab shows them.

This module is a logger plugin. It passes the jobs' events to the run's tracker, and keeps the console brief.
"""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from snakemake.logging import logger
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from deqlab.core.errors import InputError
from deqlab.io.full_disk import about_failed_write
from deqlab.planning.job import PlannedJob
from deqlab.planning.progress.console import CONSOLE
from deqlab.planning.progress.tracker import Tracker

# Snakemake tells of a failed job several times, and the tracker's one line replaces all of those.
_JOB_ERRORS = (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR)


class _Relay(logging.Handler):
    """Passes events to the tracker. The keys of `jobs` are Snakemake's job numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.tracker: Tracker | None = None
        self.jobs: Mapping[int, PlannedJob] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if self.tracker is None:
            return
        facts = vars(record)
        event, job = facts.get("event"), self.jobs.get(facts.get("jobid", facts.get("job_id", -1)))
        if job and event == LogEvent.JOB_INFO:
            self.tracker.on_started(job)
        elif job and event == LogEvent.JOB_FINISHED:
            self.tracker.on_finished(job)
        elif job and event == LogEvent.JOB_ERROR:
            self.tracker.on_failed(job, facts["rule_msg"] or "")
        elif record.levelno >= logging.ERROR:
            self.tracker.check_space(record.getMessage())


_RELAY = _Relay()


def send_to(tracker: Tracker, jobs: Mapping[int, PlannedJob], has_plugin: bool) -> None:
    """Plain `snakemake` has chosen its plugins before it reads the Snakefile, so its logger gets the relay directly."""
    _RELAY.tracker, _RELAY.jobs = tracker, jobs
    # A log that cannot be written would print a traceback for each of its lines.
    logging.raiseExceptions = False
    if not has_plugin:
        logger.addHandler(_RELAY)


class LogHandler(LogHandlerBase):  # type: ignore[misc]
    """Takes the place of Snakemake's console. Its log file still gets everything."""

    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        # What Snakemake says before it runs any workflow matters only if it runs none, as under --summary.
        self._held_back: list[logging.LogRecord] | None = []

    def emit(self, record: logging.LogRecord) -> None:
        _RELAY.emit(record)
        if getattr(record, "event", None) == LogEvent.WORKFLOW_STARTED:
            self._held_back = None
        elif record.levelno >= logging.WARNING:
            if not _is_reported_by_tracker(record):
                self._show(record)
        elif self._held_back is not None:
            self._held_back.append(record)

    def flush(self) -> None:
        while self._held_back:
            self._show(self._held_back.pop(0))

    def _show(self, record: logging.LogRecord) -> None:
        CONSOLE.write(f"{self.format(record)}\n")


def _is_reported_by_tracker(record: logging.LogRecord) -> bool:
    tracker, exception = _RELAY.tracker, getattr(record, "exception", None)
    if tracker is None:
        return False
    if tracker.full_disk or getattr(record, "event", None) in _JOB_ERRORS or exception == "RuleException":
        return True
    # After a failed job, Snakemake ends with errors that say only that.
    return tracker.has_failures and record.levelno >= logging.ERROR and exception in (None, "WorkflowError")


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit on bad input, or a folder that cannot be written. Snakemake would add a traceback to anything raised."""
    try:
        yield
    except Exception as error:
        # Snakemake wraps what an input function raises.
        cause = error if isinstance(error, InputError | OSError) else error.__context__
        if not isinstance(cause, InputError | OSError):
            raise
        message = str(cause) if isinstance(cause, InputError) else about_failed_write(cause)
        if message is None:
            raise
        CONSOLE.fail(message)
        os._exit(2)
