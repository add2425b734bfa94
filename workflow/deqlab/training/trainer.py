"""One update of the weights: from choosing the batch to the recipes' last word."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.network import Network
from deqlab.seeding import seed_globals, seeded
from deqlab.tasks.examples import Examples
from deqlab.training.batches import Batches, LevelRows, check_warmup, count_updates
from deqlab.training.measuring import device_of
from deqlab.training.muon import outer_weights
from deqlab.training.objective import Objective, TaskObjective
from deqlab.training.optimizer import learning_rate
from deqlab.training.recipe import Update, overrides
from deqlab.training.recipes import build_recipes
from deqlab.training.state import TrainingState

# So many batches leave half a percent of the earlier statistics, at BatchNorm's usual momentum.
_STATISTICS_BATCHES = 50


class Diverged(Exception):
    """Training cannot go on. That is a result, and no error."""


class Trainer:
    """The arguments are those of `fit`."""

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
        self.total, self._per_epoch = count_updates(settings, len(examples))
        check_warmup(settings, len(examples))
        self._batches = Batches(examples, settings, seed, level_rows)
        self._task: Any = None
        if isinstance(objective, TaskObjective):
            self._task = objective.task
        elif keys := settings.keys_that_need_a_task():
            raise InputError(f"`{keys[0]}` needs the objective that task_objective() returns, not another function")
        with seeded("recipe", seed):
            self._recipes = build_recipes(settings)
            for recipe in self._recipes:
                recipe.begin(network, self._task)
        self._choosers = [recipe for recipe in self._recipes if overrides(recipe, "choose_levels")]
        self.state = TrainingState(network, self._recipes, settings, self._outer_weights, self._pass_batches)

    def update(self, number: int) -> dict[str, float]:
        """Make the update `number`, counted from 0, and return its scalars for the curve."""
        stored = self._stored_batch(number)
        update, loss, logged = self._find_gradient(number, stored)
        rate = learning_rate(self.settings, number, self.total, self._per_epoch)
        self.state.optimizer.step(rate, loss, lambda: self._find_gradient(number, stored)[1])
        with torch.no_grad():
            self.network.project()
            for recipe in self._recipes:
                recipe.after_update(update)
        return {name: value.item() for name, value in {**logged, **update.logged}.items()}

    def _outer_weights(self) -> list[Tensor]:
        """Only a task says how to make the network's inputs from the stored examples."""
        with seeded("outer weights"):
            batch = self._batches.get(0).to(device_of(self.network))
            return outer_weights(self.network, None if self._task is None else self._task.collate(batch).inputs)

    def _pass_batches(self) -> None:
        with seeded("statistics", self.seed):
            for number in range(_STATISTICS_BATCHES):
                stored = self._batches.get(number).to(self.state.device)
                if self._task is None:
                    self.objective(stored)
                else:
                    self.network(self._task.collate(stored).inputs)

    def _stored_batch(self, number: int) -> Examples:
        batch, segment = divmod(number, self.settings.segments)
        levels = None
        if self._choosers:
            seed_globals("levels", self.seed, batch)
            levels = self._batches.levels()
            for recipe in self._choosers:
                levels = recipe.choose_levels(levels, (number - segment) / self.total)
        return self._batches.get(batch, levels)

    def _find_gradient(self, number: int, stored: Examples) -> tuple[Update, Tensor, Mapping[str, Tensor]]:
        for weight in self.state.weights:
            weight.grad = None
        update = self._prepare(number, stored)
        if isinstance(self.objective, TaskObjective):
            loss, logged = self.objective.evaluate(update, self._recipes)
        else:
            loss, logged = self.objective(update.batch)
        if not math.isfinite(loss.item()):
            raise Diverged(f"the loss was not finite at update {number + 1}")
        loss.backward()
        for weight in self.state.weights:
            # An embedding's may be sparse, which neither the norm nor most optimisers take.
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = weight.grad.to_dense()
        norm = _gradient_norm(self.state.weights)
        if not math.isfinite(norm.item()):
            raise Diverged(f"the gradient was not finite at update {number + 1}")
        if self.settings.clip_norm:
            torch.nn.utils.clip_grads_with_norm_(self.state.weights, self.settings.clip_norm, norm)
        return update, loss.detach(), logged

    def _prepare(self, number: int, stored: Examples) -> Update:
        segment = number % self.settings.segments
        # A carried state fits only the inputs that it came from, so every segment must augment them alike.
        seed_globals("update", self.seed, number - segment)
        batch = stored.to(self.state.device)
        batch = batch if self._task is None else self._task.collate(batch)
        update = Update(self.network, self._task, batch, number, self.total, segment, self.seed)
        for recipe in self._recipes:
            recipe.prepare(update)
        if segment:
            seed_globals("update", self.seed, number)
        return update


def _gradient_norm(parameters: Sequence[Tensor]) -> Tensor:
    """Return what `get_total_norm` does, without its sorting by device, which shows in a small cell's step."""
    gradients = [weight.grad for weight in parameters if weight.grad is not None]
    return torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients))) if gradients else torch.zeros(())
