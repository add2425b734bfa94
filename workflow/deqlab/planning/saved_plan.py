"""What a controller leaves for its jobs, so that an edit while they are queued cannot change them."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from deqlab.config.compute import Compute
from deqlab.config.resolved import Resolved
from deqlab.core.project import ROOT
from deqlab.planning.stamps import Stamp

# The folder of the controller's tickets, and the one job that a stage run by hand asks for.
FOLDER_VARIABLE, ASKED_VARIABLE = "DEQLAB_TICKETS", "DEQLAB_ASKED_JOB"

M = TypeVar("M", bound=BaseModel)


class Needed(BaseModel):
    """An upstream job. Its stamp must have this `digest`, and the `files` that are read must be there."""

    digest: str
    files: list[Path]
    stage: str
    is_data: bool
    is_reused: bool


class Ticket(BaseModel):
    """`stamp` is the job's stamp as far as it is known beforehand. `code_files` maps paths to checksums."""

    stamp: Stamp
    wildcards: dict[str, str]
    labels: dict[str, Any]
    folder: Path
    compute: Compute
    paths: dict[str, Path]
    outputs: list[Path]
    upstream: dict[str, Needed]
    code_roots: tuple[str, ...]
    uncovered: tuple[str, ...]
    code_files: dict[Path, str]
    is_current: bool


class Fetch(BaseModel):
    """A job for the `reuse` rule to bring: its `files`, and the `labels` of its rows in a publication."""

    stamp: Stamp
    source: Path
    files: list[str]
    leftovers: list[Path]
    labels: dict[str, Any] | None


class Fetches(BaseModel):
    jobs: list[Fetch]


def _folder() -> Path:
    return Path(os.environ[FOLDER_VARIABLE])


def write(name: str, content: BaseModel) -> None:
    # No job has started yet, so nobody can read a part of it.
    path = _folder() / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content.model_dump_json(), encoding="utf-8")


def read(name: str, kind: type[M]) -> M:
    return kind.model_validate_json((_folder() / f"{name}.json").read_bytes())


def read_run() -> Resolved:
    return read("run", Resolved)


def read_ticket(job: str) -> Ticket:
    return read(f"jobs/{job}", Ticket)


def read_fetches() -> list[Fetch]:
    return read("fetches", Fetches).jobs


@contextmanager
def issued(job: str, stage: str, overlays: Sequence[str]) -> Iterator[None]:
    """Make the job's ticket readable. Outside a run, Snakemake reads the workflow to write it."""
    if FOLDER_VARIABLE in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile"), "--list-rules", "--quiet"]
        os.environ[FOLDER_VARIABLE] = folder
        asking = os.environ | {ASKED_VARIABLE: f"{stage} {job}"}
        if status := subprocess.call([*command, *(["--configfile", *overlays] if overlays else [])], env=asking):
            sys.exit(status)
        yield
