"""The console of a run: notices, and below them one line of progress."""

import shutil
import sys
import threading
import time
from contextlib import suppress

from deqlab.planning.progress.outlook import Outlook, duration

# A file or a pipe gets whole lines, so it gets them seldom.
_SECONDS_BETWEEN_LINES = 30
_ERASE_LINE = "\r\033[K"


def progress_line(outlook: Outlook) -> str:
    record = outlook.record
    counts = {
        "running": len(outlook.running),
        "queued": outlook.queued,
        "failed": len(record.having("failed")),
        "diverged": sum(job.diverged for job in record.jobs),
    }
    asked = len(record.jobs) - len(record.having("left"))
    jobs = [f"{len(record.having('done')):,} of {asked:,} jobs done"]
    jobs += [f"{count:,} {state}" for state, count in counts.items() if count]
    elapsed = f"[{duration(outlook.now - record.started)}] {', '.join(jobs)}"
    if record.ended:
        return elapsed
    current = [f"{name}: {training}" for name, training in outlook.training.items()]
    return " | ".join([elapsed, outlook.time_left(), *current[:1]])


class Console:
    def __init__(self) -> None:
        self.is_terminal = sys.stderr.isatty()
        self._lock = threading.RLock()
        self._has_open_line = False
        self._last_line = -float("inf")

    def _write(self, text: str) -> None:
        # A closed terminal must not end the run.
        with self._lock, suppress(OSError):
            sys.stderr.write(_ERASE_LINE * self._has_open_line + text)
            sys.stderr.flush()
            self._has_open_line = bool(text) and not text.endswith("\n")

    def clear(self) -> None:
        self._write("")

    def say(self, text: str) -> None:
        self._write(f"deqlab: {text}\n")

    def is_due(self) -> bool:
        return self.is_terminal or time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES

    def show(self, outlook: Outlook) -> None:
        line, self._last_line = progress_line(outlook), time.monotonic()
        is_rewritten = self.is_terminal and not outlook.record.ended
        self._write(line[: shutil.get_terminal_size().columns - 1] if is_rewritten else f"{line}\n")
