"""Reading and writing the files that several stages share."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any, TypeVar

from deqlab.config.job import Job
from deqlab.core.problem import Problem
from deqlab.io import tables
from deqlab.io.files import read_json, write_json

T = TypeVar("T")


def write_rows(job: Job, table: str, rows: Iterable[tables.Row], **shared: Any) -> None:
    """Write one of the job's tables. Every row also gets the job's wildcards and `shared`."""
    labels = {key: int(value) if key == "seed" else value for key, value in job.wildcards.items()} | shared
    tables.write_table(job.outputs[table], tables.from_rows(table, (labels | row for row in rows)), job.provenance)


def write_problem(job: Job, problem: Problem, **more: float) -> None:
    write_json(job.outputs["problem"], {"problem": asdict(problem), **more, **job.provenance})


def read_problem(job: Job) -> Problem:
    return Problem.from_json(read_json(job.input("data", "problem"))["problem"])


def remembered(job: Job, name: str, compute: Callable[[], T]) -> T:
    """Keep one part of a job's work, as JSON, so that a resumed job need not repeat it."""
    path = job.checkpoints / f"{name}.json"
    if not path.exists():
        write_json(path, compute())
    return read_json(path)
