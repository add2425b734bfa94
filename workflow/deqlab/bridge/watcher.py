"""Follows Snakemake's log events, keeps the run's record, and says how the run ended."""

import logging
import os
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from deqlab.bridge.invocation import CURRENT
from deqlab.bridge.roster import Roster
from deqlab.io import full_disk
from deqlab.planning.progress import liveness, troubles
from deqlab.planning.progress.console import Console
from deqlab.planning.progress.job_log import cause_in
from deqlab.planning.progress.outlook import Outlook
from deqlab.planning.progress.record import HEARTBEAT_SECONDS, JobRecord, Record, record_path

_TICK_SECONDS = 1
_INTERRUPTED = re.compile("stopped by a signal|KeyboardInterrupt")
_NO_CAUSE = "it ended without an error message, as when it is killed or runs out of memory"
# Snakemake's own accounts of a failed job, which our one line replaces.
_RETOLD = (
    "RuleException:\nCalledProcessError",
    "Exiting because a job execution failed",
    "At least one job did not complete",
)


class Watcher(logging.Handler):
    """It does nothing until Snakemake begins to execute the workflow in earnest: no dry run, --dag or --summary."""

    def __init__(self, workflow: Any, folder: Path, roster: Callable[[], Roster]) -> None:
        super().__init__()
        self.workflow, self.folder, self.make_roster = workflow, folder, roster
        self.console = Console()
        self.is_executing = self.is_refused = self.has_changed = False
        self.roster: Roster | None = None
        self.record: Record | None = None
        self.full: Path | None = None
        self._ending = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)
        # First, so that the filter on the console knows what this has made of an event.
        logger.handlers.insert(0, self)
        for handler in logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.addFilter(self._reaches_console)

    def emit(self, event: logging.LogRecord) -> None:
        kind, facts = getattr(event, "event", None), vars(event)
        job = self.roster.by_id.get(facts.get("jobid", facts.get("job_id", -1))) if self.roster else None
        if kind == LogEvent.WORKFLOW_STARTED and not self.workflow.output_settings.dryrun:
            self._take_charge()
        elif job and kind == LogEvent.JOB_INFO:
            job.state, job.started, job.note = "started", time.time(), ""
            job.old_log = job.log_time(self.folder)
        elif job and kind == LogEvent.JOB_FINISHED and job.state != "done":
            self._finish(job)
        elif job and kind == LogEvent.JOB_ERROR and job.state == "started":
            self._fail(job, facts["rule_msg"] or "")
        elif self.is_executing and event.levelno >= logging.ERROR:
            self.is_refused |= facts.get("exception") == "LockException" and self._explain_lock()
            self.check_space(event.getMessage())
        self.has_changed |= job is not None

    def _reaches_console(self, event: logging.LogRecord) -> bool:
        if self.is_refused:
            return False
        if not (self.is_executing and CURRENT.is_brief):
            return True
        is_retold = getattr(event, "event", None) in (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR)
        if (
            self.full
            or is_retold
            or event.levelno < logging.WARNING
            or any(text in event.getMessage() for text in _RETOLD)
        ):
            return False
        self.console.clear()
        return True

    def _take_charge(self) -> None:
        self.is_executing = True
        # A log that cannot be written would print a traceback for each of its lines.
        logging.raiseExceptions = False
        # Where this fails, Snakemake's locks stay, and a job's own error says what is wrong with the folder.
        with suppress(OSError):
            if liveness.take_charge(self.folder):
                self.console.say("the last run here was killed. This one takes over where it stopped.")

    def _explain_lock(self) -> bool:
        other = Record.read(self.folder)
        if not other or other.ended:
            return False
        self.console.say(
            f"{self.folder} is in use by process {other.pid} on {other.host}: {other.command}\n"
            f"Wait for it, or stop it. If it died on another host, try again in {liveness.SILENT_SECONDS} seconds."
        )
        return True

    def start(self, slots: int | None) -> None:
        self.roster = self.make_roster()
        self.roster.plan(self.workflow.dag)
        # Under --quiet, Snakemake would not even log that a job has finished. Its console still filters that out.
        self.workflow.scheduler.print_progress = True
        self.record = Record(
            command=str(CURRENT),
            host=socket.gethostname(),
            pid=os.getpid(),
            started=time.time(),
            slots=slots,
            jobs=list(self.roster.jobs.values()),
        )
        self.record.write(self.folder)
        self._ticker.start()

    def _finish(self, job: JobRecord) -> None:
        assert self.roster
        job.state, job.seconds = "done", self.roster.seconds_of(job)
        self.roster.read_outcomes([job])
        if job.diverged and CURRENT.is_brief:
            self.console.say(f"{job.name} diverged: {job.note}")

    def _fail(self, job: JobRecord, from_executor: str) -> None:
        cause = cause_in(self.folder / job.log) if job.log else ""
        if _INTERRUPTED.match(cause) and self.workflow.local_exec:
            job.state = "waiting"
            return
        job.state, job.note = "failed", cause or " ".join(from_executor.split()) or _NO_CAUSE
        if not self.check_space(job.note) and CURRENT.is_brief:
            self.console.say(f"{job.name} failed: {job.note}")

    def check_space(self, message: str) -> bool:
        """On a full disk every job would fail only after doing its work, so no more are started."""
        if not self.full:
            self.full = full_disk.first_full(self.folder, Path.cwd())
            self.full = self.full or (self.folder if full_disk.is_about_space(message) else None)
            if self.full and self.workflow.scheduler:
                # This may be called with the scheduler's lock held.
                threading.Thread(target=self.workflow.scheduler.exit_gracefully, daemon=True).start()
        return self.full is not None

    def _tick(self) -> None:
        assert self.record
        beaten = time.monotonic()
        while not self._ending.wait(_TICK_SECONDS):
            if is_beat := time.monotonic() - beaten >= HEARTBEAT_SECONDS:
                beaten = time.monotonic()
                self._look_into_submissions(self.record)
            if self.has_changed or is_beat:
                self._save()
            if CURRENT.is_brief and self.console.is_due():
                self.console.show(Outlook(self.record, self.folder))

    def _look_into_submissions(self, record: Record) -> None:
        """Snakemake hears of the jobs in one submission only when all of them have ended."""
        assert self.roster
        assert self.lock
        for job in record.having("started") if not self.workflow.local_exec else ():
            if job.has_begun(self.folder) and self.roster.has_new_stamp(job):
                with self.lock:
                    if job.state == "started":
                        self._finish(job)
                        self.has_changed = True

    def _save(self) -> None:
        assert self.record
        has_changed, self.has_changed = self.has_changed, False
        try:
            self.record.write(self.folder) if has_changed else os.utime(record_path(self.folder))
        except OSError:
            self.has_changed = True

    def end(self) -> None:
        """Close the record, and name what went wrong."""
        if not self.is_executing or self.is_refused:
            return
        roster = self.roster or self.make_roster()
        roster.read_outcomes(roster.jobs.values())
        if self.record:
            self._close(self.record)
        if self.full:
            self.console.say(full_disk.advice(self.full))
            return
        if lines := list(troubles.about_divergence(list(roster.jobs.values()))):
            self.console.say("\n".join(lines))
        if lines := list(troubles.about_failures(list(roster.by_id.values()), self.folder)):
            lines.append("Run the same command again to retry. For a report on the jobs that have finished:")
            self.console.say("\n".join([*lines, f"  {CURRENT.for_partial_report()}"]))
        elif any(job.state == "waiting" for job in roster.by_id.values()):
            self.console.say("stopped before the end. The same command resumes the run.")
        elif CURRENT.is_brief and not self.record and self.workflow.dag is not None and not len(self.workflow.dag):
            self.console.say("Nothing to be done.")

    def _close(self, record: Record) -> None:
        self._ending.set()
        self._ticker.join()
        for job in record.having("started"):
            job.state = "waiting"
        record.ended, self.has_changed = time.time(), True
        self._save()
        if CURRENT.is_brief:
            self.console.show(Outlook(record, self.folder))
