"""One attempt at a job: check that its code and inputs are the planned ones, do the work, and write its stamp."""

import functools
import platform
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from deqlab.config.job import ComponentFacts, TaskFacts
from deqlab.core.errors import InputError
from deqlab.core.project import ROOT
from deqlab.experiments.run_config import Resolved
from deqlab.io.files import read_json, write_json
from deqlab.planning import digests, loaded
from deqlab.planning.digests import Checksums, checksum, digest_of, last_touches
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import Stamp, read_stamp, stamp_path
from deqlab.stages.job import Job

_RECORDED_PACKAGES = ("torch", "numpy", "numba", "scipy", "pandas", "snakemake")
_RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


def attempt(planned: PlannedJob, run: Resolved, settings: Any, work: Callable[[Job[Any]], str | None]) -> None:
    """`settings` is the class of the job's settings, and `work` returns the name of the device that it used."""
    folder = run.config.folder
    checkpoints = folder / "checkpoints" / planned.name / planned.digest
    if planned.code.has_changed():
        raise InputError(f"the code of {planned.name} changed after the run started. Start the run again.")
    listed, upstream = _ListedFiles(planned, run), upstream_stamps(planned, folder)
    check_test_data(upstream)
    stamp_path(folder, planned.name).unlink(missing_ok=True)
    prune_checkpoints(checkpoints)
    watch = _watch_users_files(checkpoints, [folder, *planned.code.files, *map(Path, listed.paths)])
    stamp, started = _new_stamp(planned), time.monotonic()
    job = Job(
        name=planned.name,
        wildcards=planned.wildcards,
        labels=planned.labels or {},
        settings=settings.model_validate(planned.settings),
        provenance=stamp.provenance,
        compute=run.compute_for(planned.wildcards),
        run_folder=folder,
        checkpoints=checkpoints,
        upstream=upstream,
        reused=frozenset(source.name for source in planned.upstream if source.source),
    )
    try:
        device = work(job)
    finally:
        # Also after an interruption: no later attempt may resume from what a changed file led to.
        try:
            listed.check_untouched()
        except InputError:
            shutil.rmtree(checkpoints, ignore_errors=True)
            raise
    if upstream_stamps(planned, folder) != upstream:
        raise InputError(f"an input of {planned.name} was made again while it ran. Start the run again.")
    stamp.loaded, stamp.device = dict(watch.files), device
    _complete_stamp(stamp, planned, job, started)
    stamp.write(folder)
    shutil.rmtree(checkpoints.parent, ignore_errors=True)


def upstream_stamps(job: PlannedJob, folder: Path) -> dict[str, Stamp]:
    """Return the stamps of the jobs that `job` reads from. Raise if one is missing, or not the planned one."""
    stamps = {}
    for source in job.upstream:
        stamp, planned = read_stamp(folder, source.name), source.result or source
        has_files = all((folder / path).exists() for path in job.reads[source.name])
        if stamp is None or stamp.digest != planned.digest or not has_files:
            raise InputError(
                f"{job.name} needs {source.name}, which is missing or was made from other settings or code. "
                f"Start the run again, or run: python -m {source.stage} {source.name}"
            )
        stamps[source.name] = stamp
    return stamps


def check_test_data(upstream: Mapping[str, Stamp]) -> None:
    """Refuse reused scores from other test data. The planner cannot tell before the present data has been made."""
    seen: dict[str, list[float]] = {}
    for stamp in upstream.values():
        for name in digests.differing(stamp.test_data, seen):
            raise InputError(
                f"{name} now makes other test data than some reused results were scored on, so they cannot be "
                "compared. Start the run again, and those models are evaluated on the present data."
            )
        seen = stamp.test_data | seen


def _watch_users_files(checkpoints: Path, covered: list[Path]) -> loaded.Watch:
    """Record the files that a user's code loads as it runs. If one changed since the last attempt, start over."""
    record, earlier = checkpoints / "loaded code.json", {}
    with suppress(FileNotFoundError, ValueError):
        earlier = read_json(record)
    if loaded.edited_files(earlier):
        shutil.rmtree(checkpoints)
        earlier = {}
    watch = loaded.watch()
    watch.ignore(path.expanduser() for path in covered)
    watch.files |= earlier
    watch.on_change = lambda: write_json(record, watch.files)
    if watch.files:
        watch.on_change()
    return watch


