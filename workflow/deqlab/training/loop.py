"""The training loop, its single update, and the training curve."""

import math
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.core.updates import ON_UPDATE
from deqlab.models.arithmetic import backward_in
from deqlab.models.flops import Meter
from deqlab.models.network import Network
from deqlab.seeding import seed_globals, seeded
from deqlab.tasks.examples import Examples
from deqlab.training.batches import Batches, LevelRows, check_warmup
from deqlab.training.budget import Budget, Spending
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.measuring import Validation, device_of
from deqlab.training.objective import Objective, TaskObjective
from deqlab.training.optimizer import outer_weights
from deqlab.training.recipe import Update, build_recipes, overrides
from deqlab.training.selection import best_point, validations_since_best
from deqlab.training.state import TrainingState

# Is called with the whole curve so far: when training starts or resumes, and after each new point.
CurveListener = Callable[[Sequence[Mapping[str, float]]], None]

_CURVE_POINTS = 100
# At BatchNorm's usual momentum, this many batches leave half a percent of the earlier statistics.
_STATISTICS_BATCHES = 50


@dataclass
class Progress:
    """How far training got. `curve` holds means over windows of updates."""

    step: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)
    window: list[dict[str, float]] = field(default_factory=list)
    divergence: str | None = None
    # Under `keep: best`, the update whose weights are kept. Under `patience`, whether that has run out.
    kept_update: int | None = None
    stopped_early: bool = False
    spending: Spending = field(default_factory=Spending)

    def close_window(self) -> dict[str, float]:
        # A recipe need not log a scalar in every update.
        names = dict.fromkeys(name for row in self.window for name in row)
        columns = {name: [row[name] for row in self.window if name in row] for name in names}
        means = {name: math.fsum(values) / len(values) for name, values in columns.items()}
        self.curve.append({"step": self.step, **means})
        self.window = []
        return means


def fit(
    network: Network,
    objective: Objective,
    examples: Examples,
    settings: Training,
    seed: int,
    checkpoint: Checkpoint | None = None,
    on_step: Callable[[int, int], None] | None = None,
    *,
    level_rows: LevelRows | None = None,
    validation: Validation | None = None,
    on_curve: CurveListener | None = None,
    on_step_is_due: Callable[[int, int, int], bool] = lambda before, spent, limit: True,
    measures_costs: bool = False,
) -> Progress:
    """Train `network` in place, and leave it in eval mode, with the weights and the segments that are to be tested.

    Every random draw depends only on `seed` and the update's number. So all variants see the same
    batches, and a resumed run repeats an uninterrupted one bit for bit on the CPU.

    `on_step(step, total)` is called after each update, counted from 1, and before that update's checkpoint.
    It sees the weights that would be tested, and `on_step_is_due` can save the cost of making them.
    That gets what was spent of the `Budget` before and after the update, and its limit.

    With `measures_costs`, or with a length in `flops`, the result's `spending` has a meter.
    """
    for key in () if validation else settings.keys_that_need_validation():
        raise InputError(f"`{key}` needs validation data")
    network.iteration = replace(network.iteration, segments=settings.segments_in_testing())
    trainer = _Trainer(network, objective, examples, settings, seed, level_rows)
    state, budget = trainer.state, trainer.budget
    saved = state.restore(checkpoint) if checkpoint else None
    if saved:
        progress = replace(Progress(**saved), spending=Spending.from_dict(saved["spending"]))
    else:
        progress = Progress(spending=Spending(Meter() if measures_costs or settings.flops else None))
    budget.spending = progress.spending
    total = budget.total(progress.step)
    if saved:
        print(f"Resuming after update {progress.step} of {total}", flush=True)

    if on_curve:
        on_curve(progress.curve)

    network.train()
    listener = ON_UPDATE.get()
    bar = tqdm(total=total, initial=progress.step, unit="update", mininterval=5)
    with bar, checkpoint.listening() if checkpoint else nullcontext():
        while budget.spent < budget.limit and not progress.stopped_early:
            before, started = budget.spent, time.perf_counter()
            try:
                progress.window.append(trainer.update(progress.step))
            except _Diverged as divergence:
                progress.divergence = str(divergence)
                break
            progress.step += 1
            budget.advance(progress.step, time.perf_counter() - started)
            total = bar.total = budget.total(progress.step)
            previous = budget.end_of_window(_CURVE_POINTS)
            if previous is not None:
                bar.set_postfix(progress.close_window(), refresh=False)
                if validation and validation.is_due(previous, budget.spent, budget.limit):
                    _validate(validation, state, settings, progress)
                if on_curve:
                    on_curve(progress.curve)
            bar.update()
            if listener:
                listener(progress.step, total, progress.curve[-1].get("loss") if progress.curve else None)
            if on_step and on_step_is_due(before, budget.spent, budget.limit):
                with state.as_tested() if state.tests_other_weights else nullcontext():
                    on_step(progress.step, total)
                # It may have evaluated the network.
                network.train()
            if checkpoint and checkpoint.due():
                state.save(checkpoint, asdict(progress))
    state.load_final_weights()
    network.eval()
    return progress


