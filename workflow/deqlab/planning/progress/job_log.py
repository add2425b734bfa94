"""What the end of a job's log says: how far training is, or why the job failed."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

_TAIL_BYTES = 4096
_MAX_CAUSE = 300
# The training loop's bar: ` 62%|███   | 806/1300 [00:12<00:07, 65.1update/s, loss=0.31]`. Some tqdm cut it short.
_BAR = re.compile(r"\| (\d+)/(\d+) \[[\d:]+<([\d:]+|\?),(?:[^\]]*? loss=([^,\]]+)[,\]])?")


@dataclass(frozen=True)
class Training:
    step: int
    total: int
    seconds_left: int | None
    loss: str | None

    def __str__(self) -> str:
        return f"update {self.step:,} of {self.total:,}" + (f", loss {self.loss}" if self.loss else "")


def _last_lines(log: Path) -> list[str]:
    try:
        with log.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return [line.strip() for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    except OSError:
        return []


def training_in(log: Path) -> Training | None:
    for line in reversed(_last_lines(log)):
        if "update" in line and (found := _BAR.search(line)):
            step, total, left, loss = found.groups()
            parts = [] if left == "?" else left.split(":")
            seconds = sum(int(part) * 60**power for power, part in enumerate(reversed(parts))) if parts else None
            return Training(int(step), int(total), seconds, loss)
    return None


def cause_in(log: Path) -> str:
    """Return our own last message, else the last exception, else nothing: a job that was killed leaves no word."""
    for line in reversed(_last_lines(log)):
        if found := re.search(r"deqlab: (.*)|^((?:\w+\.)*\w*(?:Error|Exception|Interrupt)\b.*)", line):
            return "".join(filter(str.isprintable, found[1] or found[2]))[:_MAX_CAUSE]
    return ""
