"""Commands with a deadline. A GPU that hangs cannot be interrupted from within, so all work on it is done in these."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from deqlab.core.environment import job_environment
from deqlab.core.project import ROOT

_SHOWN_LINES = 30


class Failure(Exception):
    """A part of the check failed. The message is Markdown."""


class Command:
    """A running `python -m ...`, whose output goes to files named after `log`.

    If it `prints_markdown`, that is kept whole. Of all other output, only the end is shown, and only on failure.
    """

    def __init__(self, arguments: tuple[str, ...], folder: Path, log: Path, prints_markdown: bool) -> None:
        self.printed, self.errors = log.with_suffix(".md"), log.with_suffix(".log")
        with self.printed.open("w") as printed, self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-m", *arguments],
                cwd=folder,
                env=job_environment(),
                stdin=subprocess.DEVNULL,
                stdout=printed if prints_markdown else errors,
                stderr=errors,
                start_new_session=True,
            )

    def output(self, deadline: float) -> str:
        """Return what it printed. Raise Failure with that if it fails, or runs past `deadline` on `time.monotonic`."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(deadline - time.monotonic(), 0))
        status = self.process.poll()
        self.stop()
        printed, errors = (path.read_text(errors="replace").strip() for path in (self.printed, self.errors))
        if status == 0:
            return printed
        last_lines = "\n".join(errors.splitlines()[-_SHOWN_LINES:])
        late = 'Its time ran out. To allow more: `make gpu-check ARGS="--minutes 20"`' if status is None else ""
        raise Failure("\n\n".join(filter(None, [printed, last_lines and f"```\n{last_lines}\n```", late])))

    def stop(self) -> None:
        """Kill it and all that it started. A process that is stuck in the driver would outlast any wait."""
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)


class Commands(ExitStack):
    """Starts commands, and stops those that are left at the end. `scratch` is a folder for their files."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.scratch = scratch

    def start(self, name: str, *arguments: str, folder: Path = ROOT, prints_markdown: bool = False) -> Command:
        command = Command(arguments, folder, self.scratch / name, prints_markdown)
        self.callback(command.stop)
        return command
