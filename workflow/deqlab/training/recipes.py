"""The recipes that the keys of `train` switch on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor, nn

from deqlab.config.base import describe_error
from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.core.plugins import import_class, options_of, validated_options
from deqlab.models.state import State, detached
from deqlab.seeding import numpy_stream, seeded
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Level
from deqlab.training.derived import running_statistics
from deqlab.training.recipe import Recipe, Update


@dataclass
class Mixup(Recipe):
    """Blends each input with another of its batch, by its own λ ~ Beta(alpha, alpha) (Zhang et al. 2018).

    The losses on the two targets are blended, and not the targets, so any loss will do.
    """

    alpha: float

    def prepare(self, update: Update) -> None:
        inputs, targets = update.batch.inputs, update.batch.targets
        if not inputs.is_floating_point():
            raise InputError("`mixup` blends inputs, and this task's are tokens, which have nothing between them")
        # A stream of its own for each batch: all variants and all segments see the same blends.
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
    """Tests an exponential moving average of the weights, and of the running statistics of BatchNorm and its kin.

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


def build_recipes(settings: Training) -> list[Recipe]:
    """Return the recipes in the order of their calls. The average comes last, to see what the user's did."""
    recipes: list[Recipe] = []
    if settings.curriculum:
        recipes.append(Curriculum(settings.curriculum))
    if settings.mixup:
        recipes.append(Mixup(settings.mixup))
    if settings.segments > 1:
        recipes.append(DeepSupervision(settings.segments))
    if settings.recipe:
        recipes.append(_build_own(settings.recipe))
    if settings.ema:
        recipes.append(Averaging(settings.ema))
    return recipes


def _build_own(component: Mapping[str, Any]) -> Recipe:
    with seeded("import"):
        kind = import_class(component["class"], Recipe)
    try:
        options = validated_options(kind, options_of(component))
    except ValidationError as error:
        raise InputError(describe_error(error, "recipe")) from None
    return kind(**dict(options))
