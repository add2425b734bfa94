"""Imported weights that only pose as different seeds."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file
from torch import nn

from deqlab.analysis.deviations import DeviationStudy
from deqlab.analysis.gram import GramRanges
from deqlab.analysis.pictures import state_pictures
from deqlab.analysis.scoring import refuse_names, score_examples, score_with_model
from deqlab.config.merging import merge
from deqlab.config.resolved import PolicyFacts, cell_key
from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.core.plugins import import_class
from deqlab.experiments.preflight import Inspection
from deqlab.experiments.shift.levels import as_task_takes
from deqlab.experiments.shift.study import policy_of
from deqlab.experiments.shift.variants import POLICIES, Variant
from deqlab.models.cell import build_cell
from deqlab.models.checks.interface import check_iteration
from deqlab.models.checks.repeatable import check_repeatable
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.foreign import load_foreign_weights
from deqlab.models.network import Network
from deqlab.models.plain import Plain, build_plain
from deqlab.models.policy import DepthPolicy
from deqlab.models.storage import Blueprint
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task, seeded_mixture
from deqlab.training.batches import check_warmup
from deqlab.training.trial import try_training


# JOINED Imported weights that only pose as different seeds.
def refuse_copies(paths: Iterable[str | Path]) -> None:
    """Files count by their tensors' values, so saving one again under other names or metadata does not hide it."""
    seen: dict[frozenset[bytes], str | Path] = {}
    for path in paths:
        tensors = load_file(path).values()
        values = frozenset(hashlib.sha256(tensor.float().numpy().tobytes()).digest() for tensor in tensors)
        if values in seen:
            raise InputError(
                f"{path} holds the same weights as {seen[values]}. One model would count as several seeds, and make "
                "intervals too narrow. Train each seed by itself, or give the experiment a single seed."
            )
        seen[values] = path


# JOINED The preflight of an experiment's cells and variants. Each variant is tried as its jobs will run it.
_USUAL_CELLS = {
    "sequence": "deqlab.models.transformer:TransformerCell",
    "tagging": "deqlab.models.convolution1d:Convolution1dCell",
    "segmentation": "deqlab.models.convolution2d:Convolution2dCell",
}
_DENSE_CELL = "deqlab.models.dense:DenseCell"
_TWO_STEPS = {"class": POLICIES["fixed"], "depth": 2}


class Tested(NamedTuple):
    """A task that the models meet, with its facts, and a few stored examples from each place where it is used."""

    task: Task
    facts: dict[str, Any]
    batches: dict[str, Examples]


