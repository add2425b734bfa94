"""Recipes, which hook into the training loop: their interface, and those that the keys of `train` switch on."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import torch
from pydantic import ValidationError
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase

from deqlab.config.base import describe_error
from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.core.plugins import import_class, options_of, validated_options
from deqlab.models.network import Network
from deqlab.models.passes import Pass
from deqlab.models.policy import Settled
from deqlab.models.state import State, detached
from deqlab.seeding import numpy_stream, seeded
from deqlab.tasks.checks import check_tensors
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Level, Task

# What the loop itself puts into the curve.
LOOP_SCALARS = ("step", "loss", "iterations", "converged", "backward_iterations", "backward_converged")


@dataclass
class Update:
    """One update of the weights, as recipes see it.

    Attributes:
        network: The network that is trained.
        task: The task, with its loss.
        batch: The examples, collated and on the network's device.
        number: The update's number, from 0 to `total` − 1.
        total: The number of updates in this training. Under `flops` it is an estimate, such that `number / total` is
            the share that is spent.
        segment: The update's number within its batch, from 0, under deep supervision.
        seed: The seed of this training.
        start: The state to begin from, or None for the network's usual one.
        blend: Under mixup, each example's share in its blended input, and the row of the example that has the rest.
        run: The pass that gave the outputs. Like the next two, it exists only after `Recipe.prepare`.
        settled: What the policy returned.
        outputs: The network's outputs.
        logged: The scalars for the training curve, by name.
    """

    network: Network
    task: Task
    batch: Examples
    number: int = 0
    total: int = 1
    segment: int = 0
    seed: int = 0
    start: State | None = None
    blend: tuple[Tensor, Tensor] | None = None
    run: Pass = field(init=False)
    settled: Settled = field(init=False)
    outputs: Tensor = field(init=False)
    logged: dict[str, Tensor] = field(default_factory=dict)

    def task_loss(self, outputs: Tensor) -> Tensor:
        """Return the task's loss of each example's `outputs`. Under mixup, it blends the losses on both targets."""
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
        """Add `value`, a number or the mean of a tensor, to the training curve under `name`."""
        if not isinstance(name, str) or name in LOOP_SCALARS or name.startswith("validation_"):
            raise InputError(
                f"a recipe cannot log {name!r}: choose a name other than {', '.join(LOOP_SCALARS)} and validation_…"
            )
        self.logged[name] = torch.as_tensor(value).detach().mean(dtype=torch.float64)


class Recipe:
    """A way to train. A subclass overrides any of these methods, which are listed in the order of their calls.

    The constructor takes the recipe's options as annotated keyword arguments, which the config sets.
    A recipe's attributes are its state, and are checkpointed. Those that are an `nn.Module` or an `nn.Parameter`
    when `begin` returns are also trained, but are no part of the saved model.

    Attributes:
        uses_iterates: Set it to True in the class to read `Update.iterates`. Keeping them costs memory, and costs a DEQ
            further calls of the cell.
    """

    uses_iterates: ClassVar[bool] = False

    def begin(self, network: Network, task: Task) -> None:
        """Set up what depends on `network` or `task`. A resumed run calls this too, and then restores the state."""

    def choose_levels(self, levels: list[Level], done: float) -> list[Level]:
        """Return the training `levels` that the next batch may hold, when the share `done` of training is over."""
        return levels

    def transform_batch(self, update: Update) -> Examples:
        """Return the examples to train on in place of `update.batch`: augmented, or freshly drawn.

        It is called once for each batch, before mixup, and all of the batch's segments get the result. That must be in
        collated form, and may lie on any device. The global random generators are seeded for the batch.
        """
        return update.batch

    def prepare(self, update: Update) -> None:
        """Change `update` before the network runs, such as its `start`. It is called for each segment.

        The global random generators give the same numbers here in all segments of one batch.
        """

    def loss(self, update: Update, loss: Tensor) -> Tensor:
        """Return what to minimise in `update`: a scalar, or one value for each example. `loss` is the scalar so far."""
        return loss

    def after_update(self, update: Update) -> None:
        """Act once `update` has changed the weights. Autograd is off, and the gradients are still there."""

    def tested_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the state dict to validate, snapshot and save in place of `weights`, which must stay as they are.

        With `ema`, they are the average.
        """
        return weights


def overrides(recipe: Recipe, method: str) -> bool:
    return getattr(type(recipe), method) is not getattr(Recipe, method)


