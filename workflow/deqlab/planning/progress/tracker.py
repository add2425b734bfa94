"""Keeps the run's record as jobs start and end, shows its progress, and says how the run ended."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from deqlab.io import full_disk
from deqlab.io.files import read_json
from deqlab.planning.job import PlannedJob
from deqlab.planning.progress.console import CONSOLE, list_diverged, list_failed
from deqlab.planning.progress.record import HEARTBEAT_SECONDS, RunRecord, record_path
from deqlab.planning.stamps import read_stamp

_TICK_SECONDS = 1


class Tracker:
    """With `is_brief`, the console gets a line of progress and one for each failure, in place of Snakemake's output.

    Its methods are called from several threads.
    """

    def __init__(self, record: RunRecord, folder: Path, is_brief: bool) -> None:
        self.record, self.folder, self.is_brief = record, folder, is_brief
        self.asked = record.having("waiting")
        self.full_disk: Path | None = None
        self.has_failures = self.retry_can_help = False
        self._has_changed = False
        self._lock = threading.RLock()
        self._ending = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def start(self) -> None:
        self.record.write(self.folder)
        self._ticker.start()

    def on_started(self, job: PlannedJob) -> None:
        with self._lock:
            job.state, job.started, job.note = "started", time.time(), ""
            self._has_changed = True

    def on_finished(self, job: PlannedJob) -> None:
        with self._lock:
            if job.state == "done":
                return
            # The stamp leaves out the time in a queue.
            stamp = read_stamp(self.folder, job.name)
            job.state, job.seconds = "done", stamp.seconds if stamp else None
            note_divergence(job, self.folder)
            self._has_changed = True
        if job.diverged and self.is_brief:
            CONSOLE.say(f"{job.name} diverged: {job.note}")

    def on_failed(self, job: PlannedJob, from_executor: str) -> None:
        with self._lock:
            self.has_failures = self._has_changed = True
            if job.state != "started":
                return
            report = self.record.report_of(job)
            if report:
                job.failed_attempt = report.began
            if report and report.outcome == "interrupted" and self.record.is_local:
                job.state = "waiting"
                return
            self.retry_can_help |= report is None or report.outcome != "refused"
            job.state = "failed"
            if report and report.message:
                job.note = report.message
            elif from_executor:
                job.note = " ".join(from_executor.split())
            elif report:
                job.note = "it ended without an error message, as when it is killed or runs out of memory"
            else:
                job.note = f"its command failed, and {'its log' if job.log else '.snakemake/log/'} says why"
        if not self.check_space(job.note) and self.is_brief:
            CONSOLE.say(f"{job.name} failed: {job.note}")

    def check_space(self, message: str) -> bool:
        """Say whether the disk is full. Every job would then fail only after its work, so no more are started."""
        if self.full_disk is None:
            self.full_disk = full_disk.first_full(self.folder, Path.cwd())
            if self.full_disk is None and full_disk.is_about_space(message):
                self.full_disk = self.folder
            if self.full_disk and not self._ending.is_set():
                # On this signal Snakemake lets the running jobs end, and then exits.
                os.kill(os.getpid(), signal.SIGTERM)
        return self.full_disk is not None

    def _tick(self) -> None:
        last_beat = time.monotonic()
        while not self._ending.wait(_TICK_SECONDS):
            is_beat = time.monotonic() - last_beat >= HEARTBEAT_SECONDS
            if is_beat:
                last_beat = time.monotonic()
                self._read_reports()
            if self._has_changed or is_beat:
                self._save()
            if self.is_brief and CONSOLE.is_due():
                CONSOLE.show_progress(self.record)

    def _read_reports(self) -> None:
        """Snakemake hears of the jobs in a submission only when all have ended, and under --quiet it tells of none."""
        for job in self.record.having("started"):
            report = self.record.report_of(job)
            if report and report.outcome == "done":
                self.on_finished(job)

    def _save(self) -> None:
        has_changed, self._has_changed = self._has_changed, False
        try:
            if has_changed:
                self.record.write(self.folder)
            else:
                os.utime(record_path(self.folder))
        except OSError:
            self._has_changed = True

    def end(self, has_succeeded: bool, partial_command: str) -> None:
        """Close the record, and list the jobs that failed or diverged."""
        self._ending.set()
        self._ticker.join()
        self._read_reports()
        for job in self.record.having("started"):
            job.state = "done" if has_succeeded else "waiting"
        self.record.ended, self._has_changed = time.time(), True
        self._save()
        if self.is_brief:
            CONSOLE.show_progress(self.record)
        if self.full_disk:
            CONSOLE.fail(full_disk.advice(self.full_disk))
            return
        CONSOLE.say(*list_diverged(self.record.jobs))
        failures = list(list_failed(self.asked, self.folder))
        if failures:
            advice = "Run the same command again to retry." if self.retry_can_help else "Fix that, and run again."
            partial = f"{advice} For a report on the jobs that have finished:\n  {partial_command}"
            CONSOLE.fail(*failures, partial)
        elif any(job.state == "waiting" for job in self.asked):
            CONSOLE.say("stopped before the end. The same command resumes the run.")


def note_divergence(job: PlannedJob, folder: Path) -> None:
    """Read whether a finished job's model diverged. A trial that diverges only loses its search."""
    if "outcome" in job.outputs and "trial" not in job.wildcards:
        with suppress(OSError, ValueError):
            outcome = read_json(folder / job.outputs["outcome"])
            job.diverged, job.note = outcome["status"] == "diverged", outcome["reason"]
