"""What a job tells its controller while it runs: how far its training is, and how it ended."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Literal

from pydantic import BaseModel

from deqlab.core.errors import GpuFault, InputError, Interrupted
from deqlab.core.signals import stop_signals
from deqlab.core.updates import ON_UPDATE
from deqlab.io.files import write_text

_SECONDS_BETWEEN_REPORTS = 2
_LONGEST_MESSAGE = 600

# A job that is killed stays `running`. `refused` means bad input, so a retry would fail too.
Outcome = Literal["running", "done", "refused", "interrupted", "crashed", "gpu_fault"]


class TrainingProgress(BaseModel):
    step: int
    total: int
    loss: float | None = None
    seconds_per_update: float | None = None

    def __str__(self) -> str:
        position = f"update {self.step:,} of {self.total:,}"
        return position if self.loss is None else f"{position}, loss {self.loss:.3g}"


class JobReport(BaseModel):
    """`began` is in seconds since the epoch, and tells one attempt from another. `node` is Slurm's name for it."""

    began: float
    node: str | None = None
    outcome: Outcome = "running"
    message: str = ""
    training: TrainingProgress | None = None


def report_path(plan: Path, job: str) -> Path:
    return plan / "reports" / f"{job}.json"


def read_report(plan: Path, job: str, stale: float | None = None) -> JobReport | None:
    """Return the job's report, unless it has none, or only that of the attempt which began at `stale`."""
    try:
        report = JobReport.model_validate_json(report_path(plan, job).read_bytes())
    except (OSError, ValueError):
        return None
    return None if report.began == stale else report


class _Reporter:
    def __init__(self, path: Path | None) -> None:
        self.path, self.report = path, JobReport(began=time.time(), node=os.environ.get("SLURMD_NODENAME"))
        self._written = time.monotonic()
        # The rate is taken from the end of the first update on, since that one also compiles and allocates.
        self._first_update, self._first_time, self._last_update = 0, 0.0, sys.maxsize

    def write(self) -> None:
        self._written = time.monotonic()
        # On a full disk the job's own files will fail too, and say more.
        with suppress(OSError):
            if self.path:
                write_text(self.path, self.report.model_dump_json())

    def end(self, outcome: Outcome, message: str = "") -> None:
        on_one_line = "".join(filter(str.isprintable, " ".join(message.split())))
        self.report.outcome, self.report.message = outcome, on_one_line[:_LONGEST_MESSAGE]
        self.write()

    def on_update(self, step: int, total: int, loss: float | None) -> None:
        now = time.monotonic()
        # Some jobs train several networks, one after another.
        if step <= self._last_update:
            self._first_update, self._first_time = step, now
        self._last_update = step
        if now - self._written >= _SECONDS_BETWEEN_REPORTS:
            timed = step - self._first_update
            rate = (now - self._first_time) / timed if timed else None
            self.report.training = TrainingProgress(step=step, total=total, loss=loss, seconds_per_update=rate)
            self.write()

    def on_signal(self, number: int, _: FrameType | None) -> None:
        self.end("interrupted", f"stopped by a signal ({signal.Signals(number).name})")
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


@contextmanager
def reporting(plan: Path | None, job: str) -> Iterator[None]:
    """Keep the job's report while the block runs. Bad input ends the process with one message, and no traceback."""
    reporter = _Reporter(report_path(plan, job) if plan else None)
    reporter.write()
    ON_UPDATE.set(reporter.on_update)
    for number in stop_signals():
        signal.signal(number, reporter.on_signal)
    try:
        yield
    except (InputError, Interrupted) as error:
        reporter.end("interrupted" if isinstance(error, Interrupted) else "refused", str(error))
        sys.exit(f"deqlab: {error}")
    except GpuFault as error:
        reporter.end("gpu_fault", str(error))
        sys.exit(f"deqlab: {error}")
    except Exception as error:
        reporter.end("crashed", f"{type(error).__name__}: {error}")
        raise
    reporter.end("done")
