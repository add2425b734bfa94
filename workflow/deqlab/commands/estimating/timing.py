"""Rehearsing the samples, as many at once as the run would, within a limit of time."""

import multiprocessing
import multiprocessing.forkserver
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from deqlab.commands.estimating.rehearsal import rehearse, seconds_path
from deqlab.commands.estimating.stand_in import StandIn
from deqlab.io.files import read_json
from deqlab.planning import saved_plan
from deqlab.planning.job import PlannedJob
from deqlab.planning.progress.reports import read_report
from deqlab.planning.stamps import read_stamp
from deqlab.stages.warm_server import PRELOADED

_CONTEXT = multiprocessing.get_context("forkserver")
# No one rehearsal may use more of the time than this.
_LARGEST_SHARE = 0.4
_OUT_OF_TIME = "time ran out, so give more --seconds"
_FIRST = {"data": 0, "model": 1}


@dataclass(frozen=True)
class Cost:
    """Of one whole job."""

    seconds: float
    memory_mb: float
    disk_mb: float
    device: str | None


@dataclass(frozen=True)
class _Running:
    job: PlannedJob
    process: BaseProcess
    deadline: float


def warm_up() -> None:
    """Begin to load the libraries. As in a real run, each job is then forked from a process that has them."""
    _CONTEXT.set_forkserver_preload([*PRELOADED, "deqlab.training.loop"])
    multiprocessing.forkserver.ensure_running()


class Timing:
    """`costs` and `obstacles` go by kind. An obstacle says why a kind has no cost."""

    def __init__(self, stand_in: StandIn, by_cpu_time: bool) -> None:
        self.stand_in, self.by_cpu_time = stand_in, by_cpu_time
        self.costs: dict[str, Cost] = {}
        self.obstacles: dict[str, str] = {}

    def run(self, slots: int, seconds: float, on_progress: Callable[[], object]) -> None:
        deadline, running = time.monotonic() + seconds, list[_Running]()
        waiting = sorted(self.stand_in.samples.values(), key=lambda job: _FIRST.get(job.product, len(_FIRST)))
        try:
            while waiting or running:
                ready = next(filter(self._is_ready, waiting), None) if len(running) < slots else None
                if ready is None:
                    for over in _wait_for_any(running):
                        running.remove(over)
                        self._collect(over)
                        on_progress()
                    continue
                waiting.remove(ready)
                if obstacle := self._obstacle(ready, deadline):
                    self.obstacles[ready.kind] = obstacle
                    on_progress()
                else:
                    running.append(self._start(ready, min(deadline, time.monotonic() + _LARGEST_SHARE * seconds)))
        finally:
            for rehearsal in running:
                rehearsal.process.kill()

    def _is_ready(self, job: PlannedJob) -> bool:
        kinds = (source.kind for source in self.stand_in.unmade_sources(job))
        return all(kind in self.costs or kind in self.obstacles for kind in kinds)

    def _obstacle(self, job: PlannedJob, deadline: float) -> str | None:
        for path in map(Path, job.other_inputs):
            if path.name == ".complete" and not path.exists():
                marker = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else path
                return f"their data is not downloaded yet. Fetch it by giving `deqlab run` the target {marker}"
        for source in self.stand_in.unmade_sources(job):
            if source.kind in self.obstacles:
                return self.obstacles[source.kind]
        return _OUT_OF_TIME if time.monotonic() >= deadline else None

    def _log(self, job: PlannedJob) -> Path:
        return self.stand_in.folder / "logs" / f"{job.name}.log"

    def _start(self, job: PlannedJob, deadline: float) -> _Running:
        self.stand_in.prepare(job)
        scale = self.stand_in.data_scales.get(job.group, 1)
        process = _CONTEXT.Process(target=rehearse, args=(job.stage, job.name, self._log(job), scale, self.by_cpu_time))
        process.start()
        return _Running(job, process, deadline)

    def _collect(self, over: _Running) -> None:
        job, folder, is_late = over.job, self.stand_in.folder, over.process.is_alive()
        over.process.kill()
        over.process.join()
        stamp, seconds = read_stamp(folder, job.name), seconds_path(self._log(job))
        if not (stamp and seconds.exists()):
            report = read_report(saved_plan.folder(), job.name)
            cause = report.message if report and report.message else "it was killed, perhaps for want of memory"
            self.obstacles[job.kind] = _OUT_OF_TIME if is_late else f"the rehearsal of {job.name} failed: {cause}"
            return
        scale = self.stand_in.data_scales.get(job.group, 1)
        work_scale = self.stand_in.work_scales.get(job.kind, 1)
        written = sum((folder / name).stat().st_size for name in stamp.outputs)
        data = folder / "data" / job.group / "train.safetensors"
        unmade = (scale - 1) * data.stat().st_size if scale > 1 else 0
        self.costs[job.kind] = Cost(
            seconds=read_json(seconds) * work_scale,
            memory_mb=stamp.peak_mb + unmade / 2**20,
            disk_mb=written * work_scale / 2**20,
            device=stamp.device,
        )


def _wait_for_any(running: list[_Running]) -> list[_Running]:
    """Return the rehearsals that have ended or are out of time, once there is one."""
    soonest = min(rehearsal.deadline for rehearsal in running)
    wait([rehearsal.process.sentinel for rehearsal in running], soonest - time.monotonic())
    return [each for each in running if not each.process.is_alive() or each.deadline <= time.monotonic()]
