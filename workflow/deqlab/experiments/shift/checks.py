"""The preflight of an experiment on distribution shift."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from deqlab.analysis.copies import refuse_copies
from deqlab.analysis.deviations import DeviationStudy
from deqlab.analysis.gram import GramRanges
from deqlab.analysis.model_scores import score_with_model
from deqlab.analysis.scoring import refuse_names, score_examples
from deqlab.config.merging import merge
from deqlab.config.resolved import PolicyFacts, cell_key
from deqlab.config.training import Training
from deqlab.core.plugins import import_class
from deqlab.experiments.inspection import Inspection
from deqlab.experiments.shift.levels import as_task_takes, shown
from deqlab.experiments.shift.study import policy_of
from deqlab.experiments.shift.variants import POLICIES, Variant
from deqlab.models.cell import Cell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.foreign import load_foreign_weights
from deqlab.models.network import Network
from deqlab.models.policy import DepthPolicy
from deqlab.models.repeatable import check_repeatable
from deqlab.models.storage import Blueprint
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.examples import Examples
from deqlab.tasks.images import ImageTask
from deqlab.tasks.overlap import overlap_of_tasks
from deqlab.tasks.task import Task
from deqlab.training.objective import task_objective

_USUAL_CELLS = {
    "sequence": "deqlab.models.transformer:TransformerCell",
    "tagging": "deqlab.models.convolution1d:Convolution1dCell",
    "segmentation": "deqlab.models.convolution2d:Convolution2dCell",
}
_DENSE_CELL = "deqlab.models.dense:DenseCell"
_TWO_STEPS = {"class": POLICIES["fixed"], "depth": 2}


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
        self.tests: dict[str, tuple[Task, dict[str, Any], dict[str, Examples]]] = {}
        self.training: Examples | None = None

    def run(self) -> None:
        task = self._task("task", self.name, self.request["task"], self.request["levels"])
        for name, shift in self.request["shifts"].items() if task else ():
            self._task(
                f"shifts.{name}.task", f"{self.name}/{name}", shift["task"], {f"shifts.{name}.levels": shift["levels"]}
            )
        usual = {"class": _USUAL_CELLS.get(task.problem().kind, _DENSE_CELL)} if task else None
        shared = self._cell("cell", component) if (component := self.request["cell"] or usual) else None
        if task and shared:
            self.inspection.complete(["task"], self.tests["task"][1]["component"])
            self.inspection.complete(["cell"], shared)
        for name, entry in self.request["variants"].items():
            variant = Variant(**entry["variant"])
            cell = (
                self._cell(f"variants.{name}.cell", merge(shared or {}, variant.cell))
                if variant.cell and shared
                else shared
            )
            policy = self._policy(f"variants.{name}", variant, entry["offered"])
            if task and cell and policy and not self.inspection.answer["mistakes"]:
                self._try_variant(f"variants.{name}", task, Blueprint(task.problem(), cell, policy), entry["weights"])
        for key, path in self.request["losses"].items() if task and shared and self.training else ():
            self._try_loss(f"{key}.extra_loss", path, self.tests["task"][0], shared or {})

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
        batches: dict[str, dict[str, Examples]] = {}
        for levels_key, listed in levels.items():
            with self.blame(levels_key):
                for level in as_task_takes(listed, task.domains()):
                    if batch := self.inspection.batch(levels_key, key, name, task, level, levels_key != "train_levels"):
                        batches.setdefault(levels_key, {})[f"{key} at level {shown(level)}"] = batch
        if not self.inspection.answer["mistakes"]:
            with self.blame(key):
                # Each level has one spelling in all the lists.
                as_task_takes([level for listed in levels.values() for level in listed], task.domains())
        everywhere = {place: batch for found in batches.values() for place, batch in found.items()}
        self.tests[key] = task, self.inspection.answer["tasks"][name], everywhere
        with self.blame(key):
            if key != "task" and task.domains() is not None and task.model_dump() != self.tests["task"][0].model_dump():
                raise ValueError(
                    "a task with domains fits its scaling to its own rows, so a shift can only name other levels"
                )
            ours, theirs = task.problem(), self.tests["task"][0].problem()
            if (ours.kind, ours.n_outputs) != (theirs.kind, theirs.n_outputs):
                raise ValueError(f"the models are trained for {theirs}, and cannot be tested on {ours}")
            _check_class_order(task, self.tests["task"][0])
        if training := list(batches.get("train_levels", {}).values()):
            self.training = training[0]
            with self.blame("train_levels"):
                if type(task).mixture is Task.mixture:
                    Examples.concatenate(training)
        with self.blame(key):
            if not self.inspection.answer["mistakes"] and self.inspection.has_unknown_data(name, task):
                self._note_overlap(name, task, [level for listed in levels.values() for level in listed])
        return task

    def _note_overlap(self, name: str, task: Task, levels: list[Any]) -> None:
        trained = self.tests["task"][0]
        familiar = as_task_takes(self.request["levels"]["train_levels"], trained.domains())
        self.inspection.note(name, overlap_of_tasks(trained, familiar, task, as_task_takes(levels, task.domains())))

    def _cell(self, key: str, component: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return the cell with all its options, after trying it on every task."""
        completed = self.inspection.cell_options(key, component)
        if not completed or "task" not in self.tests:
            return completed
        cell = self.inspection.cell(key, completed, self.tests["task"][0].problem())
        cells = self.inspection.answer["cells"]
        if facts := cells.get(cell_key(self.name, completed)):
            cells[cell_key(self.name, component)] = dict(facts)
        for task_key, (task, facts, batches) in self.tests.items() if cell else ():
            if (
                cell
                and batches
                and (scores := self.inspection.try_cell(key, task_key, cell, task, batches)) is not None
            ):
                self._try_measures(task_key, cell, task, facts, scores, next(iter(batches.values())))
        self._try_twice(key, Blueprint(self.tests["task"][0].problem(), completed, _TWO_STEPS))
        return completed

    def _try_twice(self, key: str, blueprint: Blueprint) -> None:
        with self.blame(key):
            if self.training and not self.inspection.answer["mistakes"]:
                check_repeatable(blueprint, self.tests["task"][0].collate(self.training).inputs)

    @torch.no_grad()
    def _try_measures(
        self, key: str, cell: Cell, task: Task, facts: dict[str, Any], scores: set[str], batch: Examples
    ) -> None:
        network = Network(cell, FixedDepth(2)).eval()
        with self.blame(key):
            if facts["headline"] not in scores:
                raise ValueError(f"score() must return an `{facts['headline']}`, or headline() another of its metrics")
            score_examples(network, task, batch, len(batch))
            scores = scores | set(score_with_model(network, task, batch))
            facts["metrics"] = sorted({*scores, *self.request["metrics"]})
            with self.blame("metrics"):
                score_examples(network, task, batch, len(batch), self.request["metrics"])
                refuse_names(self.request["metrics"], scores, "`metrics`")
        if key == "task" and self.request["gram"] and not facts["gram_obstacle"]:
            remedy = "set it to null, or mend the task's classify() or the cell's features(). It fails with: "
            with self.blame("gram", remedy):
                DeviationStudy(network, task, GramRanges("row_sums", 1), len(batch)).fit(batch, batch)

    def _policy(self, key: str, variant: Variant, offered: Mapping[str, Any]) -> dict[str, Any] | None:
        with self.blame(f"{key}.policy"):
            facts = None
            if variant.policy not in POLICIES:
                kind = import_class(variant.policy, DepthPolicy)
                parameters = inspect.signature(kind).parameters.values()
                needs = [each.name for each in parameters if each.default is each.empty]
                facts = PolicyFacts(needs=needs, solves=issubclass(kind, Equilibrium))
                self.inspection.answer["policies"][variant.policy] = facts.model_dump()
            policy = policy_of(variant, offered, facts)
            return policy | {"depth": 2} if policy.get("depth") == "auto" else policy
        return None

    def _try_variant(self, key: str, task: Task, blueprint: Blueprint, weights: list[str]) -> None:
        network = None
        with self.blame(f"{key}.policy"):
            assert self.training
            network = blueprint.build()
            if not weights:
                task_objective(network.train(), task, Training(steps=1))(self.training)[0].backward()
            with torch.no_grad():
                (network.eval().trace if self.request["gram"] else network.eval().settle)(
                    task.collate(self.training).inputs
                )
        self._try_twice(key, blueprint)
        with self.blame(f"{key}.weights"):
            if weights and (obstacle := task.weights_obstacle()):
                raise ValueError(obstacle)
        for path in weights if network else ():
            with self.blame(f"{key}.weights"):
                load_foreign_weights(blueprint.build(), Path(path))
        if not self.inspection.answer["mistakes"]:
            with self.blame(f"{key}.weights"):
                refuse_copies(weights)

    def _try_loss(self, key: str, path: str, task: Task, shared: Mapping[str, Any]) -> None:
        entry = self.request["variants"].get(key.removeprefix("variants.").removesuffix(".train.extra_loss"))
        cell = merge(shared, entry["variant"]["cell"]) if entry else shared
        with self.blame(key):
            assert self.training
            network = Blueprint(task.problem(), cell, _TWO_STEPS).build()
            task_objective(network, task, Training(steps=1, extra_loss=path))(self.training)
