"""The entry into a stage: read the job from the saved plan, lock it, and run it."""

import argparse
import gc
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from filelock import Timeout

from deqlab.planning import backups, loaded, saved_plan
from deqlab.planning.progress.record import has_lost_controller
from deqlab.planning.progress.reports import reporting
from deqlab.planning.stamps import job_lock
from deqlab.stages.job import Job
from deqlab.stages.support.attempt import attempt, upstream_stamps

# Calls a stage's function with its job and its paths, and returns the name of the device that it used.
Caller = Callable[[Callable[..., None], Job[Any], dict[str, Path | None]], str | None]

if saved_plan.FOLDER_VARIABLE in os.environ:
    # From here on, since a user's own stage may read a file while it is imported.
    loaded.watch()


def run_stage(work: Callable[..., None], call: Caller = lambda work, job, paths: work(job, **paths)) -> None:
    """Run a function as the job that the command line names.

    Args:
        work: A function `work(job: Job[SomeSettings], *, a_path: Path, ...)`. Each keyword-only parameter gets the
            rule's input or output of that name, or None if the rule has none. A flag such as `--a-path` overrides it.
        call: Calls `work`, and returns the name of the device that it used. `run_on_device` passes its own.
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
            if not is_by_hand and backups.take_over(planned, folder, upstream_stamps(planned, folder)):
                print(f"{planned.name} was finished by a job that outlived its controller.")
                return
            # Snakemake has cleared the way for its own jobs, after the controller made the backup.
            if is_by_hand:
                backups.keep(folder, planned.name)
            attempt(planned, run, settings, lambda job: call(work, job, paths))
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
