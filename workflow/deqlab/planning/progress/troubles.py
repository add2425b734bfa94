"""Naming the jobs that failed and the models that diverged."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from deqlab.planning.progress.record import JobRecord

_MOST_LISTED = 10


def listing(heading: str, entries: Sequence[str], most: int | None) -> Iterator[str]:
    if entries:
        yield heading
        yield from (f"  {entry}" for entry in entries[:most])
    if most and len(entries) > most:
        yield f"  and {len(entries) - most:,} more, which `deqlab status` lists"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def about_divergence(jobs: Sequence[JobRecord], most: int | None = _MOST_LISTED) -> Iterator[str]:
    entries = sorted(f"{job.name}: {job.note}" for job in jobs if job.diverged)
    return listing(f"{counted(len(entries), 'model')} diverged, which the report counts as a result:", entries, most)


def about_failures(jobs: Sequence[JobRecord], folder: Path, most: int | None = _MOST_LISTED) -> Iterator[str]:
    entries = [
        f"{job.name}: {job.note}" + (f"\n    log: {folder / job.log}" if job.log else "")
        for job in jobs
        if job.state == "failed"
    ]
    return listing(f"{counted(len(entries), 'job')} failed:", entries, most)
