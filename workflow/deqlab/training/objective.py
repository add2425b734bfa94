"""What a network minimises."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.core.plugins import import_function
from deqlab.models.network import Network
from deqlab.models.policy import Settled
from deqlab.models.state import detached, flat
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task
from deqlab.training.recipe import Recipe, Update

# Returns the scalar to minimise, and scalars for the training curve, which are read after the backward pass.
Objective = Callable[[Examples], tuple[Tensor, Mapping[str, Tensor]]]
# extra_loss(network, batch, settled) returns a scalar, or one value for each example.
ExtraLoss = Callable[[Network, Examples, Settled], Tensor]


@dataclass(frozen=True)
class TaskObjective:
    """The task's mean loss and the further `terms`. It is an `Objective`, and one that recipes can take part in."""

    network: Network
    task: Task
    terms: Sequence[Recipe]

    def __call__(self, stored: Examples) -> tuple[Tensor, Mapping[str, Tensor]]:
        return self.evaluate(Update(self.network, self.task, self.task.collate(stored)))

    def evaluate(self, update: Update, recipes: Sequence[Recipe] = ()) -> tuple[Tensor, Mapping[str, Tensor]]:
        """Run the network on a prepared update, and complete that with the results."""
        recipes = (*self.terms, *recipes)
        update.run = self.network.begin(update.batch.inputs)
        update.settled = settled = update.run.settle(update.start, keep=any(each.uses_iterates for each in recipes))
        update.outputs = self.network.cell.readout(settled.state)
        loss = update.task_loss(update.outputs).mean()
        update.logged |= {"loss": loss, "iterations": settled.iterations.mean(dtype=torch.float32)}
        if settled.converged is not None:
            update.logged["converged"] = settled.converged.mean(dtype=torch.float32)
        for recipe in recipes:
            loss = _mean_term(recipe.loss(update, loss), len(update.batch), f"{type(recipe).__name__}.loss()")
        # A solver hands back a finite state for a failed sample, which would hide a wrecked model.
        loss = loss.masked_fill(settled.diverged.all(), float("nan"))
        return loss, ChainMap(settled.backward_log, update.logged)  # type: ignore[arg-type]


def task_objective(network: Network, task: Task, training: Training | None = None) -> TaskObjective:
    """Return the task's mean loss, with the progressive loss if the policy has that gradient, and `training`'s terms.

    The curve's `loss` leaves all further terms out.
    """
    training = training or Training()
    terms: list[Recipe] = []
    gradient = network.policy.gradient if isinstance(network.policy, FixedDepth) else None
    if gradient and gradient["method"] == "progressive":
        terms.append(ProgressiveLoss(gradient["weight"]))
    if training.penalty or training.jacobian_penalty:
        terms.append(Penalties(training.penalty, training.jacobian_penalty))
    if training.extra_loss:
        terms.append(ExtraTerm(import_extra_loss(training.extra_loss)))
    return TaskObjective(network, task, terms)


@dataclass
class ProgressiveLoss(Recipe):
    """Blends the loss at the full depth m with that after n steps without gradient and k with it (Bansal et al. 2022).

    n is uniform on 0..m − 1, and k on 1..m − n. The first n steps are those of the full pass, so they cost nothing.
    """

    weight: float
    uses_iterates = True

    def loss(self, update: Update, loss: Tensor) -> Tensor:
        depth = len(update.iterates)
        untracked = int(torch.randint(depth, ()))
        tracked = int(torch.randint(1, depth - untracked + 1, ()))
        start = detached(update.iterates[untracked - 1]) if untracked else update.start
        state = update.run.settle(start, FixedDepth(tracked)).state
        partial = update.task_loss(update.network.cell.readout(state)).mean()
        return (1 - self.weight) * loss + self.weight * partial


@dataclass
class Penalties(Recipe):
    """Adds `of_state`·mean(z²) and `of_jacobian`·‖J‖²_F/d, over the d real entries of the final state z.

    J is the last layer's Jacobian at z.
    """

    of_state: float
    of_jacobian: float

    def loss(self, update: Update, loss: Tensor) -> Tensor:
        real = update.network.cell.real_positions(update.batch.inputs)
        real_share = 1.0 if real is None else real.float().mean()
        if self.of_state:
            loss = loss + self.of_state * flat(update.settled.state).square().mean() / real_share
        if self.of_jacobian and not update.settled.diverged.all():
            loss = loss + self.of_jacobian * update.run.jacobian_penalty(update.settled).mean() / real_share
        return loss


@dataclass
class ExtraTerm(Recipe):
    """Adds the mean of a user's function."""

    function: ExtraLoss

    def loss(self, update: Update, loss: Tensor) -> Tensor:
        term = self.function(update.network, update.batch, update.settled)
        return loss + _mean_term(term, len(update.batch), "extra_loss")


def import_extra_loss(path: str) -> ExtraLoss:
    return import_function(path, "extra_loss", "(network, batch, settled)")


def _mean_term(term: Tensor, batch_size: int, source: str) -> Tensor:
    if not isinstance(term, Tensor) or term.shape not in ((), (batch_size,)):
        actual = f"shape {tuple(term.shape)}" if isinstance(term, Tensor) else type(term).__name__
        raise InputError(f"{source} must return a scalar tensor or one value for each example, not {actual}")
    return term.mean() if term.ndim else term
