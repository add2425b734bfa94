"""`deqlab status`: where a run stands. It only reads."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from deqlab.planning.job import SHARED
from deqlab.planning.progress.console import (
    RunStatus,
    counted,
    duration,
    list_diverged,
    list_failed,
    listing,
    text_table,
)
from deqlab.planning.progress.record import RunRecord, is_alive

_COLUMNS = ("done", "running", "queued", "waiting", "failed", "diverged")


def status_of(folder: Path) -> Iterator[str]:
    record = RunRecord.read(folder)
    if record is None:
        yield _without_record(folder)
        return
    live = RunStatus(record) if is_alive(record, folder) else None
    yield f"{folder}: {_state(record, folder, live)}"
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.started))
    yield f"Started {started} on {record.host}: {record.command}"
    yield ""
    yield from _counts(record, live)
    yield ""
    if live:
        running = [
            f"{job.name}: {live.training[job.name]}" if job.name in live.training else job.name for job in live.running
        ]
        yield from listing("Running:", running, most=None)
    yield from list_failed(record.jobs, folder, most=None)
    yield from list_diverged(record.jobs, most=None)


def _without_record(folder: Path) -> str:
    finished = sum(1 for _ in (folder / "jobs").rglob("[!.]*.json"))
    if finished:
        return f"{folder}: {counted(finished, 'job')} done. A dry run (-n) lists the rest."
    return f"{folder}: not started. Is this the run's working folder, and its --configfile?"


def _state(record: RunRecord, folder: Path, live: RunStatus | None) -> str:
    if live:
        time_left = live.time_left() or "time left not known yet"
        return f"running for {duration(live.now - record.started)}, {time_left}"
    if not record.ended:
        return "its controller was killed. The same command resumes the run."
    if len(record.having("done")) < len(record.jobs):
        return f"not running, and incomplete after {duration(record.ended - record.started)}"
    page = folder / "report.html"
    return f"finished after {duration(record.ended - record.started)}" + (f". Report: {page}" if page.exists() else "")


def _counts(record: RunRecord, live: RunStatus | None) -> list[str]:
    running = {job.name for job in live.running} if live else set()
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for job in sorted(record.jobs, key=lambda job: (job.group == SHARED, job.group)):
        if job.state == "started" and live:
            column = "running" if job.name in running else "queued"
        elif job.state in ("started", "left"):
            column = "waiting"
        else:
            column = job.state
        groups[job.group][column] += 1
        if job.diverged:
            groups[job.group]["diverged"] += 1
    rows = [*groups.items(), ("total", sum(groups.values(), Counter[str]()))]
    return text_table(
        [["experiment", *_COLUMNS], *([name, *(f"{counts[key]:,}" for key in _COLUMNS)] for name, counts in rows)]
    )
