"""Keeping Snakemake's scheduler idle between jobs."""

import threading
from typing import Any


def keep_one_timer(scheduler: Any) -> None:
    """Let each timer of the scheduler replace the one before.

    For its rate limit, Snakemake sets a timer after every round of scheduling, and that timer starts another round.
    So each finished job adds a round a second for good, and a few hundred of them fill a core.
    """
    pending: list[threading.Timer] = []

    def wake_after(seconds: float) -> None:
        if pending:
            pending.pop().cancel()
        pending.append(threading.Timer(seconds, scheduler._open_jobs.release))
        pending[0].start()

    scheduler._schedule_reevalutation = wake_after
