"""A backup of a job's last finished result, kept under `spares/` until a newer one is in place.

Snakemake deletes a job's files before it starts the job, and again if the job fails. That would lose a finished model
to a crash, and the result of a job that outlived its controller to the next controller.
"""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from deqlab.io.files import link_or_copy
from deqlab.planning.digests import checksum
from deqlab.planning.job import PlannedJob
from deqlab.planning.loaded import edited_files
from deqlab.planning.stamps import Stamp, job_lock, read_stamp, stamp_path

_FOLDER = "spares"


def _place(folder: Path, job: str) -> Path:
    """Return the backup's folder, in which the job's files have the same paths as in the run's."""
    return folder / _FOLDER / job


def _copy(stamp: Stamp, origin: Path, target: Path) -> None:
    for name in stamp.outputs:
        # People delete large data files.
        with suppress(FileNotFoundError):
            link_or_copy(origin / name, target / name)
    stamp.write(target)


def keep(folder: Path, job: str) -> None:
    """Back up the job's result, if one is in place."""
    stamp = read_stamp(folder, job)
    if stamp:
        drop(folder, job)
        _copy(stamp, folder, _place(folder, job))


def drop(folder: Path, job: str) -> None:
    shutil.rmtree(_place(folder, job), ignore_errors=True)


def take_over(job: PlannedJob, folder: Path, upstream: Mapping[str, Stamp]) -> bool:
    """Put the job's backup in place if another process has just made it, as this job would. Say whether it had."""
    place = _place(folder, job.name)
    stamp = read_stamp(place, job.name)
    if stamp is None or stamp.execution == job.replaces or stamp.digest != job.digest:
        return False
    if edited_files(stamp.loaded) or not all(map(stamp.made_from, upstream.values())):
        return False
    if not all((place / name).is_file() and checksum(place / name) == held for name, held in stamp.outputs.items()):
        return False
    _copy(stamp, place, folder)
    return True


def put_back(folder: Path) -> None:
    """Restore each result that nothing has replaced, and delete the backups. No controller may be starting jobs."""
    top = folder / _FOLDER
    for path in list(top.glob("**/jobs/**/[!.]*.json")):
        # The path holds the job's name twice, before and after `jobs`.
        parts = path.relative_to(top).parts
        job = "/".join(parts[: len(parts) // 2])
        if path != stamp_path(_place(folder, job), job):
            continue
        # A job that still holds its lock has outlived its controller, and may be writing.
        with suppress(Timeout), job_lock(folder, job).acquire(blocking=False):
            stamp = read_stamp(_place(folder, job), job)
            if stamp and read_stamp(folder, job) is None:
                _copy(stamp, _place(folder, job), folder)
            drop(folder, job)
    if not any(path.is_file() for path in top.rglob("*")):
        shutil.rmtree(top, ignore_errors=True)
