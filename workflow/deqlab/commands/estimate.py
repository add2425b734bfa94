"""`deqlab estimate`: time one job of each kind in a scratch folder, and add up what the run still needs."""

import multiprocessing
import multiprocessing.forkserver
import os
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from deqlab.bridge.command_line import all_cores
from deqlab.commands.timing import Cost, cost_path, data_scale, time_job
from deqlab.core.environment import THREAD_VARIABLES, job_environment
from deqlab.core.gpus import visible_gpus
from deqlab.core.project import ESTIMATES, SCRATCH
from deqlab.io.files import read_json, write_json
from deqlab.planning import saved_plan
from deqlab.planning.job import SHARED, PlannedJob
from deqlab.planning.progress.console import counted, duration, text_table
from deqlab.planning.progress.reports import read_report
from deqlab.stages.support.warm_server import FOR_MODELS

_CONTEXT = multiprocessing.get_context("forkserver")
# No kind of job may use more of the time than this.
_LARGEST_SHARE = 0.4
_OUT_OF_TIME = "time ran out, so give more --seconds"
# A search's choice, the tables, a figure and the report need many finished jobs, so they get a typical cost.
_NOT_TIMED, _TYPICAL = ("choice", "summary"), Cost(seconds=3, memory_mb=600, disk_mb=0.5)
# What Snakemake and the interpreter add to each job, by whether torch is loaded already.
_START_SECONDS = {True: 0.4, False: 3.0}
# A checkpoint holds the weights and the optimiser's two moments, and is written beside the one before.
_CHECKPOINT_IN_MODELS = 6


