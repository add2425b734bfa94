"""A scratch folder that stands in for the run's own, and the one job of each kind that is rehearsed in it."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deqlab.planning import saved_plan
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import Stamp, read_stamp

# An untrained DEQ settles at once, and a trained one takes up to its cap. So a rehearsed solve is held to this.
_SHARE_OF_CAP, _MOST_ITERATIONS = 1 / 2, 30
# Of a task that generates its examples, no more than this many are made for each level.
_MOST_EXAMPLES = 10_000
_MOST_BUDGET = 64


class StandIn:
    """`samples` holds one job of each kind that is to run, and of each kind whose files those need.

    `data_scales` says, by experiment, how many times more training examples the real run has.
    `work_scales` says, by kind, how many times more work the real job does.
    """

    def __init__(self, folder: Path, real_folder: Path, jobs: Mapping[str, PlannedJob]) -> None:
        self.folder, self.real_folder, self.jobs = folder, real_folder, jobs
        self.samples: dict[str, PlannedJob] = {}
        self.data_scales: dict[str, float] = {}
        self.work_scales: dict[str, float] = {}
        for job in jobs.values():
            if job.state == "waiting" and job.product != "summary":
                self._add_sample(job)

    def _add_sample(self, job: PlannedJob) -> None:
        if job.kind not in self.samples:
            for source in self.unmade_sources(job):
                self._add_sample(source)
            self.samples[job.kind] = job

    def unmade_sources(self, job: PlannedJob) -> list[PlannedJob]:
        """Return the jobs that `job` reads from, and whose files are not in the real run's folder."""
        return [self.jobs[name] for name in job.reads if not self._is_made(self.jobs[name])]

    def _is_made(self, job: PlannedJob) -> bool:
        return job.result is not None and all((self.real_folder / name).exists() for name in job.products)

    def prepare(self, job: PlannedJob) -> None:
        """Supply a sample's inputs, and abridge it. The samples that it reads from must have been rehearsed."""
        for name, paths in job.reads.items():
            self._supply(self.jobs[name], paths)
        # Its readers must expect the stamp of the rehearsal, and not that of a reused result.
        job.settings, job.result = self._abridged(job), None
        saved_plan.write_job(job)

    def _supply(self, source: PlannedJob, paths: list[str]) -> None:
        """Link the files of the finished job itself, or else those of its kind's sample."""
        if self._is_made(source):
            maker, folder = source, self.real_folder
        else:
            maker, folder = self.samples[source.kind], self.folder
        made = read_stamp(folder, maker.name)
        assert made
        for path in (self.folder / name for name in paths):
            if (original := made.output(folder, path.name)) and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(original.absolute())
        # A job that is reading this stamp must find it unchanged.
        if read_stamp(self.folder, source.name) is None:
            digest, outputs = (source.result or source).digest, dict.fromkeys(source.products, "")
            Stamp(job=source.name, digest=digest, settings=made.settings, outputs=outputs).write(self.folder)

    def _abridged(self, job: PlannedJob) -> dict[str, Any]:
        settings = job.settings
        size = settings.get("task", {}).get("train_size")
        if job.rule.startswith("train_data") and isinstance(size, int) and size > _MOST_EXAMPLES:
            self.data_scales[job.group] = self.work_scales[job.kind] = size / _MOST_EXAMPLES
            return settings | {"task": settings["task"] | {"train_size": _MOST_EXAMPLES}}
        if budgets := settings.get("budgets"):
            # Each budget goes on from the one before, so the largest sets the cost.
            kept = sorted({min(budget, _MOST_BUDGET) for budget in budgets})
            self.work_scales[job.kind] = max(budgets) / kept[-1]
            return settings | {"budgets": kept}
        if job.product == "model" and "policy" in settings:
            policy = settings["policy"]
            held = {key: _held(policy[key]) for key in ("solver", "backward") if key in policy}
            return settings | {"policy": policy | held}
        return settings


def _held(solver: dict[str, Any]) -> dict[str, Any]:
    if not solver["tol"]:
        return solver
    return solver | {"tol": 0.0, "max_iter": min(math.ceil(_SHARE_OF_CAP * solver["max_iter"]), _MOST_ITERATIONS)}
