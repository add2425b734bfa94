"""Naming the jobs that failed and the models that diverged."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from deqlab.planning.job import PlannedJob

_MOST_LISTED = 10


def listing(heading: str, entries: Sequence[str], most: int | None) -> Iterator[str]:
    if entries:
        yield heading
        yield from (f"  {entry}" for entry in entries[:most])
    if most and len(entries) > most:
        yield f"  and {len(entries) - most:,} more, which `deqlab status` lists"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def about_divergence(jobs: Iterable[PlannedJob], most: int | None = _MOST_LISTED) -> Iterator[str]:
    entries = sorted(f"{job.name}: {job.note}" for job in jobs if job.diverged)
    return listing(f"{counted(len(entries), 'model')} diverged, which the report counts as a result:", entries, most)


def about_failures(jobs: Iterable[PlannedJob], folder: Path, most: int | None = _MOST_LISTED) -> Iterator[str]:
    entries = []
    for job in jobs:
        if job.state == "failed":
            log = f"\n    log: {folder / job.log}" if job.log else ""
            entries.append(f"{job.name}: {job.note}{log}")
    return listing(f"{counted(len(entries), 'job')} failed:", entries, most)
