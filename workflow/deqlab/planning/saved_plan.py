"""The plan that a controller leaves for its jobs, so that an edit while they are queued cannot change them."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from deqlab.config.job import DataSettings
from deqlab.experiments.run_config import Resolved
from deqlab.io.files import read_json, write_json
from deqlab.planning.code import Code
from deqlab.planning.job import PlannedJob

# The plan's folder.
FOLDER_VARIABLE = "DEQLAB_TICKETS"
# If set, a controller saves its plan and exits. The value is "<stage> <job>", or `EVERY_JOB`.
ASKED_VARIABLE = "DEQLAB_ASKED_JOB"
EVERY_JOB = "all"

_JOB, _CODE = TypeAdapter(PlannedJob), TypeAdapter(Code)


def folder() -> Path:
    return Path(os.environ[FOLDER_VARIABLE])


def earlier_results() -> Path:
    """Return the folder, laid out like the run's, of the figures that their jobs may keep."""
    return folder() / "earlier"


def write(run: Resolved, jobs: Collection[PlannedJob], starting: Iterable[PlannedJob]) -> None:
    """Save the run and its `jobs`, each after those that it reads from. Only those `starting` can then be run."""
    write_run(run)
    write_json(folder() / "order.json", [job.name for job in jobs])
    write_json(folder() / "to_fetch.json", [job.name for job in jobs if job.to_fetch])
    for job in starting:
        job.lineage = _lineage(job)
    for key, code in {job.code_key: job.code for job in jobs}.items():
        _write(f"code/{key}", _CODE.dump_json(code))
    for job in jobs:
        write_job(job)


def _lineage(job: PlannedJob) -> dict[str, dict[str, object]]:
    if job.product == "summary":
        return {}
    lineage = {}
    for name, ancestor in job.ancestry.items():
        lineage[name] = ancestor.settings
        if isinstance(ancestor.typed_settings, DataSettings):
            lineage[name] = ancestor.settings | {"sample": ancestor.typed_settings.sample()}
    return lineage


def write_run(run: Resolved) -> None:
    _write("run", run.model_dump_json().encode())


def write_job(job: PlannedJob) -> None:
    _write(f"jobs/{job.name}", _JOB.dump_json(job))


def _write(name: str, content: bytes) -> None:
    # Not atomic: no job that reads this file has started yet.
    path = folder() / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _read(name: str) -> bytes:
    return (folder() / f"{name}.json").read_bytes()


def read_run() -> Resolved:
    return Resolved.model_validate_json(_read("run"))


def read_job(name: str) -> PlannedJob:
    return _JOB.validate_json(_read(f"jobs/{name}"))


def read_starting_job(name: str) -> PlannedJob:
    """Return a job with its code and its upstream jobs."""
    job = read_job(name)
    (job.code,) = read_codes([job.code_key])
    job.upstream = [read_job(source) for source in job.reads]
    return job


def read_codes(keys: Iterable[str]) -> list[Code]:
    return [_CODE.validate_json(_read(f"code/{key}")) for key in keys]


def read_jobs() -> dict[str, PlannedJob]:
    return {name: read_job(name) for name in read_json(folder() / "order.json")}


def read_jobs_to_fetch() -> list[PlannedJob]:
    return [read_job(name) for name in read_json(folder() / "to_fetch.json")]


def ask_for(what: str, overlays: Sequence[str | Path], assignments: Sequence[str] = ()) -> None:
    """Have a controller read the workflow and save its plan, without running it. Exit if it refuses the config."""
    command = [sys.executable, "-m", "deqlab", "run", "--list-rules"]
    if overlays:
        command += ["--configfile", *map(str, overlays)]
    if assignments:
        command += ["--config", *assignments]
    status = subprocess.call(command, env=os.environ | {ASKED_VARIABLE: what})
    if status:
        sys.exit(status)


@contextmanager
def available(job: str, stage: str, overlays: Sequence[str]) -> Iterator[bool]:
    """Make sure that there is a plan with this job. Yield whether the job is run by hand, with no controller."""
    if FOLDER_VARIABLE in os.environ:
        yield False
        return
    with tempfile.TemporaryDirectory() as temporary:
        os.environ[FOLDER_VARIABLE] = temporary
        ask_for(f"{stage} {job}", overlays)
        yield True
