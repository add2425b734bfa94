"""What is running now, and how long the rest will take, going by the jobs that have been timed."""

import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from deqlab.planning.progress.job_log import Training, training_in
from deqlab.planning.progress.record import SHARED, JobRecord, Record


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"


def _means(timed: Iterable[tuple[object, float]]) -> dict[object, float]:
    found = defaultdict(list)
    for key, seconds in timed:
        found[key].append(seconds)
    return {key: fmean(values) for key, values in found.items()}


class Outlook:
    def __init__(self, record: Record, folder: Path) -> None:
        self.record, self.now = record, time.time()
        self.running = [job for job in record.having("started") if job.has_begun(folder)]
        self.queued = len(record.having("started")) - len(self.running)
        logs = {job.name: training_in(folder / job.log) for job in self.running if job.log}
        self.training: dict[str, Training] = {name: found for name, found in logs.items() if found}

    def _left_by_its_bar(self, job: JobRecord) -> int | None:
        """Other jobs train several networks, and the bar tells of one."""
        return self.training[job.name].seconds_left if job.trains and job.name in self.training else None

    def _timed(self) -> list[tuple[JobRecord, float]]:
        timed = [(job, job.seconds) for job in self.record.having("done") if job.seconds and not job.diverged]
        for job in self.running:
            if (left := self._left_by_its_bar(job)) and (bar := self.training[job.name]).step < bar.total:
                timed.append((job, left * bar.total / (bar.total - bar.step)))
        return timed

    def seconds_left(self) -> tuple[float, int]:
        """Return the time that the jobs still need, and how many of them it leaves out for want of any timing."""
        timed = self._timed()
        of_kind = _means((job.kind, seconds) for job, seconds in timed)
        of_rule = _means(((job.rule, job.group), seconds) for job, seconds in timed)
        needs, untimed = [0.0], 0
        for job in self.record.having("waiting", "started"):
            whole = of_kind.get(job.kind) or job.expected or of_rule.get((job.rule, job.group))
            if (left := self._left_by_its_bar(job)) is not None:
                needs.append(left)
            elif whole is not None:
                # Only a local job begins when it is handed over.
                spent = self.now - job.started if job.started and self.record.slots else 0
                needs.append(max(whole - spent, 0))
            elif job.group != SHARED:
                untimed += 1
        return max(sum(needs) / (self.record.slots or len(self.running) or 1), *needs), untimed

    def time_left(self) -> str:
        seconds, untimed = self.seconds_left()
        if seconds < 1:
            return "time left not known yet" if untimed else "nearly done"
        return f"{'at least' if untimed else 'about'} {duration(seconds)} left"