def estimate(overlays: Sequence[Path], assignments: Sequence[str], cores: int | None, seconds: float) -> Iterator[str]:
    """Yield the lines to print. The run's folder stays as it is."""
    deadline = time.monotonic() + seconds
    SCRATCH.mkdir(parents=True, exist_ok=True)
    # Beside the run, since a temporary folder is often in memory, and data sets are large.
    with tempfile.TemporaryDirectory(prefix="estimate-", dir=SCRATCH.absolute()) as scratch:
        os.environ[saved_plan.FOLDER_VARIABLE] = str(Path(scratch) / "plan")
        # A stage raises the number of threads itself.
        os.environ.update(job_environment() | dict.fromkeys(THREAD_VARIABLES, "1"))
        # As in a real run, each job is forked from a process that has loaded the libraries.
        _CONTEXT.set_forkserver_preload(list(FOR_MODELS))
        multiprocessing.forkserver.ensure_running()
        saved_plan.ask_for(saved_plan.EVERY_JOB, overlays, assignments)
        run, jobs = saved_plan.read_run(), saved_plan.read_jobs()
        config, to_run = run.config, [job for job in jobs.values() if job.state == "waiting"]
        if not to_run:
            yield f"{config.folder}: nothing is left to run."
            return
        in_scratch = config.model_copy(update={"results_dir": scratch, "name": "run"})
        saved_plan.write_run(run.model_copy(update={"config": in_scratch}))
        on_gpu = [name for name in config.run if run.uses_gpu(name)]
        threads, gpus = config.compute.threads, len(visible_gpus()) if on_gpu else 0
        slots = max((cores or all_cores()) // threads, 1)
        gpu_slots = min(slots, gpus * config.compute.jobs_per_gpu or slots)
        # CPU time does not count what else the machine is doing, but it is a job's time only on one core.
        samples = Samples(jobs, config.folder, in_scratch.folder, by_cpu_time=threads == 1 and not gpus)
        results = samples.time_all(min(gpu_slots, all_cores() // threads or 1), deadline - time.monotonic())
    costs = job_costs(to_run, results, config.compute.warm_start)
    write_json(ESTIMATES, {job.digest: cost.seconds for job, cost in costs.items()})
    devices = " and ".join(sorted({cost.device for cost in costs.values() if cost.device}))
    yield f"What {config.folder} still needs on {devices or 'this machine'}:\n"
    yield from totals(to_run, costs, slots, on_gpu if gpus else (), gpu_slots)
    place = next(path for path in (config.folder, *config.folder.absolute().parents) if path.is_dir())
    yield f"Its disk has {shutil.disk_usage(place).free / 2**30:,.1f} GB free."
    for reason, count in Counter(results[job.kind] for job in to_run if job not in costs).items():
        yield f"Not timed, {counted(count, 'job')}: {reason}"


class Samples:
    """`by_kind` holds one job of each kind that is to run, and of each kind whose files those need.

    A sample runs in the folder `scratch`. It reads the finished files in `folder`, and otherwise another sample's.
    """

    def __init__(self, jobs: Mapping[str, PlannedJob], folder: Path, scratch: Path, by_cpu_time: bool) -> None:
        self.jobs, self.folder, self.scratch, self.by_cpu_time = jobs, folder.absolute(), scratch, by_cpu_time
        self.by_kind: dict[str, PlannedJob] = {}
        self._depths: dict[str, int] = {}
        self._results: dict[str, Future[Cost | str]] = {}
        for job in jobs.values():
            if job.state == "waiting" and job.product not in _NOT_TIMED:
                self._add(job)

    def _add(self, job: PlannedJob) -> None:
        if job.kind not in self.by_kind:
            sources = self._missing_sources(job)
            for source in sources:
                self._add(source)
            self.by_kind[job.kind] = job
            self._depths[job.kind] = max((self._depths[source.kind] + 1 for source in sources), default=0)

    def _missing_sources(self, job: PlannedJob) -> list[PlannedJob]:
        sources = (self.jobs[name] for name in job.reads if self.jobs[name].product not in _NOT_TIMED)
        return [
            source
            for source in sources
            if source.result is None or not all((self.folder / name).exists() for name in source.products)
        ]

    def time_all(self, slots: int, seconds: float) -> dict[str, Cost | str]:
        """Return each kind's cost, or the reason why it could not be timed."""
        deadline, pool = time.monotonic() + seconds, ThreadPoolExecutor(slots)
        try:
            for kind in sorted(self.by_kind, key=self._depths.__getitem__):
                self._results[kind] = pool.submit(self._time, self.by_kind[kind], deadline, _LARGEST_SHARE * seconds)
            kinds = tqdm(self._results, desc="Timing", unit="kind", leave=False, disable=None)
            return {kind: self._results[kind].result() for kind in kinds}
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for process in multiprocessing.active_children():
                process.kill()

    def _time(self, job: PlannedJob, deadline: float, most_seconds: float) -> Cost | str:
        for path in map(Path, job.other_inputs):
            if path.name == ".complete" and not path.exists():
                marker = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else path
                return f"their data is not downloaded yet. Fetch it by giving `deqlab run` the target {marker}"
        sources = self._missing_sources(job)
        for source in sources:
            result = self._results[source.kind].result()
            if isinstance(result, str):
                return result
        if time.monotonic() >= deadline:
            return _OUT_OF_TIME
        saved_plan.write_job(replace(job, inputs=self._inputs(job, sources), reads={}, result=None))
        scale = max(map(data_scale, sources), default=1)
        process = _CONTEXT.Process(target=time_job, args=(job.name, self.scratch, scale, self.by_cpu_time))
        process.start()
        process.join(min(deadline - time.monotonic(), most_seconds))
        is_late = process.is_alive()
        process.kill()
        process.join()
        if cost_path(self.scratch, job.name).exists():
            return Cost(**read_json(cost_path(self.scratch, job.name)))
        report = read_report(saved_plan.folder(), job.name)
        cause = report.message if report and report.message else "it was killed, perhaps for want of memory"
        return _OUT_OF_TIME if is_late else f"a shortened run of {job.name} failed: {cause}"

    def _inputs(self, job: PlannedJob, missing_sources: list[PlannedJob]) -> dict[str, str]:
        """Return the absolute path of each input. Without its search's choice, a variant trains as configured."""
        substitutes = {
            path: self.scratch / self.by_kind[source.kind].outputs[role]
            for source in missing_sources
            for role, path in source.outputs.items()
        }
        inputs = {role: path for role, path in job.inputs.items() if role != "choice"}
        return {role: str(substitutes.get(path, self.folder / path)) for role, path in inputs.items()}


def job_costs(
    to_run: Sequence[PlannedJob], results: Mapping[str, Cost | str], warm_start: bool
) -> dict[PlannedJob, Cost]:
    """Return the cost of each job whose kind has one."""
    costs = {}
    for job in to_run:
        cost = _TYPICAL if job.product in _NOT_TIMED else results[job.kind]
        if isinstance(cost, Cost):
            costs[job] = replace(cost, seconds=cost.seconds + _START_SECONDS[warm_start])
    return costs


def totals(
    to_run: Sequence[PlannedJob],
    costs: Mapping[PlannedJob, Cost],
    slots: int,
    on_gpu: Sequence[str] = (),
    gpu_slots: int = 1,
) -> Iterator[str]:
    """Yield a table by experiment, and a sentence on the whole. Each job of `to_run` stands after its sources.

    Of the `slots` jobs that run at once, only `gpu_slots` can be of the experiments `on_gpu`.
    """
    groups = sorted({job.group for job in to_run}, key=lambda group: (group == SHARED, group))
    rows = [[group, *_cells([job for job in to_run if job.group == group], costs)] for group in groups]
    header = ["experiment", "jobs", "job hours", "peak memory of a job", "disk"]
    yield from text_table([header, *rows, ["total", *_cells(to_run, costs)]])
    # No number of cores beats the longest chain of jobs.
    ends: dict[str, float] = {}
    for job in to_run:
        start = max((ends.get(name, 0) for name in job.reads), default=0)
        ends[job.name] = start + (costs[job].seconds if job in costs else 0)
    whole, at_once = _sum(list(costs.values())), min(slots, len(to_run))
    gpu_seconds = sum(cost.seconds for job, cost in costs.items() if job.group in on_gpu)
    at_a_time = f"{counted(slots, 'job')} at a time" + (f" ({gpu_slots} on a GPU)" if on_gpu else "")
    seconds = max(whole.seconds / slots, gpu_seconds / gpu_slots, *ends.values())
    model_mb = max((cost.disk_mb for job, cost in costs.items() if job.product == "model"), default=0)
    yield ""
    yield (
        f"With {at_a_time}, the run needs {'at least' if len(costs) < len(to_run) else 'about'} "
        f"{duration(seconds)} ({seconds / 3600:,.2f} hours), {_size(at_once * whole.memory_mb)} of memory "
        f"and {_size(whole.disk_mb + at_once * _CHECKPOINT_IN_MODELS * model_mb)} of disk."
    )


def _sum(costs: Sequence[Cost]) -> Cost:
    """Add up time and disk, and take the peak of memory."""
    memory_mb = max((cost.memory_mb for cost in costs), default=0)
    return Cost(sum(cost.seconds for cost in costs), memory_mb, sum(cost.disk_mb for cost in costs))


def _cells(jobs: Sequence[PlannedJob], costs: Mapping[PlannedJob, Cost]) -> list[str]:
    timed = [costs[job] for job in jobs if job in costs]
    need, mark = _sum(timed), "> " if len(timed) < len(jobs) else ""
    figures = [f"{need.seconds / 3600:,.3f}", _size(need.memory_mb), _size(need.disk_mb)]
    return [f"{len(jobs):,}", *(mark + text if timed else "?" for text in figures)]


def _size(megabytes: float) -> str:
    return f"{megabytes:,.0f} MB" if megabytes < 1024 else f"{megabytes / 1024:,.1f} GB"