@dataclass
class TransformedBatch(Recipe):
    """Calls `transform` at a batch's first segment, and holds the result until its last."""

    transform: Callable[[Update], None]
    segments: int
    held: tuple[Tensor, Tensor] | None = None

    def prepare(self, update: Update) -> None:
        if self.held is None:
            # By the batch's number, so that variants see the same batches whatever their segments.
            with seeded("transform", update.seed, update.number // self.segments):
                self.transform(update)
            self.held = update.batch.inputs.detach(), update.batch.targets.detach()
        # Copies, since a cell or another recipe may work in place.
        update.batch = Examples(*(part.clone() for part in self.held))

    def after_update(self, update: Update) -> None:
        if update.segment == self.segments - 1:
            self.held = None


def _transform_batch(recipes: Sequence[Recipe], update: Update) -> None:
    for recipe in recipes:
        batch = recipe.transform_batch(update)
        try:
            check_tensors(batch)
        except ValueError as error:
            raise InputError(f"{type(recipe).__name__}.transform_batch() must give what a task does: {error}") from None
        update.batch = batch.to(update.batch.inputs.device)


@dataclass
class Mixup(Recipe):
    """Blends each input with another of its batch, with a separate λ ~ Beta(alpha, alpha) (Zhang et al. 2018).

    The losses on the two targets are blended, and not the targets, so any loss will do.
    """

    alpha: float

    def prepare(self, update: Update) -> None:
        inputs, targets = update.batch.inputs, update.batch.targets
        if not inputs.is_floating_point():
            raise InputError("`mixup` blends inputs, and this task's are tokens, which have nothing between them")
        # One stream for each batch: all variants and all segments see the same blends.
        stream = numpy_stream("mixup", update.seed, update.number - update.segment)
        shares = torch.from_numpy(stream.beta(self.alpha, self.alpha, len(inputs))).to(inputs)
        partners = torch.from_numpy(stream.permutation(len(inputs))).to(inputs.device)
        of_inputs = shares.view(-1, *[1] * (inputs.ndim - 1))
        update.batch = Examples(of_inputs * inputs + (1 - of_inputs) * inputs[partners], targets)
        update.blend = shares, partners


@dataclass
class DeepSupervision(Recipe):
    """Each of a batch's `segments` starts from the detached state in which the one before ended."""

    segments: int
    carried: State | None = None

    def prepare(self, update: Update) -> None:
        update.start = self.carried

    def after_update(self, update: Update) -> None:
        is_last = update.segment == self.segments - 1
        self.carried = None if is_last else detached(update.settled.state)


@dataclass
class Curriculum(Recipe):
    """Levels join in order at even intervals. The last does so once `share` of training is over."""

    share: float

    def choose_levels(self, levels: list[Level], done: float) -> list[Level]:
        if len(levels) < 2:
            raise InputError("a `curriculum` needs at least two `train_levels`")
        # The allowance keeps rounding from delaying a level by an update.
        return levels[: 1 + math.floor((len(levels) - 1) * done / self.share + 1e-9)]


class Averaging(Recipe):
    """Tests an exponential moving average of the weights, and of BatchNorm's and InstanceNorm's statistics.

    Other buffers, such as masks and counters, have no meaningful average and keep their last value.

    As with Adam's moments, it is corrected for its start, so the untrained weights have no part in it.
    """

    def __init__(self, decay: float) -> None:
        self.decay = decay
        self.average: dict[str, Tensor] = {}

    def after_update(self, update: Update) -> None:
        share = (1 - self.decay) / (1 - self.decay ** (update.number + 1))
        statistics = set(map(id, running_statistics(update.network)))
        for name, tensor in update.network.state_dict(keep_vars=True).items():
            is_weight = isinstance(tensor, nn.Parameter) and (tensor.is_floating_point() or tensor.is_complex())
            if not is_weight and id(tensor) not in statistics:
                continue
            # In half precision, a step of the average would be rounded away.
            present = tensor.detach().to(torch.promote_types(tensor.dtype, torch.float32))
            average = self.average.get(name)
            if average is None:
                self.average[name] = present.clone()
            else:
                # Interpolating would turn a constant mask's −∞ into NaN.
                torch.where(present.isinf(), present, average.lerp_(present, share), out=average)

    def tested_weights(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        return weights | {name: average.to(weights[name].dtype, copy=True) for name, average in self.average.items()}


def running_statistics(network: nn.Module) -> list[Tensor]:
    """Return the means and variances that BatchNorm and InstanceNorm keep up to date."""
    norms = [module for module in network.modules() if isinstance(module, _NormBase) and module.training]
    return [buffer for norm in norms for buffer in (norm.running_mean, norm.running_var) if buffer is not None]


def build_recipes(settings: Training) -> list[Recipe]:
    """Return the recipes in the order of their calls. The average comes last, after the user's recipes have acted."""
    of_user = list(map(_build_users_recipe, settings.recipes()))
    transforming = [recipe for recipe in of_user if overrides(recipe, "transform_batch")]
    recipes: list[Recipe] = []
    if transforming:
        recipes.append(TransformedBatch(partial(_transform_batch, transforming), settings.segments))
    if settings.curriculum:
        recipes.append(Curriculum(settings.curriculum))
    if settings.mixup:
        recipes.append(Mixup(settings.mixup))
    if settings.segments > 1:
        recipes.append(DeepSupervision(settings.segments))
    recipes += of_user
    if settings.ema:
        recipes.append(Averaging(settings.ema))
    return recipes


def _build_users_recipe(component: Mapping[str, Any]) -> Recipe:
    with seeded("import"):
        kind = import_class(component["class"], Recipe)
    try:
        options = validated_options(kind, options_of(component))
    except ValidationError as error:
        raise InputError(describe_error(error, "recipe")) from None
    return kind(**dict(options))
