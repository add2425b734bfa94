"""The preflight of an experiment's cells and variants. Each variant is tried as its jobs will run it."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

from deqlab.analysis.gram import DeviationStudy, GramRanges
from deqlab.analysis.pictures import state_pictures
from deqlab.analysis.scoring import refuse_names, score_examples, score_with_model
from deqlab.config.base import merge
from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.core.plugins import import_class
from deqlab.experiments.device_trial import call_flops, try_on_gpu
from deqlab.experiments.preflight import TWO_STEPS, BuiltTask, Preflight, describe_batch
from deqlab.experiments.run_config import PolicyFacts, cell_key
from deqlab.experiments.shift.levels import as_task_takes
from deqlab.experiments.shift.preflight.arithmetic import check_arithmetic
from deqlab.experiments.shift.search import variant_at
from deqlab.experiments.shift.study import offered_to_policy, policy_of, weights_path
from deqlab.experiments.shift.variants import POLICIES, Variant
from deqlab.models.baselines import MLP
from deqlab.models.cell import Cell, build_cell
from deqlab.models.checks.interface import check_iteration
from deqlab.models.checks.repeatable import check_repeatable
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.plain import Plain, build_plain
from deqlab.models.policy import DepthPolicy
from deqlab.models.storage import Blueprint, load_foreign_weights
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task, seeded_mixture
from deqlab.training.batches import check_warmup
from deqlab.training.measuring import device_of
from deqlab.training.trial import try_training

_USUAL_CELLS = {
    "sequence": "deqlab.models.transformer:TransformerCell",
    "tagging": "deqlab.models.convolution1d:Convolution1dCell",
    "segmentation": "deqlab.models.convolution2d:Convolution2dCell",
}
_DENSE_CELL = "deqlab.models.dense:DenseCell"


@dataclass
class TaskData:
    """What the checks of the tasks leave for those of the models.

    Attributes:
        tasks: the experiment's task and then its shifts', as far as they could be built.
        training: a few training examples, if any could be made.
        typical: a few from the middle one of the training levels.
        train_counts: the size of each training set that was made, by its levels.
        is_padded: whether cells must ignore padding. Not if all examples have one length and none is padded.
        longest: the most tokens in any example that was made.
    """

    tasks: list[BuiltTask] = field(default_factory=list)
    training: Examples | None = None
    typical: Examples | None = None
    train_counts: dict[tuple[Any, ...], int] = field(default_factory=dict)
    is_padded: bool = True
    longest: int = 0


class ModelChecks:
    """Without a task, or after a mistake, it checks only the options of cells and policies."""

    def __init__(self, preflight: Preflight, data: TaskData) -> None:
        self.preflight, self.check, self.data = preflight, preflight.check, data
        self.experiment = preflight.config.shift_experiments[preflight.name]

    @property
    def task(self) -> Task:
        return self.data.tasks[0].task

    @property
    def examples(self) -> Examples:
        assert self.data.training
        return self.data.training

    @property
    def _may_run(self) -> bool:
        return bool(self.data.training) and self.preflight.has_passed

    def run(self) -> None:
        variants = self.experiment.variants_to_check(self.preflight.config.variants)
        for name, variant in list(variants.items()):
            points = self.experiment.points_to_check(name, variant)
            variants |= {place: variant_at(variant, point) for place, point in points.items()}
        shared = None if all(variant.model for variant in variants.values()) else self._shared_cell()
        has_tried_shared_stack, blueprints = False, {}
        for name, variant in variants.items():
            key, cell = f"variants.{name}", shared
            if variant.model:
                cell = self._cell(f"{key}.model", variant.model, is_plain=True)
            elif variant.cell and shared:
                cell = self._cell(f"{key}.cell", merge(shared, variant.cell))
            policy = self._policy(key, variant)
            if not cell or not policy or not self._may_run:
                continue
            problem = self.task.problem()
            blueprints[name] = Blueprint(problem, cell, policy, self.experiment.iteration_for(variant, 0))
            self._try_variant(name, variant, blueprints[name])
            pretraining = self.experiment.pretraining_for(variant)
            if pretraining and self._may_run and (variant.has_own_stack or not has_tried_shared_stack):
                has_tried_shared_stack |= not variant.has_own_stack
                stack = Blueprint(problem, cell, pretraining.policy, self.experiment.iteration_for(None, 0))
                owner = f"{key}.pretrain" if variant.pretrain else "pretrain"
                self._try_training(owner, f"{owner}.train", "", stack, pretraining.train)
                self._check_warmup(f"{owner}.train", "", pretraining.train, None)
        if self._may_run:
            check_arithmetic(self.preflight, self.data.tasks, self.examples, blueprints)

    def _shared_cell(self) -> dict[str, Any] | None:
        component = self.experiment.cell
        if self.data.tasks and not component:
            component = {"class": _USUAL_CELLS.get(self.task.problem().kind, _DENSE_CELL)}
        shared = self._cell("cell", component) if component else None
        if shared:
            self.preflight.complete(["cell"], shared)
        return shared

    def _cell(self, key: str, component: Mapping[str, Any], is_plain: bool = False) -> dict[str, Any] | None:
        """Return the cell or the plain model with all its options, after trying it on every task."""
        preflight = self.preflight
        completed = preflight.complete_cell(key, component, nn.Module if is_plain else Cell)
        if not completed or not self.data.tasks:
            return completed
        problem, cells = self.task.problem(), preflight.result.cells
        if problem.kind == "tagging" and import_class(completed["class"], nn.Module) is MLP:
            completed["positions"] = completed["positions"] or self.data.longest or 1
        cell = preflight.build_cell(key, completed, problem, build=build_plain if is_plain else build_cell)
        if cell_key(preflight.name, completed) in cells:
            cells[cell_key(preflight.name, component)] = cells[cell_key(preflight.name, completed)]
        for built in self.data.tasks:
            scores = preflight.try_cell(key, cell, built, self.data.is_padded) if cell and built.batches else None
            if cell and scores is not None:
                self._try_metrics(built, Network(cell, Plain() if is_plain else FixedDepth(2)).eval(), scores)
        self._check_repeatable(
            key, Blueprint(problem, completed, {"class": POLICIES["plain"]} if is_plain else TWO_STEPS)
        )
        return completed

    def _check_repeatable(self, key: str, blueprint: Blueprint) -> None:
        if self._may_run:
            batch = self.task.collate(self.examples)
            with self.check(key, f"rebuilding it from its state_dict(), and repeating it on {describe_batch(batch)}"):
                check_repeatable(blueprint, batch.inputs)

    @torch.no_grad()
    def _try_metrics(self, built: BuiltTask, network: Network, scores: set[str]) -> None:
        key, task, facts, batches = built
        place, batch = next(iter(batches.items()))
        metrics = self.experiment.metrics
        with self.check(key, f"calling score() and score_with_model() on {place}"):
            if facts.headline not in scores:
                raise ValueError(f"score() must return an `{facts.headline}`, or headline() another of its metrics")
            score_examples(network, task, batch, len(batch))
            scores = scores | set(score_with_model(network, task, batch))
            facts.metrics = sorted({*scores, *metrics})
            with self.check("metrics", f"calling them with the outputs and the batch of {place}"):
                score_examples(network, task, batch, len(batch), metrics)
                refuse_names(metrics, scores, "`metrics`")
        if key == "task" and self.experiment.gram and not facts.gram_obstacle and not network.is_plain:
            remedy = "set it to null, or mend the task's classify() or the cell's features(): "
            with self.check("gram", f"fitting Gram statistics on {place}", remedy):
                DeviationStudy(network, task, GramRanges("row_sums", 1), len(batch)).fit(batch, batch)

    def _policy(self, key: str, variant: Variant) -> dict[str, Any] | None:
        with self.check(f"{key}.policy", "reading the parameters of its constructor"):
            policies = self.preflight.result.policies
            if variant.policy not in POLICIES:
                policies[variant.policy] = _policy_facts(import_class(variant.policy, DepthPolicy))
            policy = policy_of(variant, offered_to_policy(self.experiment, variant), policies.get(variant.policy))
            return policy | {"depth": 2} if policy.get("depth") == "auto" else policy
        return None

    def _try_variant(self, name: str, variant: Variant, blueprint: Blueprint) -> None:
        key, batch, pictures = f"variants.{name}", self.task.collate(self.examples), self.experiment.pictures
        model_key = f"{key}.{'model' if variant.model else 'policy'}"
        training = self.experiment.training_for(variant)
        with self.check(model_key, f"building the network and running it on {describe_batch(batch)}"), torch.no_grad():
            network = blueprint.build().eval()
            (network.trace if self.experiment.gram else network.settle)(batch.inputs.clone())
            typical = self.task.collate(self.data.typical or self.examples).inputs
            self.preflight.note_call_flops(call_flops(network.cell, typical) * training.batch_size)
            with self.check(key, f"applying its `damping` and `start` on {describe_batch(batch)}"):
                check_iteration(network, blueprint.problem, batch.inputs, padded=self.data.is_padded)
            if pictures and pictures.variant == name:
                with self.check("pictures", f"drawing the state of {name} for one training example"):
                    list(state_pictures(network, self.task, self.examples[:1], [1]))
        # The cell has passed this check under a fixed depth, and these policies have no state or weights.
        if variant.policy not in ("equilibrium", "fixed", "stochastic", "plain"):
            self._check_repeatable(key, blueprint)
        if self._may_run and variant.weights:
            self._try_weights(f"{key}.weights", blueprint, variant)
        elif self._may_run:
            owner, context = (f"{key}.train", "") if variant.train else ("train", f"with the variant {name}, ")
            self._try_training(model_key, owner, context, blueprint, training)
            self._check_warmup(owner, context, training, variant.train_levels)
        self._try_on_gpu(name, blueprint, None if variant.weights else training)

    def _try_on_gpu(self, name: str, blueprint: Blueprint, training: Training | None) -> None:
        task, examples, pictures = self.task, self.examples, self.experiment.pictures
        levels = as_task_takes(self.experiment.train_levels, task.domains())

        def train(network: Network) -> None:
            if training:
                try_training(network, task, training, examples, levels)

        @torch.no_grad()
        def measure(network: Network) -> None:
            score_examples(network, task, examples, len(examples))
            score_with_model(network, task, examples.to(device_of(network)))
            if self.experiment.gram and not task.gram_obstacle() and not network.is_plain:
                DeviationStudy(network, task, GramRanges("row_sums", 1), len(examples)).fit(examples, examples)
            if pictures and pictures.variant == name:
                list(state_pictures(network, task, examples[:1], [1]))

        code = [self.data.tasks[0].facts.component["class"], *(training.code() if training else ())]
        try_on_gpu(self.preflight, f"variants.{name}", blueprint, code, train, measure)

    def _check_warmup(self, key: str, context: str, training: Training, train_levels: list[float] | None) -> None:
        """An epoch has at least one batch, so only a longer warm-up is a reason to make and count the examples."""
        if not training.epochs or training.warmup_steps < training.epochs * training.segments or not self._may_run:
            return
        # Data that is still to be downloaded cannot be counted. Its job refuses before the first update.
        if self.data.tasks[0].facts.download:
            return
        levels = tuple(as_task_takes(train_levels or self.experiment.train_levels, self.task.domains()))
        with self.check(key, "counting the training examples, for the length of the warm-up", context):
            if levels not in self.data.train_counts:
                self.data.train_counts[levels] = len(seeded_mixture(self.task, "train", levels))
            check_warmup(training, self.data.train_counts[levels])

    def _try_training(self, model_key: str, key: str, context: str, blueprint: Blueprint, training: Training) -> None:
        """If `training` fails, name the first that fails of: the model, its training, and the extra loss."""
        with self.check(key, "comparing it with `validations`", context):
            _check_validations(training, self.experiment.validations)
        levels = as_task_takes(self.experiment.train_levels, self.task.domains())
        with suppress(Exception):
            try_training(blueprint.initialise(0), self.task, training, self.examples, levels)
            return
        suspects = {
            model_key: Training(steps=1),
            key: training.model_copy(update={"extra_loss": None}),
            f"{key}.extra_loss": training,
        }
        action = f"training for a few updates on {describe_batch(self.task.collate(self.examples))}"
        for suspect, settings in suspects.items():
            with self.check(suspect, action, "" if suspect == model_key else context):
                if self._may_run:
                    try_training(blueprint.initialise(0), self.task, settings, self.examples, levels)

    def _try_weights(self, key: str, blueprint: Blueprint, variant: Variant) -> None:
        paths = [weights_path(variant, seed) for seed in self.experiment.running_seeds()]
        with self.check(key, "asking the task whether it can score imported weights"):
            obstacle = self.task.weights_obstacle()
            if obstacle:
                raise ValueError(obstacle)
        for path in paths:
            with self.check(key, f"loading {path} into the network"):
                load_foreign_weights(blueprint.build(), Path(path))
        if self._may_run:
            with self.check(key, "comparing the seeds' files"):
                _refuse_copies(paths)


def _check_validations(training: Training, validations: int) -> None:
    """The first validation is the best so far, and stopping at the last one saves nothing."""
    needed = (training.patience or 0) + 2
    if training.keys_that_need_validation() and validations < needed:
        setting = f"patience: {training.patience}" if training.patience else "keep: best"
        raise ValueError(
            f"`{setting}` has no effect with fewer than {needed} `validations`, and the experiment has {validations}"
        )


def _policy_facts(kind: type[DepthPolicy]) -> PolicyFacts:
    parameters, solves = inspect.signature(kind).parameters, issubclass(kind, Equilibrium)
    needs = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    if solves and "backward" in parameters and "backward" not in needs:
        # It has a default, but the experiment's must reach it.
        needs.append("backward")
    return PolicyFacts(needs=needs, solves=solves)


def _refuse_copies(paths: Iterable[str | Path]) -> None:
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
