"""A budget cuts a job's long loops short, and counts the time that they would have taken.

`deqlab estimate` rehearses jobs under one, and throws their results away. A real job has none.
"""

from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Budget:
    """`data_scale` is how many times more training examples the real job has.

    With `one_batch`, the first batch of a set of examples stands for all.
    """

    clock: Callable[[], float]
    training_seconds: float = 0.3
    data_scale: float = 1
    one_batch: bool = True
    skipped_seconds: float = 0

    def now(self) -> float:
        """Read the clock as if nothing had been skipped."""
        return self.clock() + self.skipped_seconds

    def scale_up(self, started: float, done: float, whole: float) -> None:
        """Count the rest of `whole` units of work, of which `done` were done since `started`."""
        if done:
            self.skipped_seconds += (self.now() - started) * (whole / done - 1)


BUDGET: ContextVar[Budget | None] = ContextVar("budget", default=None)


def within_budget(items: Collection[T], few: int) -> Iterator[T]:
    """Yield all `items`. Under a budget the first `few` stand for all."""
    budget = BUDGET.get()
    if budget is None:
        yield from items
        return
    started = budget.now()
    yield from islice(items, few)
    budget.scale_up(started, min(few, len(items)), len(items))