def _validate(validation: Validation, state: TrainingState, settings: Training, progress: Progress) -> None:
    """Add validation scores to the curve's last point, and apply `keep` and `patience` to them."""
    curve = progress.curve
    with state.as_tested():
        curve[-1] |= validation()
        if settings.keep == "best" and best_point(curve, validation.metric) is curve[-1]:
            state.keep_weights()
            progress.kept_update = progress.step
    if settings.patience:
        progress.stopped_early = validations_since_best(curve, validation.metric) >= settings.patience


class _Diverged(Exception):
    """The loss or the gradient is not finite. That is reported as a result, not as an error."""


class _Trainer:
    """Makes single updates. The arguments are those of `fit`."""

    def __init__(
        self,
        network: Network,
        objective: Objective,
        examples: Examples,
        settings: Training,
        seed: int,
        level_rows: LevelRows | None,
    ) -> None:
        self.network, self.objective, self.settings, self.seed = network, objective, settings, seed
        self.budget = Budget(settings, len(examples), Spending())
        check_warmup(settings, len(examples))
        self._batches = Batches(examples, settings, seed, level_rows)
        self._task: Any = None
        if isinstance(objective, TaskObjective):
            self._task = objective.task
        elif settings.keys_that_need_a_task():
            key = settings.keys_that_need_a_task()[0]
            raise InputError(f"`{key}` needs the objective that task_objective() returns, not another function")
        with seeded("recipe", seed):
            self._recipes = build_recipes(settings)
            for recipe in self._recipes:
                recipe.begin(network, self._task)
        self._choosers = [recipe for recipe in self._recipes if overrides(recipe, "choose_levels")]
        self.state = TrainingState(network, self._recipes, settings, self._outer_weights, self._gather_statistics)

    def update(self, number: int) -> dict[str, float]:
        """Take optimiser step `number`, counted from 0, with the recipes' hooks. Return its scalars for the curve."""
        stored = self._stored_batch(number)
        update, loss, logged = self._compute_gradient(number, stored)
        rate = self.budget.rate(number)
        self.state.optimizer.step(rate, loss, lambda: self._compute_gradient(number, stored)[1])
        with torch.no_grad():
            self.network.project()
            for recipe in self._recipes:
                recipe.after_update(update)
        return {name: value.item() for name, value in {**logged, **update.logged}.items()}

    def _outer_weights(self) -> list[Tensor]:
        """Return the weights that Muon leaves to AdamW. Finding the input layer and the head needs a task's batch."""
        with seeded("outer weights"):
            batch = self._batches.get(0).to(device_of(self.network))
            return outer_weights(self.network, None if self._task is None else self._task.collate(batch).inputs)

    def _gather_statistics(self) -> None:
        """Run the network on training batches, so that BatchNorm's statistics fit its present weights."""
        with seeded("statistics", self.seed):
            for number in range(_STATISTICS_BATCHES):
                stored = self._batches.get(number).to(self.state.device)
                if self._task is None:
                    self.objective(stored)
                else:
                    self.network(self._task.collate(stored).inputs)

    def _stored_batch(self, number: int) -> Examples:
        batch, levels = number // self.settings.segments, None
        if self._choosers:
            seed_globals("levels", self.seed, batch)
            levels = self._batches.levels()
            for recipe in self._choosers:
                levels = recipe.choose_levels(levels, self.budget.share_before_batch(number))
        return self._batches.get(batch, levels)

    def _compute_gradient(self, number: int, stored: Examples) -> tuple[Update, Tensor, Mapping[str, Tensor]]:
        for weight in self.state.weights:
            weight.grad = None
        update = self._prepare(number, stored)
        # A recipe may freeze or unfreeze weights, which changes what a backward pass costs.
        trained = sum(weight.requires_grad for weight in self.state.weights)
        with self.budget.measuring(update.batch.inputs, update.start is None, trained):
            if isinstance(self.objective, TaskObjective):
                loss, logged = self.objective.evaluate(update, self._recipes)
            else:
                loss, logged = self.objective(update.batch)
            if not math.isfinite(loss.item()):
                raise _Diverged(f"the loss was not finite at update {number + 1}")
            with backward_in(self.network.iteration.precision):
                loss.backward()
        for weight in self.state.weights:
            # An embedding's may be sparse, which neither the norm nor most optimisers take.
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = weight.grad.to_dense()
        norm = _gradient_norm(self.state.weights)
        if not math.isfinite(norm.item()):
            raise _Diverged(f"the gradient was not finite at update {number + 1}")
        if self.settings.clip_norm:
            torch.nn.utils.clip_grads_with_norm_(self.state.weights, self.settings.clip_norm, norm)
        return update, loss.detach(), logged

    def _prepare(self, number: int, stored: Examples) -> Update:
        segment = number % self.settings.segments
        # A carried state fits only the inputs that it came from, so every segment must augment them alike.
        seed_globals("update", self.seed, number - segment)
        batch = stored.to(self.state.device)
        batch = batch if self._task is None else self._task.collate(batch)
        update = Update(self.network, self._task, batch, number, self.budget.total(number), segment, self.seed)
        with self.budget.measuring(batch.inputs, "prepare", segment > 0) if self._recipes else nullcontext():
            for recipe in self._recipes:
                recipe.prepare(update)
        if segment:
            seed_globals("update", self.seed, number)
        return update


