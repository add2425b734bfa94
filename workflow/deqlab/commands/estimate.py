"""`deqlab estimate`: what a run still needs on this machine. It leaves the run's folder as it is."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from snakemake.utils import available_cpu_count
from tqdm import tqdm

from deqlab.bridge.pipeline import KEEP_FREED_MEMORY
from deqlab.bridge.roster import ESTIMATES
from deqlab.commands.estimating import timing
from deqlab.commands.estimating.plan import WHOLE_PLAN, Plan
from deqlab.commands.estimating.stand_in import StandIn
from deqlab.commands.estimating.totals import Totals, about_untimed
from deqlab.core.gpus import visible_gpus
from deqlab.core.project import SCRATCH
from deqlab.io.files import write_json
from deqlab.planning import saved_plan
from deqlab.stages.warm_server import THREAD_VARIABLES


def estimate(overlays: Sequence[Path], assignments: Sequence[str], cores: int | None, seconds: float) -> Iterator[str]:
    deadline, cores = time.monotonic() + seconds, cores or available_cpu_count()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    # Beside the run, since a temporary folder is often in memory, and data sets are large.
    with tempfile.TemporaryDirectory(prefix="estimate-", dir=SCRATCH.absolute()) as scratch:
        os.environ[saved_plan.FOLDER_VARIABLE] = str(Path(scratch) / "tickets")
        # A stage raises the number of threads itself.
        os.environ.update(KEEP_FREED_MEMORY | dict(os.environ) | dict.fromkeys(THREAD_VARIABLES, "1"))
        timing.warm_up()
        plan, config = _plan(overlays, assignments), saved_plan.read_run().config
        if not any(job.to_run for job in plan.jobs.values()):
            yield f"{config.folder}: nothing is left to run."
            return
        threads, gpus = config.compute.threads, len(visible_gpus()) if config.compute.gpus else 0
        slots = max(min(cores // threads, gpus * config.compute.jobs_per_gpu or cores), 1)
        # CPU time does not count what else the machine is doing, but it is a job's time only on one core.
        timed = timing.Timing(StandIn(Path(scratch) / "run", plan), by_cpu_time=threads == 1 and not gpus)
        with tqdm(desc="Timing", total=len(timed.stand_in.samples), unit="kind", leave=False, disable=None) as bar:
            timed.run(min(slots, available_cpu_count() // threads or 1), deadline - time.monotonic(), bar.update)
    totals = Totals.of(plan, timed.costs, config.compute.warm_start)
    write_json(ESTIMATES, totals.seconds)
    devices = sorted({cost.device for cost in timed.costs.values() if cost.device})
    yield f"What {config.folder} still needs{' on ' * bool(devices)}{' and '.join(devices)}:\n"
    yield from totals.lines(slots)
    place = next(path for path in (config.folder, *config.folder.absolute().parents) if path.is_dir())
    yield f"Its disk has {shutil.disk_usage(place).free / 2**30:,.1f} GB free."
    yield from about_untimed(plan, timed.obstacles)


def _plan(overlays: Sequence[Path], assignments: Sequence[str]) -> Plan:
    """Snakemake reads the workflow, and its controller writes the plan and the samples' tickets."""
    command = [sys.executable, "-m", "deqlab", "run", "--list-rules"]
    for flag, values in (("--configfile", overlays), ("--config", assignments)):
        command += [flag, *map(str, values)] if values else []
    if status := subprocess.call(command, env=os.environ | {saved_plan.ASKED_VARIABLE: f"{WHOLE_PLAN} all"}):
        sys.exit(status)
    return saved_plan.read("plan", Plan)