def _new_stamp(planned: PlannedJob) -> Stamp:
    return Stamp(
        job=planned.name,
        digest=planned.digest,
        config_digest=digest_of(planned.settings),
        code_digest=planned.code.digest,
        settings=planned.settings,
        lineage=planned.lineage,
        code=planned.code.digests,
        **software(),
    )


def _complete_stamp(stamp: Stamp, planned: PlannedJob, job: Job[Any], started: float) -> None:
    """Add what the job read and wrote, and what it cost."""
    folder = job.run_folder
    for source in planned.upstream:
        source_stamp, read = job.upstream[source.name], planned.reads[source.name]
        stamp.upstream[source.name] = source_stamp.execution
        stamp.inputs |= {path: source_stamp.outputs[path] for path in read if path in source_stamp.outputs}
        if source.product == "data" and planned.product != "summary":
            # Making data again outdates nothing, so what the data's job loaded must count here too.
            stamp.loaded |= source_stamp.loaded
            stamp.test_data |= source_stamp.test_data
    if digests.makes_test_data(job.name):
        stamp.test_data[job.name] = digests.fingerprint(folder / planned.outputs["data"])
    further = (path.relative_to(folder).as_posix() for path in job.further_outputs)
    stamp.outputs = {path: checksum(folder / path) for path in (*planned.products, *further)}
    stamp.seconds = round(time.monotonic() - started, 2)
    stamp.cpu_seconds = round(time.process_time(), 2)
    stamp.peak_mb = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_PER_MB)
    stamp.finished = datetime.now(UTC).isoformat(timespec="seconds")


@functools.cache
def software() -> dict[str, Any]:
    """Return a stamp's `commit` and `versions`."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in _RECORDED_PACKAGES}
    return {"commit": _commit(), "versions": versions}


def _commit() -> str | None:
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        return None
    # `git describe --dirty` would lock the index, which many jobs at once cannot share.
    git = ["git", "--no-optional-locks", "-C", str(ROOT)]
    head, changes = (
        subprocess.run([*git, *command], capture_output=True, text=True, check=False).stdout.strip()
        for command in (["rev-parse", "--short=12", "HEAD"], ["status", "--porcelain", "--untracked-files=no"])
    )
    return f"{head}, with uncommitted changes" if changes else head or None


class _ListedFiles:
    """The files that a job's task and cell list. Raises at once if one has changed since the run started."""

    def __init__(self, job: PlannedJob, run: Resolved) -> None:
        self.job = job
        known: list[TaskFacts | ComponentFacts] = [*run.tasks.values(), *run.cells.values()]
        used = [facts for facts in known if facts.files and facts.component in job.settings.values()]
        self.paths = [path for facts in used for path in facts.files]
        self._touches = self._last_touches()
        for facts in used:
            if Checksums().of_data(facts.files) != facts.data_digest:
                raise self._refusal(facts.files)

    def check_untouched(self) -> None:
        """Raise if a file was written while the job ran, since it may have been read then."""
        now = self._last_touches()
        touched = [path for path in now.keys() | self._touches.keys() if now.get(path) != self._touches.get(path)]
        if touched:
            raise self._refusal(touched)

    def _last_touches(self) -> dict[Path, list[int]]:
        try:
            return last_touches(self.paths)
        except FileNotFoundError as error:
            raise self._refusal([error.filename]) from None

    def _refusal(self, paths: Iterable[str | Path]) -> InputError:
        first, *others = sorted(map(str, paths))
        files = f"{first} or a file listed with it" if others else first
        return InputError(f"{files} changed after the run started, and {self.job.name} reads it. Start the run again.")


def prune_checkpoints(folder: Path) -> None:
    """Delete half-written files, and the job's checkpoints under other digests. The caller holds the job's lock.

    The newest of the others stays, since an edit may be a mistake and be undone.
    """
    others = [other for other in folder.parent.glob("*") if other != folder]
    for other in sorted(others, key=lambda other: other.stat().st_mtime_ns)[:-1]:
        shutil.rmtree(other, ignore_errors=True)
    for unfinished in folder.parent.glob("*/.*"):
        unfinished.unlink(missing_ok=True)
