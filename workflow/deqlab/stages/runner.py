"""What every stage does around its work: find its job, lock it, check its inputs, and stamp it."""

import argparse
import gc
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from deqlab.config.compute import Compute
from deqlab.config.job import Job
from deqlab.config.layout import RULES
from deqlab.config.loading import config_files, load_config
from deqlab.config.plan import plan_run
from deqlab.config.resolve import Resolved, resolve
from deqlab.core.errors import InputError, Interrupted
from deqlab.core.project import ROOT
from deqlab.engine.digests import code_digest
from deqlab.io.files import write_json

_RECORDED_PACKAGES = ("torch", "numpy", "numba", "scipy", "pandas", "snakemake")


def run_stage(stage: str, work: Callable[[Job], None]) -> None:
    """Run a stage that needs no device."""
    run_with_compute(stage, lambda job, _: work(job))


def run_with_compute(stage: str, work: Callable[[Job, Compute], str | None]) -> None:
    """Run the job named on the command line. `work` may return the name of the device it used."""
    gc.freeze()
    gc.enable()
    parser = argparse.ArgumentParser(prog=f"python -m deqlab.stages.{stage}")
    parser.add_argument("job", help="its rule and wildcards, such as train/blurry_mnist/deq/0")
    parser.add_argument("--configfile", nargs="+", type=Path, default=[], help="overlays, as for Snakemake")
    arguments = parser.parse_args()
    try:
        resolved = Resolved.inherited() or resolve(load_config(config_files(arguments.configfile)))
        jobs = {name: job for name, job in plan_run(resolved).items() if RULES[job.rule].stage == stage}
        if arguments.job not in jobs:
            raise InputError(f"there is no job {arguments.job!r}. This stage has: {', '.join(jobs) or 'none'}")
        _run(jobs[arguments.job], lambda job: work(job, resolved.config.compute))
    except (InputError, Interrupted) as error:
        sys.exit(f"deqlab: {error}")


def _run(job: Job, work: Callable[[Job], str | None]) -> None:
    if code_digest(job.code_roots) != job.code_digest:
        raise InputError(f"the code of {job.name} changed after the run started. Start the run again.")
    job.stamp.parent.mkdir(parents=True, exist_ok=True)
    # A job can outlive a killed controller, and must not write beside its replacement.
    lock = FileLock(job.stamp.with_suffix(".lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another job that is working on {job.name}", flush=True)
        held = lock.acquire()
    with held:
        _check_inputs(job)
        job.stamp.unlink(missing_ok=True)
        commit, started = _commit(), time.monotonic()
        device = work(job)
        _check_inputs(job)
        record = {
            "job": job.name,
            "seconds": round(time.monotonic() - started, 2),
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "device": device,
            "commit": commit,
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _RECORDED_PACKAGES},
            "settings": job.settings,
        }
        write_json(job.stamp, job.provenance | record)
        shutil.rmtree(job.checkpoints.parent, ignore_errors=True)


def _check_inputs(job: Job) -> None:
    for source in job.upstream.values():
        if not source.is_current():
            raise InputError(
                f"{job.name} needs {source.name}, which is missing or was made from other settings or code. "
                f"Start the run again, or run: python -m deqlab.stages.{RULES[source.rule].stage} {source.name}"
            )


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