def _gradient_norm(parameters: Sequence[Tensor]) -> Tensor:
    """Return what `get_total_norm` does, without its sorting by device, which slows a small cell's step."""
    gradients = [weight.grad for weight in parameters if weight.grad is not None]
    return torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients))) if gradients else torch.zeros(())


@contextmanager
def tensorboard_events(folder: Path) -> Iterator[CurveListener | None]:
    """Write events into `folder`, if the optional package is installed.

    Those of earlier attempts are deleted. A resumed run writes its points again from its checkpoint, so what was
    logged after that checkpoint, or with other settings, never shows.
    """
    shutil.rmtree(folder, ignore_errors=True)
    if find_spec("tensorboard") is None:
        yield None
        return
    from torch.utils.tensorboard import SummaryWriter

    written = 0

    def write(curve: Sequence[Mapping[str, float]]) -> None:
        nonlocal written
        for point in curve[written:]:
            for name in point.keys() - {"step"}:
                group = "validation" if name.startswith("validation_") else "training"
                writer.add_scalar(f"{group}/{name.removeprefix('validation_')}", point[name], point["step"])
        written = len(curve)
        writer.flush()

    # `purge_step` has a TensorBoard that is already running forget the earlier attempts too.
    with SummaryWriter(str(folder), purge_step=0) as writer:
        yield write
