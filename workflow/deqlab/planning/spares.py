"""Keeping the result of a job that outlives its controller.

The next controller may have planned the job again, and Snakemake deletes a job's files before it starts it. So such a
job leaves a spare copy of them, which its replacement puts back in place of doing the work.
"""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from deqlab.io.files import atomic
from deqlab.planning.digests import checksum
from deqlab.planning.job import Job
from deqlab.planning.loaded import edited_files
from deqlab.planning.stamps import Stamp, read_stamp


def _place(folder: Path, job: str) -> Path:
    """A spare is laid out like a run's folder with one job."""
    return folder / "spares" / job


def _copy(stamp: Stamp, origin: Path, target: Path) -> None:
    for name in stamp.outputs:
        with atomic(target / name) as temporary:
            shutil.copyfile(origin / name, temporary)
    stamp.write(target)


def leave(stamp: Stamp, folder: Path) -> None:
    _copy(stamp, folder, _place(folder, stamp.job))


def restore(job: Job, folder: Path, upstream: Mapping[str, Stamp]) -> bool:
    """Put the job's spare in place, if it has one that is just what it would make. Return whether it had."""
    place = _place(folder, job.name)
    stamp = read_stamp(place, job.name)
    fits = (
        stamp is not None
        and stamp.digest == job.digest
        and all(stamp.made_from(source) for source in upstream.values())
        and not edited_files(stamp.loaded)
        and all((place / name).is_file() and checksum(place / name) == found for name, found in stamp.outputs.items())
    )
    if stamp and fits:
        _copy(stamp, place, folder)
    shutil.rmtree(place, ignore_errors=True)
    return fits


def drop(jobs: Iterable[Job], folder: Path) -> None:
    """Delete the spares of jobs whose results are safe."""
    if (folder / "spares").is_dir():
        for job in jobs:
            shutil.rmtree(_place(folder, job.name), ignore_errors=True)
