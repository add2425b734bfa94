"""A scratch folder that stands in for the run's own, and the tickets with which stages work in it."""

import math
from pathlib import Path
from typing import Any

from deqlab.commands.estimating.plan import Plan, PlannedJob
from deqlab.planning import saved_plan
from deqlab.planning.saved_plan import Ticket
from deqlab.planning.stamps import Stamp, read_stamp

# An untrained DEQ settles at once, and a trained one takes up to its cap. So a rehearsed solve is held to this.
_SHARE_OF_CAP, _MOST_ITERATIONS = 1 / 2, 30
# Of a task that generates its examples, no more than this many are made for each level.
_MOST_EXAMPLES = 10_000
_MOST_BUDGET = 64


class StandIn:
    """`data_scales` says, by experiment, how many times more training examples the real run has.

    `work_scales` says, by kind, how many times more work the real job does.
    """

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan, self.samples = folder, plan, plan.samples()
        self.data_scales: dict[str, float] = {}
        self.work_scales: dict[str, float] = {}

    def prepare(self, job: PlannedJob) -> Ticket:
        """Rewrite the job's ticket. The samples of the kinds that it reads from must have been rehearsed."""
        ticket = saved_plan.read_ticket(job.name)

        def moved(path: Path) -> Path:
            return self.folder / path.relative_to(ticket.folder) if path.is_relative_to(ticket.folder) else path

        for name, needed in ticket.upstream.items():
            needed.files = list(map(moved, needed.files))
            self._supply(self.plan.jobs[name], needed, ticket.folder)
        ticket.stamp.settings = self._abridged(job, ticket.stamp.settings)
        paths = {role: moved(path) for role, path in ticket.paths.items()}
        outputs = list(map(moved, ticket.outputs))
        ticket = ticket.model_copy(
            update={"folder": self.folder, "paths": paths, "outputs": outputs, "is_current": False}
        )
        saved_plan.write(f"jobs/{job.name}", ticket)
        return ticket

    def _supply(self, source: PlannedJob, needed: saved_plan.Needed, real_folder: Path) -> None:
        """Link the files of the finished job itself, or else those of its kind's sample."""
        maker, folder = (source, real_folder) if source.is_here else (self.samples[source.kind], self.folder)
        made = read_stamp(folder, maker.name)
        assert made
        outputs = {}
        for path in needed.files:
            if (original := made.output(folder, path.name)) and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(original.absolute())
            outputs[path.relative_to(self.folder).as_posix()] = ""
        if earlier := read_stamp(self.folder, source.name):
            # A job that is reading this stamp must find it unchanged.
            needed.digest = earlier.digest
        else:
            Stamp(job=source.name, digest=needed.digest, settings=made.settings, outputs=outputs).write(self.folder)

    def _abridged(self, job: PlannedJob, settings: dict[str, Any]) -> dict[str, Any]:
        size = settings.get("task", {}).get("train_size")
        if job.kind.startswith("train_data/") and isinstance(size, int) and size > _MOST_EXAMPLES:
            self.data_scales[job.group] = self.work_scales[job.kind] = size / _MOST_EXAMPLES
            return settings | {"task": settings["task"] | {"train_size": _MOST_EXAMPLES}}
        if budgets := settings.get("budgets"):
            # Each budget goes on from the one before, so the largest sets the cost.
            kept = sorted({min(budget, _MOST_BUDGET) for budget in budgets})
            self.work_scales[job.kind] = max(budgets) / kept[-1]
            return settings | {"budgets": kept}
        if job.product == "model":
            policy = settings.get("policy", {})
            held = {key: _held(policy[key]) for key in ("solver", "backward") if key in policy}
            return settings | {"policy": policy | held} if held else settings
        return settings


def _held(solver: dict[str, Any]) -> dict[str, Any]:
    if not solver["tol"]:
        return solver
    return solver | {"tol": 0.0, "max_iter": min(math.ceil(_SHARE_OF_CAP * solver["max_iter"]), _MOST_ITERATIONS)}
