"""The console of a run: notices, and below them one line of progress."""

import shutil
import sys
import threading
import time
from collections.abc import Iterable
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
    parts = [f"[{duration(outlook.now - record.started)}] {', '.join(jobs)}"]
    if not record.ended:
        if time_left := outlook.time_left():
            parts.append(time_left)
        parts += [f"{name}: {training}" for name, training in outlook.training.items()][:1]
    return " | ".join(parts)


class Console:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._has_open_line = False
        self._last_line = -float("inf")

    def write(self, text: str) -> None:
        """Write over the line of progress."""
        # A closed terminal must not end the run.
        with self._lock, suppress(OSError):
            sys.stderr.write(_ERASE_LINE + text if self._has_open_line else text)
            sys.stderr.flush()
            self._has_open_line = not text.endswith("\n")

    def say(self, text: str) -> None:
        self.write(f"deqlab: {text}\n")

    def say_lines(self, lines: Iterable[str]) -> None:
        if text := "\n".join(lines):
            self.say(text)

    def is_due(self) -> bool:
        return sys.stderr.isatty() or time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES

    def show(self, outlook: Outlook) -> None:
        line, self._last_line = progress_line(outlook), time.monotonic()
        if sys.stderr.isatty() and not outlook.record.ended:
            self.write(line[: shutil.get_terminal_size().columns - 1])
        else:
            self.write(f"{line}\n")


CONSOLE = Console()
