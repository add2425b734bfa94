"""Training under a budget: a few updates are timed, and stand for all."""

from collections.abc import Callable

from deqlab.config.training import Training
from deqlab.core.budget import Budget
from deqlab.training.measuring import Validation

_MOST_SNAPSHOTS = 1_000
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Rehearsal:
    """`total`, `on_step` and `validation` are those of `fit`."""

    def __init__(
        self,
        budget: Budget,
        settings: Training,
        total: int,
        on_step: Callable[[int, int], None] | None,
        validation: Validation | None,
    ) -> None:
        self.budget, self.total, self.on_step = budget, total, on_step
        self.real_total = total * budget.data_scale if settings.epochs else total
        self.segments, self.validation = settings.segments, validation
        self.started = 0.0

    def stand_in(self, number: int) -> int:
        """Return the update to make in place of `number`.

        Batches are spread evenly over training, since under a curriculum the first are the cheapest.
        """
        batch, segment = divmod(number, self.segments)
        return int(batch * _GOLDEN_RATIO % 1 * (self.total // self.segments)) * self.segments + segment

    def is_over(self, step: int) -> bool:
        """Say, after each update, whether enough were timed. If so, the time of the rest has been counted."""
        if step == 1:
            # The first update also sets things up, so it counts only once.
            self.started = self.budget.now()
            return False
        if step < self.total and self.budget.now() - self.started < self.budget.training_seconds:
            return False
        self.budget.scale_up(self.started, step - 1, self.real_total - 1)
        if self.validation:
            started = self.budget.now()
            self.validation()
            self.budget.scale_up(started, 1, min(self.validation.count, self.real_total))
        if self.on_step:
            # What it does at some updates, such as taking a snapshot, is part of the job's time and disk.
            marks = min(self.total, _MOST_SNAPSHOTS)
            for mark in range(1, marks + 1):
                self.on_step(mark, marks)
        return True
