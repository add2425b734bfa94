"""How long a training lasts, in updates or in FLOPs, and how much of that is spent."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.flops import Meter
from deqlab.training.batches import count_updates
from deqlab.training.optimizer import learning_rate


@dataclass
class Spending:
    """What a training has used so far.

    Attributes:
        meter: The work of its updates, or None if that is not measured.
        seconds: The time that they took.
        spent: In the budget's unit: now, when the present batch began, when the warm-up ended, and at the curve's
            latest point.
    """

    meter: Meter | None = None
    seconds: float = field(default=0.0, compare=False)
    spent: dict[str, int] = field(default_factory=lambda: dict.fromkeys(("now", "batch", "warmup", "point"), 0))

    @staticmethod
    def from_dict(saved: Mapping[str, Any]) -> "Spending":
        return Spending(saved["meter"] and Meter(**saved["meter"]), saved["seconds"], saved["spent"])


class Budget:
    """A training ends with the update that brings `spent` to `limit`. Both count FLOPs or updates, as `settings` do."""

    def __init__(self, settings: Training, n_examples: int, spending: Spending) -> None:
        self.settings, self.spending = settings, spending
        updates, self._per_epoch = count_updates(settings, n_examples)
        self.limit = math.ceil(settings.flops or updates)

    def measuring(self, inputs: Tensor, *conditions: object) -> AbstractContextManager[None]:
        """Count the block's work on a batch of `inputs`, if this training is measured. See `Meter.measuring`."""
        return self.spending.meter.measuring(inputs, *conditions) if self.spending.meter else nullcontext()

    @property
    def _at(self) -> dict[str, int]:
        return self.spending.spent

    @property
    def spent(self) -> int:
        return self._at["now"]

    def share_before_batch(self, step: int) -> float:
        """Return the share that was spent when the batch of update `step` began, so that all its segments agree."""
        return (self._at["batch"] if self.settings.flops else step - step % self.settings.segments) / self.limit

    def total(self, step: int) -> int:
        """Return the number of updates in all. For FLOPs, it follows from the cost of the `step` updates so far."""
        if not self.settings.flops:
            return self.limit
        return -(-step * self.limit // self.spent) if step else self.settings.warmup_steps + 2

    def rate(self, step: int) -> float:
        """Return the learning rate of update `step`, counted from 0."""
        undecayed = self.settings.warmup_steps if self.settings.decay_after_warmup else 0
        total: float = self.total(step)
        if self.settings.flops and step > undecayed:
            # The length at which this update lies as far into the decay as the FLOPs do.
            start = self._at["warmup"] if undecayed else 0
            total = undecayed + (step - undecayed) * (self.limit - start) / max(self.spent - start, 1)
        return learning_rate(self.settings, step, total, self._per_epoch)

    def advance(self, step: int, seconds: float) -> None:
        """Note that update `step`, counted from 1, is over, and took `seconds`."""
        settings, meter = self.settings, self.spending.meter
        self.spending.seconds += seconds if meter else 0
        self._at["now"] = min(round(meter.flops()), self.limit) if settings.flops and meter else step
        if step % settings.segments == 0:
            self._at["batch"] = self.spent
        if step == settings.warmup_steps:
            self._at["warmup"] = self.spent
        check_has_flops(self.spent)
        if settings.flops and meter:
            try:
                settings.check_warmup(self.total(step))
            except ValueError as error:
                cost = f"{meter.flops() / step:.3g} for each update so far"
                raise InputError(f"with `flops` at {settings.flops:.3g}, and {cost}, {error}") from None

    def end_of_window(self, points: int) -> int | None:
        """If the curve, which has up to so many `points`, is due another, return what was spent at the one before."""
        previous, window = self._at["point"], math.ceil(self.limit / points)
        if self.spent // window == previous // window and self.spent < self.limit:
            return None
        self._at["point"] = self.spent
        return previous


def check_has_flops(spent: float) -> None:
    """Refuse a model whose updates would never use up a budget."""
    if not spent:
        raise InputError(
            "`flops` counts matrix products, convolutions and attention, and this model has none. Set `steps`."
        )
