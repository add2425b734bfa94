"""What people are told of a run: the progress line, the time left, and the jobs that failed or diverged."""

import shutil
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, geometric_mean

from deqlab.planning.job import PlannedJob
from deqlab.planning.progress.caller import Caller
from deqlab.planning.progress.record import RunRecord
from deqlab.planning.progress.reports import TrainingProgress

# A file or a pipe gets whole lines, so it gets them seldom.
_SECONDS_BETWEEN_LINES = 30
_MOST_LISTED = 10


class RunStatus:
    """A run at this moment, from its record and the reports of its jobs."""

    def __init__(self, record: RunRecord) -> None:
        self.record, self.now = record, time.time()
        self.running: list[PlannedJob] = []
        self.queued = 0
        self.training: dict[str, TrainingProgress] = {}
        for job in record.having("started"):
            report = record.report_of(job)
            # A rule without a stamp reports nothing, so nobody knows whether it waits in a queue.
            if report or record.is_local or not job.stage:
                self.running.append(job)
            else:
                self.queued += 1
            if report and report.training:
                self.training[job.name] = report.training

    def seconds_left(self) -> float | None:
        """Estimate the time until the run ends. Return None if there is no timing to go by yet.

        An untimed job costs the mean of the timed jobs of its kind, or what `deqlab estimate` found, or the mean of
        its rule. Failing those it costs the geometric mean over rules, since the longest jobs start first.
        """
        timed = {job: job.seconds for job in self.record.having("done") if job.seconds and not job.diverged}
        for job in self.running:
            training = self.training.get(job.name)
            # A job that makes no model trains several networks, and reports only on the present one.
            if training and training.seconds_per_update and job.product == "model":
                timed[job] = training.seconds_per_update * training.total
        unfinished = self.record.having("waiting", "started")
        # Making data is quick, and says nothing of the other jobs.
        if all(job.product == "data" for job in timed) and not any(job.expected for job in unfinished):
            return None
        by_kind = _means((job.kind, seconds) for job, seconds in timed.items())
        by_rule = _means((job.rule, seconds) for job, seconds in timed.items())
        typical = geometric_mean(by_rule.values()) if timed else 0

        def remaining(job: PlannedJob) -> float:
            if job in timed:
                return timed[job] * (1 - self.training[job.name].step / self.training[job.name].total)
            whole = by_kind.get(job.kind) or job.expected or by_rule.get(job.rule, typical)
            # Only a local job begins when it is handed out.
            return max(whole - (self.now - job.started if job.started and self.record.is_local else 0), 0)

        needs = [remaining(job) for job in unfinished]
        return max([sum(needs) / (self.record.slots or len(self.running) or 1), *needs])

    def time_left(self) -> str | None:
        seconds = self.seconds_left()
        return f"about {duration(seconds)} left" if seconds and seconds >= 1 else None

    def progress_line(self) -> str:
        record = self.record
        counts = {
            "running": len(self.running),
            "queued": self.queued,
            "failed": len(record.having("failed")),
            "diverged": sum(job.diverged for job in record.jobs),
        }
        asked = len(record.jobs) - len(record.having("left"))
        jobs = [f"{len(record.having('done')):,} of {asked:,} jobs done"]
        jobs += [f"{count:,} {state}" for state, count in counts.items() if count]
        parts: list[str | None] = [f"[{duration(self.now - record.started)}] {', '.join(jobs)}"]
        if not record.ended:
            parts.append(self.time_left())
            parts += [f"{name}: {training}" for name, training in self.training.items()][:1]
        return " | ".join(filter(None, parts))


def _means(samples: Iterable[tuple[str, float]]) -> dict[str, float]:
    groups = defaultdict(list)
    for key, value in samples:
        groups[key].append(value)
    return {key: fmean(values) for key, values in groups.items()}


class Console:
    """Standard error, with notices above one line of progress."""

    def __init__(self) -> None:
        self.caller: Caller | None = None
        self._lock = threading.RLock()
        self._open_line = ""
        self._last_line = -float("inf")

    @property
    def is_watched(self) -> bool:
        """Whether a person reads along, in a terminal or a notebook."""
        return self.caller.is_watched if self.caller else sys.stderr.isatty()

    def write(self, text: str) -> None:
        """Write over the line of progress."""
        # A closed terminal must not end the run.
        with self._lock, suppress(OSError):
            # A notebook knows no code that erases a line.
            sys.stderr.write(f"\r{' ' * len(self._open_line)}\r{text}" if self._open_line else text)
            sys.stderr.flush()
            self._open_line = text.rpartition("\n")[2]

    def say(self, *lines: str) -> None:
        if lines:
            self.write("deqlab: " + "\n".join(lines) + "\n")

    def fail(self, *lines: str) -> None:
        """Say why the run fails. A caller in Python raises that instead."""
        with suppress(OSError):
            if self.caller:
                self.caller.failure_file.write_text("\n".join(lines), encoding="utf-8")
                return
        self.say(*lines)

    def is_due(self) -> bool:
        return self.is_watched or time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES

    def show_progress(self, record: RunRecord) -> None:
        line, self._last_line = RunStatus(record).progress_line(), time.monotonic()
        if self.is_watched and not record.ended:
            self.write(line[: shutil.get_terminal_size().columns - 1])
        else:
            self.write(f"{line}\n")


CONSOLE = Console()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def text_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align the first column to the left, and the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, others)]).rstrip() for name, *cells in rows]


def listing(heading: str, entries: Sequence[str], most: int | None) -> Iterator[str]:
    if entries:
        yield heading
        yield from (f"  {entry}" for entry in entries[:most])
    if most and len(entries) > most:
        yield f"  and {len(entries) - most:,} more, which `deqlab status` lists"


def list_diverged(jobs: Iterable[PlannedJob], most: int | None = _MOST_LISTED) -> Iterator[str]:
    entries = sorted(f"{job.name}: {job.note}" for job in jobs if job.diverged)
    return listing(f"{counted(len(entries), 'model')} diverged, which the report counts as a result:", entries, most)


def list_failed(jobs: Iterable[PlannedJob], folder: Path, most: int | None = _MOST_LISTED) -> Iterator[str]:
    entries = []
    for job in jobs:
        if job.state == "failed":
            log = f"\n    log: {folder / job.log}" if job.log else ""
            entries.append(f"{job.name}: {job.note}{log}")
    return listing(f"{counted(len(entries), 'job')} failed:", entries, most)
