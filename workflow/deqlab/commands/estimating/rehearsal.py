"""One job's rehearsal, in a process of its own: the real stage, under a budget."""

import os
import runpy
import sys
import time
from pathlib import Path
from typing import Any

from deqlab.core.budget import BUDGET, Budget
from deqlab.io.files import write_json

# This stage picks rows from the scores of all examples.
_NEEDS_ALL_BATCHES = {"deqlab.stages.gaps"}


def rehearse(stage: str, job: str, log: Path, data_scale: float, by_cpu_time: bool) -> None:
    """Write the seconds that the whole job would take beside its log. Its stamp has its peak memory."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    clock = time.process_time if by_cpu_time else time.perf_counter
    budget = Budget(clock, data_scale=data_scale, one_batch=stage not in _NEEDS_ALL_BATCHES)
    BUDGET.set(budget)
    _leave_out_compiling(budget)
    # As under `python -m`.
    sys.path.insert(0, str(Path.cwd()))
    sys.argv = [stage, job]
    started = budget.now()
    runpy.run_module(stage, run_name="__main__", alter_sys=True)
    write_json(seconds_path(log), budget.now() - started)


def seconds_path(log: Path) -> Path:
    return log.with_suffix(".seconds")


def _leave_out_compiling(budget: Budget) -> None:
    """A kernel is compiled once for an installation, and not in every job."""
    # The command's own process need not wait for numba.
    from numba.core.event import Listener, register

    class Compiling(Listener):  # type: ignore[misc]
        # One kernel's compilation starts those of the kernels that it calls.
        starts: list[float] = []

        def on_start(self, _: Any) -> None:
            self.starts.append(budget.clock())

        def on_end(self, _: Any) -> None:
            started = self.starts.pop()
            if not self.starts:
                budget.skipped_seconds -= budget.clock() - started

    register("numba:compile", Compiling())
