"""What is running now, and how long the rest will take, going by the jobs that have been timed."""

import time
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from deqlab.planning.job import SHARED, PlannedJob
from deqlab.planning.progress.record import Record
from deqlab.planning.progress.reports import Training

# A lower limit tells something only if it covers most of the jobs that are left, and is no trifle.
_MOST_UNTIMED_SHARE, _LEAST_USEFUL_SECONDS = 0.2, 120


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
    def __init__(self, record: Record) -> None:
        self.record, self.now = record, time.time()
        self.running: list[PlannedJob] = []
        self.queued = 0
        self.training: dict[str, Training] = {}
        for job in record.having("started"):
            report = record.report_of(job)
            # A rule without a stamp reports nothing, so nobody knows whether it waits in a queue.
            if report or record.is_local or not job.stage:
                self.running.append(job)
            else:
                self.queued += 1
            if report and report.training:
                self.training[job.name] = report.training

    def _seconds_of_training(self, job: PlannedJob) -> tuple[float, float] | None:
        """Return the seconds in all and those left. Jobs that make no model train several, and report on one."""
        training = self.training.get(job.name)
        if job.product != "model" or training is None or training.seconds_per_update is None:
            return None
        rate = training.seconds_per_update
        return rate * training.total, rate * (training.total - training.step)

    def seconds_left(self) -> tuple[float, int]:
        """Return the time that the jobs still need, and how many of them it leaves out for want of any timing."""
        timed = [(job, job.seconds) for job in self.record.having("done") if job.seconds and not job.diverged]
        timed += [(job, found[0]) for job in self.running if (found := self._seconds_of_training(job))]
        of_kind = _means((job.kind, seconds) for job, seconds in timed)
        of_rule = _means(((job.rule, job.group), seconds) for job, seconds in timed)
        needs, untimed = [0.0], 0
        for job in self.record.having("waiting", "started"):
            whole = of_kind.get(job.kind) or job.expected or of_rule.get((job.rule, job.group))
            if training := self._seconds_of_training(job):
                needs.append(training[1])
            elif whole is not None:
                # Only a local job begins when it is handed over.
                spent = self.now - job.started if job.started and self.record.is_local else 0
                needs.append(max(whole - spent, 0))
            elif job.group != SHARED:
                untimed += 1
        at_once = self.record.slots or len(self.running) or 1
        return max(sum(needs) / at_once, *needs), untimed

    def time_left(self) -> str | None:
        """Return None while too little is known to say anything of use."""
        seconds, untimed = self.seconds_left()
        if not untimed:
            return f"about {duration(seconds)} left" if seconds >= 1 else None
        left = len(self.record.having("waiting", "started"))
        if untimed <= _MOST_UNTIMED_SHARE * left and seconds >= _LEAST_USEFUL_SECONDS:
            return f"at least {duration(seconds)} left"
        return None
