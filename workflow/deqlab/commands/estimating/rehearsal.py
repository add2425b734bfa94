"""One job's rehearsal, in a process of its own: the real stage, with its long loops cut short."""

import os
import runpy
import sys
import time
from pathlib import Path

from deqlab.io.files import write_json

# This stage picks rows from the scores of all examples.
_NEEDS_ALL_BATCHES = {"deqlab.stages.gaps"}


def rehearse(stage: str, job: str, log: Path, data_scale: float, by_cpu_time: bool) -> None:
    """Write the seconds that the whole job would take beside its log. Its stamp has its peak memory."""
    from deqlab.commands.estimating import shortcuts

    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    clock = shortcuts.Clock(time.process_time if by_cpu_time else time.perf_counter)
    started = clock()
    shortcuts.leave_out_compiling(clock)
    shortcuts.shorten_training(clock, data_scale)
    shortcuts.shorten_draws(clock)
    if stage not in _NEEDS_ALL_BATCHES:
        shortcuts.shorten_batches(clock)
    # As under `python -m`.
    sys.path.insert(0, str(Path.cwd()))
    sys.argv = [stage, job]
    runpy.run_module(stage, run_name="__main__", alter_sys=True)
    write_json(seconds_path(log), clock() - started)


def seconds_path(log: Path) -> Path:
    return log.with_suffix(".seconds")
