"""The interface of a recipe: a way to train, which hooks into the one training loop."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor

from deqlab.core.errors import InputError
from deqlab.models.network import Network
from deqlab.models.passes import Pass
from deqlab.models.policy import Settled
from deqlab.models.state import State
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Level, Task

# What the loop itself puts into the curve.
LOOP_SCALARS = ("step", "loss", "iterations", "converged", "backward_iterations", "backward_converged")


@dataclass
class Update:
    """One update of the weights, as recipes see it.

    `number` counts from 0 up to `total` − 1, and `segment` from 0 within one batch. `batch` is collated, and on the
    network's device. `start` is the state to begin from, or None for the policy's own.
    """

    network: Network
    task: Task
    batch: Examples
    number: int = 0
    total: int = 1
    segment: int = 0
    seed: int = 0
    start: State | None = None
    # Under mixup: each example's share in its own input, and the row of the example that has the rest.
    blend: tuple[Tensor, Tensor] | None = None

    # These exist once the network has run, which is after `Recipe.prepare`.
    run: Pass = field(init=False)
    settled: Settled = field(init=False)
    outputs: Tensor = field(init=False)

    logged: dict[str, Tensor] = field(default_factory=dict)

    def task_loss(self, outputs: Tensor) -> Tensor:
        """Return the task's loss of each example. Under mixup, that is the blend of its two."""
        loss = self.task.loss(outputs, self.batch.targets)
        if self.blend is None:
            return loss
        shares, partners = self.blend
        return shares * loss + (1 - shares) * self.task.loss(outputs, self.batch.targets[partners])

    @property
    def iterates(self) -> Sequence[State]:
        """The state after each application of the cell, with its gradient."""
        if not self.settled.iterates:
            raise InputError("iterates are kept only for a recipe whose class sets `uses_iterates = True`")
        return self.settled.iterates

    def log(self, name: str, value: Tensor | float) -> None:
        """Add a number, or the mean of a tensor, to the training curve."""
        if not isinstance(name, str) or name in LOOP_SCALARS or name.startswith("validation_"):
            raise InputError(
                f"a recipe cannot log {name!r}: choose a name other than {', '.join(LOOP_SCALARS)} and validation_…"
            )
        self.logged[name] = torch.as_tensor(value).detach().mean(dtype=torch.float64)


class Recipe:
    """A subclass overrides any of these methods, which are listed in the order of their calls.

    The constructor takes the recipe's options as annotated keyword arguments, which the config sets.
    A recipe's attributes are its state, and are checkpointed. Those that are an `nn.Module` or an `nn.Parameter`
    when `begin` returns are also trained, but are no part of the saved model.
    """

    # Keeping them costs memory, and a DEQ further calls of the cell.
    uses_iterates: ClassVar[bool] = False

    def begin(self, network: Network, task: Task) -> None:
        """Set up what depends on the network or the task. A resumed run calls this too, and then restores the state."""

    def choose_levels(self, levels: list[Level], done: float) -> list[Level]:
        """Return the training levels that the next batch may hold, when the share `done` of training is over."""
        return levels

    def prepare(self, update: Update) -> None:
        """Change `update.batch` or `update.start` before the network runs.

        The global random generators give the same numbers here in all segments of one batch.
        """

    def loss(self, update: Update, loss: Tensor) -> Tensor:
        """Return what to minimise: a scalar, or one value for each example. `loss` is the scalar so far."""
        return loss

    def after_update(self, update: Update) -> None:
        """Act once the weights have changed. Autograd is off, and the gradients are still there."""

    def tested_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the state dict to validate, snapshot and save in place of `weights`, which must stay as they are.

        With `ema`, they are the average.
        """
        return weights


def overrides(recipe: Recipe, method: str) -> bool:
    return getattr(type(recipe), method) is not getattr(Recipe, method)