class ModelChecks:
    """`tests` goes by each task's key in the config. `training` has a few training examples, if any could be made."""

    def __init__(self, inspection: Inspection, tests: Mapping[str, Tested], training: Examples | None) -> None:
        self.inspection, self.request, self.blame = inspection, inspection.request, inspection.blame
        self.tests, self.training = tests, training
        self.task = tests["task"].task if "task" in tests else None
        self._counts: dict[tuple[Any, ...], int] = {}

    @property
    def _may_run(self) -> bool:
        """Running a model that has a known mistake would only repeat that in other words."""
        return bool(self.task and self.training) and not self.inspection.answer["mistakes"]

    def run(self) -> None:
        variants = {name: Variant(**entry["variant"]) for name, entry in self.request["variants"].items()}
        shared = None if all(variant.model for variant in variants.values()) else self._shared_cell()
        for name, variant in variants.items():
            key, entry, cell = f"variants.{name}", self.request["variants"][name], shared
            if variant.model:
                cell = self._cell(f"{key}.model", variant.model, is_plain=True)
            elif variant.cell and shared:
                cell = self._cell(f"{key}.cell", merge(shared, variant.cell))
            policy = self._policy(key, variant, entry["offered"])
            if self.task and cell and policy and self._may_run:
                self._try_variant(name, variant, Blueprint(self.task.problem(), cell, policy, entry["iteration"]))
                if (stack := entry["stack"]) and self._may_run:
                    blueprint = Blueprint(self.task.problem(), cell, stack["policy"], stack["iteration"])
                    owner = f"{key}.pretrain" if variant.pretrain else "pretrain"
                    self._try_training(owner, f"{owner}.train", "", blueprint, Training(**stack["train"]))
                    self._check_warmup(f"{owner}.train", "", Training(**stack["train"]), None)

    def _shared_cell(self) -> dict[str, Any] | None:
        usual = {"class": _USUAL_CELLS.get(self.task.problem().kind, _DENSE_CELL)} if self.task else None
        shared = self._cell("cell", component) if (component := self.request["cell"] or usual) else None
        if self.task and shared:
            self.inspection.complete(["cell"], shared)
        return shared

    def _cell(self, key: str, component: Mapping[str, Any], is_plain: bool = False) -> dict[str, Any] | None:
        """Return the cell or the plain model with all its options, after trying it on every task."""
        completed = self.inspection.cell_options(key, component, *([nn.Module] if is_plain else []))
        if not completed or not self.task:
            return completed
        problem, experiment = self.task.problem(), self.request["experiment"]
        cell = self.inspection.cell(key, completed, problem, build=build_plain if is_plain else build_cell)
        cells = self.inspection.answer["cells"]
        if facts := cells.get(cell_key(experiment, completed)):
            cells[cell_key(experiment, component)] = dict(facts)
        for task_key, (task, _, batches) in self.tests.items():
            scores = self.inspection.try_cell(key, task_key, cell, task, batches) if cell and batches else None
            if cell and scores is not None:
                self._try_measures(task_key, Network(cell, Plain() if is_plain else FixedDepth(2)).eval(), scores)
        self._try_twice(key, Blueprint(problem, completed, {"class": POLICIES["plain"]} if is_plain else _TWO_STEPS))
        return completed

    def _try_twice(self, key: str, blueprint: Blueprint) -> None:
        with self.blame(key):
            if self.task and self.training and self._may_run:
                check_repeatable(blueprint, self.task.collate(self.training).inputs)

    @torch.no_grad()
    def _try_measures(self, key: str, network: Network, scores: set[str]) -> None:
        task, facts, batches = self.tests[key]
        batch = next(iter(batches.values()))
        with self.blame(key):
            if facts["headline"] not in scores:
                raise ValueError(f"score() must return an `{facts['headline']}`, or headline() another of its metrics")
            score_examples(network, task, batch, len(batch))
            scores = scores | set(score_with_model(network, task, batch))
            facts["metrics"] = sorted({*scores, *self.request["metrics"]})
            with self.blame("metrics"):
                score_examples(network, task, batch, len(batch), self.request["metrics"])
                refuse_names(self.request["metrics"], scores, "`metrics`")
        if key == "task" and self.request["gram"] and not facts["gram_obstacle"] and not network.is_plain:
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
                solves = issubclass(kind, Equilibrium)
                if solves and any(each.name == "backward" for each in parameters):
                    # It has a default, but the experiment's must reach it.
                    needs = list(dict.fromkeys([*needs, "backward"]))
                facts = PolicyFacts(needs=needs, solves=solves)
                self.inspection.answer["policies"][variant.policy] = facts.model_dump()
            policy = policy_of(variant, offered, facts)
            return policy | {"depth": 2} if policy.get("depth") == "auto" else policy
        return None

    def _try_variant(self, name: str, variant: Variant, blueprint: Blueprint) -> None:
        assert self.task
        assert self.training
        key, entry = f"variants.{name}", self.request["variants"][name]
        built = f"{key}.{'model' if variant.model else 'policy'}"
        with self.blame(built), torch.no_grad():
            network, inputs = blueprint.build().eval(), self.task.collate(self.training).inputs
            (network.trace if self.request["gram"] else network.settle)(inputs.clone())
            with self.blame(key):
                check_iteration(network, blueprint.problem, inputs)
            if name == self.request["pictured"]:
                with self.blame("pictures"):
                    list(state_pictures(network, self.task, self.training[:1], [1]))
        # The cell has passed this check under a fixed depth, and our other tied policies keep nothing.
        if variant.policy not in ("equilibrium", "fixed", "stochastic", "plain"):
            self._try_twice(key, blueprint)
        if self._may_run and variant.weights:
            self._try_weights(f"{key}.weights", blueprint, entry["weights"])
        elif self._may_run:
            owner, context = (f"{key}.train", "") if variant.train else ("train", f"with the variant {name}, ")
            self._try_training(built, owner, context, blueprint, Training(**entry["train"]))
            self._check_warmup(owner, context, Training(**entry["train"]), variant.train_levels)

    def _check_warmup(self, key: str, context: str, training: Training, train_levels: list[float] | None) -> None:
        """An epoch has at least one batch, so only a longer warm-up is a reason to make and count the examples."""
        assert self.task
        if not training.epochs or training.warmup_steps < training.epochs * training.segments or not self._may_run:
            return
        # Data that is still to be downloaded cannot be counted. Its job refuses before the first update.
        if not self.tests["task"].facts["download"]:
            levels = as_task_takes(train_levels or self.request["levels"]["train_levels"], self.task.domains())
            with self.blame(key, context):
                check_warmup(training, self._count_examples(tuple(levels)))

    def _count_examples(self, levels: tuple[Any, ...]) -> int:
        assert self.task
        if levels not in self._counts:
            self._counts[levels] = len(seeded_mixture(self.task, "train", list(levels)))
        return self._counts[levels]

    def _try_training(self, built: str, key: str, context: str, blueprint: Blueprint, training: Training) -> None:
        """If `training` fails, blame the first that fails of: the model, its training, and the loss term of its own."""
        task, examples = self.task, self.training
        assert task
        assert examples
        levels = as_task_takes(self.request["levels"]["train_levels"], task.domains())
        with suppress(Exception):
            return try_training(blueprint.initialise(0), task, training, examples, levels)
        suspects = {
            built: Training(steps=1),
            key: training.model_copy(update={"extra_loss": None}),
            f"{key}.extra_loss": training,
        }
        for suspect, settings in suspects.items():
            with self.blame(suspect, "" if suspect == built else context):
                if self._may_run:
                    try_training(blueprint.initialise(0), task, settings, examples, levels)
        return None

    def _try_weights(self, key: str, blueprint: Blueprint, paths: list[str]) -> None:
        with self.blame(key):
            if self.task and (obstacle := self.task.weights_obstacle()):
                raise ValueError(obstacle)
        for path in paths:
            with self.blame(key):
                load_foreign_weights(blueprint.build(), Path(path))
        if self._may_run:
            with self.blame(key):
                refuse_copies(paths)
