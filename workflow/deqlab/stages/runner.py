"""What every stage does around its work: read its part of the plan, lock the job, check its inputs, and stamp it."""

import argparse
import gc
import inspect
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, get_args

from filelock import Timeout

from deqlab.config.resolved import Resolved
from deqlab.core.errors import InputError
from deqlab.io.files import read_json, write_json
from deqlab.planning import backups, digests, loaded, saved_plan
from deqlab.planning.job import PlannedJob
from deqlab.planning.progress.liveness import has_lost_controller
from deqlab.planning.progress.reports import reporting
from deqlab.planning.stamps import Stamp, job_lock, read_stamp, stamp_path
from deqlab.stages.checkpoints import prune_checkpoints
from deqlab.stages.job import Job
from deqlab.stages.listed_files import ListedFiles
from deqlab.stages.stamping import Stamping

# Calls a stage's function with its job and its paths, and returns the name of the device that it used.
Caller = Callable[[Callable[..., None], Job[Any], dict[str, Path | None]], str | None]

if saved_plan.FOLDER_VARIABLE in os.environ:
    # From here on, since a user's own stage may read a file while it is imported.
    loaded.watch()


def run_stage(work: Callable[..., None], call: Caller = lambda work, job, paths: work(job, **paths)) -> None:
    """Run `work(job: Job[SomeSettings], *, a_path: Path, ...)` for the job named on the command line.

    Each keyword-only parameter is a flag, and the rule's input or output of that name if the flag is left out.
    """
    gc.freeze()
    gc.enable()
    stage = getattr(sys.modules["__main__"].__spec__, "name", "")
    first, *others = inspect.signature(work, eval_str=True).parameters.values()
    roles = [parameter.name for parameter in others if parameter.kind is parameter.KEYWORD_ONLY]
    arguments = _parse_arguments(stage, roles)
    with (
        saved_plan.available(arguments["job"], stage, arguments["configfile"]) as is_by_hand,
        reporting(saved_plan.folder(), arguments["job"]),
    ):
        run, planned = saved_plan.read_run(), saved_plan.read_starting_job(arguments["job"])
        folder, in_rule = run.config.folder, planned.inputs | planned.outputs
        paths: dict[str, Path | None] = {role: folder / in_rule[role] if role in in_rule else None for role in roles}
        paths |= {role: Path(arguments[role]) for role in roles if arguments[role]}
        settings = get_args(first.annotation)[0]
        with _locked(folder, planned.name):
            if not is_by_hand and backups.take_over(planned, folder, _upstream_stamps(planned, folder)):
                print(f"{planned.name} was finished by a job that outlived its controller.")
                return
            # Snakemake has cleared the way for its own jobs, after the controller made the backup.
            if is_by_hand:
                backups.keep(folder, planned.name)
            _run(planned, run, settings, lambda job: call(work, job, paths))
            if not is_by_hand and has_lost_controller(folder, saved_plan.folder()):
                backups.keep(folder, planned.name)
            else:
                backups.drop(folder, planned.name)


def _parse_arguments(stage: str, roles: list[str]) -> dict[str, Any]:
    parser = argparse.ArgumentParser(prog=f"python -m {stage}", description=sys.modules["__main__"].__doc__)
    parser.add_argument("job", help="its rule and wildcards, such as train/blurry_mnist/deq/0")
    parser.add_argument("--configfile", nargs="+", default=[], help="overlays, as for Snakemake")
    for role in roles:
        parser.add_argument(f"--{role.replace('_', '-')}", metavar="PATH", help="by default, as in the rule")
    return vars(parser.parse_args())


def _run(planned: PlannedJob, run: Resolved, settings: Any, work: Callable[[Job[Any]], str | None]) -> None:
    folder = run.config.folder
    checkpoints = folder / "checkpoints" / planned.name / planned.digest
    if planned.code.has_changed():
        raise InputError(f"the code of {planned.name} changed after the run started. Start the run again.")
    listed, upstream = ListedFiles(planned, run), _upstream_stamps(planned, folder)
    _check_test_data(upstream)
    stamp_path(folder, planned.name).unlink(missing_ok=True)
    prune_checkpoints(checkpoints)
    watch = _watch_users_files(checkpoints, [folder, *planned.code.files, *map(Path, listed.paths)])
    stamping = Stamping(planned)
    job = Job(
        name=planned.name,
        wildcards=planned.wildcards,
        labels=planned.labels or {},
        settings=settings.model_validate(planned.settings),
        provenance=stamping.stamp.provenance,
        compute=run.config.compute_for(planned.wildcards),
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
    if _upstream_stamps(planned, folder) != upstream:
        raise InputError(f"an input of {planned.name} was made again while it ran. Start the run again.")
    stamping.finished(job, watch.files, device).write(folder)
    shutil.rmtree(checkpoints.parent, ignore_errors=True)


@contextmanager
def _locked(folder: Path, job: str) -> Iterator[None]:
    lock = job_lock(folder, job)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another job that is working on {job}", flush=True)
        held = lock.acquire()
    with held:
        yield


def _upstream_stamps(job: PlannedJob, folder: Path) -> dict[str, Stamp]:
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


def _check_test_data(upstream: Mapping[str, Stamp]) -> None:
    """The planner can tell that a reused score is from other test data only once the present data has been made."""
    seen: dict[str, list[float]] = {}
    for stamp in upstream.values():
        for name in digests.differing(stamp.test_data, seen):
            raise InputError(
                f"{name} now makes other test data than some reused results were scored on, so they cannot be "
                "compared. Start the run again, and those models are evaluated on the present data."
            )
        seen = stamp.test_data | seen


def _watch_users_files(checkpoints: Path, covered: list[Path]) -> loaded.Watch:
    """Record the files that the digest could not foresee, and resume no checkpoint that other such files led to."""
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
