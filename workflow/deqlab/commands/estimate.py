"""`deqlab estimate`: what a run still needs on this machine. It leaves the run's folder as it is."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from deqlab.bridge.launch import available_cpu_count
from deqlab.commands.estimating import timing
from deqlab.commands.estimating.stand_in import StandIn
from deqlab.commands.estimating.totals import Totals, about_untimed
from deqlab.core.environment import THREAD_VARIABLES, job_environment
from deqlab.core.gpus import visible_gpus
from deqlab.core.project import ESTIMATES, SCRATCH
from deqlab.io.files import write_json
from deqlab.planning import saved_plan


def estimate(overlays: Sequence[Path], assignments: Sequence[str], cores: int | None, seconds: float) -> Iterator[str]:
    deadline, cores = time.monotonic() + seconds, cores or available_cpu_count()
    SCRATCH.mkdir(parents=True, exist_ok=True)
    # Beside the run, since a temporary folder is often in memory, and data sets are large.
    with tempfile.TemporaryDirectory(prefix="estimate-", dir=SCRATCH.absolute()) as scratch:
        os.environ[saved_plan.FOLDER_VARIABLE] = str(Path(scratch) / "plan")
        # A stage raises the number of threads itself.
        os.environ.update(job_environment() | dict.fromkeys(THREAD_VARIABLES, "1"))
        timing.warm_up()
        saved_plan.ask_for(saved_plan.EVERY_JOB, overlays, assignments)
        run, jobs = saved_plan.read_run(), saved_plan.read_jobs()
        config, to_run = run.config, [job for job in jobs.values() if job.state == "waiting"]
        if not to_run:
            yield f"{config.folder}: nothing is left to run."
            return
        in_scratch = config.model_copy(update={"results_dir": scratch, "name": "run"})
        saved_plan.write_run(run.model_copy(update={"config": in_scratch}))
        threads, gpus = config.compute.threads, len(visible_gpus()) if config.compute.gpus else 0
        slots = max(cores // threads, 1)
        if gpus:
            slots = min(slots, gpus * config.compute.jobs_per_gpu)
        # CPU time does not count what else the machine is doing, but it is a job's time only on one core.
        timed = timing.Timing(StandIn(in_scratch.folder, config.folder, jobs), by_cpu_time=threads == 1 and not gpus)
        with tqdm(desc="Timing", total=len(timed.stand_in.samples), unit="kind", leave=False, disable=None) as bar:
            timed.run(min(slots, available_cpu_count() // threads or 1), deadline - time.monotonic(), bar.update)
    totals = Totals.of(to_run, timed.costs, config.compute.warm_start)
    write_json(ESTIMATES, totals.seconds)
    devices = " and ".join(sorted({cost.device for cost in timed.costs.values() if cost.device}))
    yield f"What {config.folder} still needs on {devices or 'this machine'}:\n"
    yield from totals.lines(slots)
    place = next(path for path in (config.folder, *config.folder.absolute().parents) if path.is_dir())
    yield f"Its disk has {shutil.disk_usage(place).free / 2**30:,.1f} GB free."
    yield from about_untimed(to_run, timed.obstacles)
