"""Cutting a stage's long loops short, while a clock counts the time that they would have taken.

This replaces functions of other modules and makes their results worthless, so it is only for a process that is
thrown away. It works for any stage that trains through `fit` and goes through examples with `Examples.batches`.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from numba.core.event import Listener, register

from deqlab.bounds import constants
from deqlab.config.training import Training
from deqlab.tasks.examples import Examples
from deqlab.training import loop

# Training is timed for this long, after a first update that also sets things up.
_TRAINING_SECONDS = 0.3
_MOST_SNAPSHOTS = 1_000
# From about this many sequences on, the time of a batch is in proportion to its size.
_MOST_SEQUENCES = 50


class Clock:
    """Reads as if nothing had been skipped."""

    def __init__(self, real: Callable[[], float]) -> None:
        self.real, self.skipped = real, 0.0

    def __call__(self) -> float:
        return self.real() + self.skipped


class _Compiling(Listener):  # type: ignore[misc]
    def __init__(self, clock: Clock) -> None:
        self.clock, self.depth, self.started = clock, 0, 0.0

    def on_start(self, _: object) -> None:
        self.started, self.depth = self.started if self.depth else self.clock.real(), self.depth + 1

    def on_end(self, _: object) -> None:
        self.depth -= 1
        self.clock.skipped -= 0 if self.depth else self.clock.real() - self.started


def leave_out_compiling(clock: Clock) -> None:
    """A kernel is compiled once for an installation, and not in every job."""
    register("numba:compile", _Compiling(clock))


class _Enough(Exception):
    pass


def shorten_training(clock: Clock, data_scale: float) -> None:
    """`data_scale` is how many times more examples the real job has."""
    whole = loop.fit

    def fit(
        network: Any,
        objective: Any,
        examples: Examples,
        settings: Training,
        seed: int,
        checkpoint: Any = None,
        on_step: Any = None,
    ) -> loop.Progress:
        times: list[float] = []

        def time_update(step: int, total: int) -> None:
            times.append(clock())
            if step > 1 and (step == total or times[-1] - times[0] >= _TRAINING_SECONDS):
                updates = total * (data_scale if settings.epochs else 1)
                clock.skipped += (times[-1] - times[0]) / (step - 1) * (updates - step)
                marks = min(total, _MOST_SNAPSHOTS)
                for mark in range(marks) if on_step else ():
                    on_step(mark + 1, marks)
                raise _Enough

        with suppress(_Enough):
            return whole(network, objective, examples, settings, seed, None, time_update)
        network.eval()
        return loop.Progress(step=len(times))

    loop.fit = fit


def shorten_batches(clock: Clock) -> None:
    """The first batch stands for all."""
    whole = Examples.batches

    def batches(examples: Examples, size: int) -> Iterator[Examples]:
        are_sequences = examples.inputs.ndim == 2 and not examples.inputs.is_floating_point()
        first, started = examples[: min(size, _MOST_SEQUENCES) if are_sequences else size], clock()
        yield from whole(first, size)
        clock.skipped += (clock() - started) * (len(examples) / len(first) - 1 if len(first) else 0)

    Examples.batches = batches  # type: ignore[method-assign, assignment]


def shorten_draws(clock: Clock) -> None:
    # It must find the shortened `fit`.
    from deqlab.bounds import certificate

    certificate.draw_errors = _with_few_draws(certificate.draw_errors, 50, clock)
    constants.estimated_constants = _with_few_draws(constants.estimated_constants, 3, clock)


def _with_few_draws(whole: Callable[..., Any], few: int, clock: Clock) -> Any:
    def shortened(*arguments: Any, **options: Any) -> Any:
        given = inspect.signature(whole).bind(*arguments, **options).arguments
        draws, started = min(given["draws"], few), clock()
        result = whole(**given | {"draws": draws})
        clock.skipped += (clock() - started) * (given["draws"] / draws - 1)
        return result

    return shortened
