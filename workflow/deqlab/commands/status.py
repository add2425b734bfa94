"""`deqlab status`: where a run stands. It only reads."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from deqlab.commands.text_table import text_table
from deqlab.planning.job import SHARED
from deqlab.planning.progress import troubles
from deqlab.planning.progress.liveness import is_alive
from deqlab.planning.progress.outlook import Outlook, duration
from deqlab.planning.progress.record import Record

_COLUMNS = ("done", "running", "queued", "waiting", "failed", "diverged")


def status_of(folder: Path) -> Iterator[str]:
    record = Record.read(folder)
    if record is None:
        yield _without_record(folder)
        return
    outlook = Outlook(record) if is_alive(record, folder) else None
    yield f"{folder}: {_state(record, folder, outlook)}"
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.started))
    yield f"Started {started} on {record.host}: {record.command}"
    yield ""
    yield from _counts(record, outlook)
    yield ""
    if outlook:
        running = [
            f"{job.name}: {outlook.training[job.name]}" if job.name in outlook.training else job.name
            for job in outlook.running
        ]
        yield from troubles.listing("Running:", running, most=None)
    yield from troubles.about_failures(record.jobs, folder, most=None)
    yield from troubles.about_divergence(record.jobs, most=None)


def _without_record(folder: Path) -> str:
    if finished := sum(1 for _ in (folder / "jobs").rglob("[!.]*.json")):
        return f"{folder}: {troubles.counted(finished, 'job')} done. A dry run (-n) lists the rest."
    return f"{folder}: not started. Is this the run's working folder, and its --configfile?"


def _state(record: Record, folder: Path, outlook: Outlook | None) -> str:
    if outlook:
        untimed = outlook.seconds_left()[1]
        caveat = f" ({troubles.counted(untimed, 'job')} of kinds not yet timed)" if untimed else ""
        time_left = outlook.time_left() or "time left not known yet"
        return f"running for {duration(outlook.now - record.started)}, {time_left}{caveat}"
    if not record.ended:
        return "its controller was killed. The same command resumes the run."
    if len(record.having("done")) < len(record.jobs):
        return f"not running, and incomplete after {duration(record.ended - record.started)}"
    page = folder / "report.html"
    return f"finished after {duration(record.ended - record.started)}" + (f". Report: {page}" if page.exists() else "")


def _counts(record: Record, outlook: Outlook | None) -> list[str]:
    running = {job.name for job in outlook.running} if outlook else set()
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for job in sorted(record.jobs, key=lambda job: (job.group == SHARED, job.group)):
        if job.state == "started" and outlook:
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
        [["experiment", *_COLUMNS], *([name, *(f"{found[key]:,}" for key in _COLUMNS)] for name, found in rows)]
    )
