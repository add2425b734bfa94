"""The preflight of an experiment on distribution shift: first its tasks, here, and then its models."""

from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any

from deqlab.experiments.preflight import Inspection
from deqlab.experiments.shift.levels import among, as_task_takes, shown
from deqlab.experiments.shift.preflight.models import ModelChecks, Tested
from deqlab.tasks.checks import describe_overlap, overlap_of_tasks
from deqlab.tasks.examples import Examples
from deqlab.tasks.images import ImageTask
from deqlab.tasks.prefix_sums import PrefixSums
from deqlab.tasks.task import Task, seeded_examples, seeded_mixture


def check(inspection: Inspection) -> None:
    _Checks(inspection).run()


def _check_class_order(shifted: Task, trained: Task) -> None:
    """Two folders of images number their classes each for itself."""
    if isinstance(shifted, ImageTask) and isinstance(trained, ImageTask) and shifted is not trained:
        outputs = {name.casefold(): output for output, name in enumerate(trained.class_names())}
        for output, name in enumerate(shifted.class_names()):
            if outputs.get(name.casefold(), output) != output:
                raise ValueError(
                    f"the class {name!r} is output {output} here, and {outputs[name.casefold()]} in training. "
                    "Give both tasks the same `classes`."
                )


class _Checks:
    """`tests` holds each task that the models meet, by its key in the config, with its facts and batches."""

    def __init__(self, inspection: Inspection) -> None:
        self.inspection, self.request, self.blame = inspection, inspection.request, inspection.blame
        self.name = self.request["experiment"]
        self.tests: dict[str, Tested] = {}
        self.training: Examples | None = None

    def run(self) -> None:
        task = self._task("task", self.name, self.request["task"], self.request["levels"])
        for name, shift in self.request["shifts"].items() if task else ():
            self._task(
                f"shifts.{name}.task", f"{self.name}/{name}", shift["task"], {f"shifts.{name}.levels": shift["levels"]}
            )
        if task:
            self.inspection.complete(["task"], self.tests["task"].facts["component"])
        ModelChecks(self.inspection, self.tests, self.training).run()

    def _task(self, key: str, name: str, component: Mapping[str, Any], levels: Mapping[str, list[Any]]) -> Task | None:
        train_levels = sorted(map(shown, self.request["levels"]["train_levels"]))
        task = self.inspection.task(key, name, component, train_levels=train_levels)
        if task and task.domains() is not None:
            with self.blame("train_levels"):
                # YAML reads 02700 as 2700, and the task is told the domain's own name.
                if (names := as_task_takes(self.request["levels"]["train_levels"], task.domains())) != train_levels:
                    task = self.inspection.task(key, name, component, train_levels=names)
        if task is None:
            return None
        every_level = [level for listed in levels.values() for level in listed]
        batches: dict[str, dict[str, Examples]] = {}
        for levels_key, listed in levels.items():
            with self.blame(levels_key):
                for level in as_task_takes(listed, task.domains()):
                    if batch := self.inspection.batch(levels_key, key, name, task, level, levels_key != "train_levels"):
                        batches.setdefault(levels_key, {})[f"{key} at level {shown(level)}"] = batch
        if not self.inspection.answer["mistakes"]:
            with self.blame(key):
                # Each level has one spelling in all the lists.
                as_task_takes(every_level, task.domains())
        everywhere = {place: batch for found in batches.values() for place, batch in found.items()}
        self.tests[key] = Tested(task, self.inspection.answer["tasks"][name], everywhere)
        with self.blame(key):
            if (
                key != "task"
                and task.domains() is not None
                and task.model_dump() != self.tests["task"].task.model_dump()
            ):
                raise ValueError(
                    "a task with domains fits its scaling to its own rows, so a shift can only name other levels"
                )
            ours, theirs = task.problem(), self.tests["task"].task.problem()
            if (ours.kind, ours.n_outputs) != (theirs.kind, theirs.n_outputs):
                raise ValueError(f"the models are trained for {theirs}, and cannot be tested on {ours}")
            _check_class_order(task, self.tests["task"].task)
        if training := list(batches.get("train_levels", {}).values()):
            self.training = training[0]
            with self.blame("train_levels"):
                if type(task).mixture is Task.mixture:
                    Examples.concatenate(training)
        with self.blame(key):
            if not self.inspection.answer["mistakes"] and self._may_overlap(name, task):
                self._count_overlap(name, task, every_level)
            if not self.inspection.answer["mistakes"]:
                self._fingerprint(name, task, every_level)
        return task

    def _fingerprint(self, name: str, task: Task, levels: list[Any]) -> None:
        """Cover each set that a job will make, under the key by which that job's settings ask for it."""
        tested = as_task_takes(levels, task.domains())
        for level in tested:
            self.inspection.fingerprint(name, task, f"test {level}", partial(seeded_examples, task, "test", level))
        if name == self.name:
            # A variant's level that the experiment lacks is named as a mistake later.
            of_variants = (entry["variant"]["train_levels"] or [] for entry in self.request["variants"].values())
            mixtures = [[level for level in tested if among(level, listed)] for listed in of_variants]
            for mixed in [as_task_takes(self.request["levels"]["train_levels"], task.domains()), *mixtures]:
                for split in ("train", "validation") if mixed else ():
                    self.inspection.fingerprint(
                        name, task, f"{split} {mixed}", partial(seeded_mixture, task, split, mixed)
                    )

    def _may_overlap(self, name: str, task: Task) -> bool:
        """Our generators keep their splits apart by construction, and some take a minute to run."""
        both = {self.name: self.tests["task"].task, name: task}
        if any(self.inspection.answer["tasks"][each]["download"] for each in both):
            return False
        # Length 1 has two strings for three splits.
        return isinstance(task, PrefixSums) or any(self.inspection.has_unknown_data(*each) for each in both.items())

    def _count_overlap(self, name: str, task: Task, levels: list[Any]) -> None:
        trained, of_experiment = self.tests["task"].task, self.request["levels"]
        train_levels = set(as_task_takes(of_experiment["train_levels"], trained.domains()))
        if trained.domains() is None:
            # A control may train on test levels too.
            of_variants = [entry["variant"].get("train_levels") or [] for entry in self.request["variants"].values()]
            train_levels |= set(as_task_takes(of_experiment["test_levels"], None)) & set(chain(*of_variants))
        overlaps = overlap_of_tasks(trained, sorted(train_levels), task, as_task_takes(levels, task.domains()))
        self.inspection.answer["tasks"][name]["overlap"] = {str(level): each.seen for level, each in overlaps.items()}
        self.inspection.note(name, describe_overlap(overlaps))
