"""From the cost of one job of each kind to what the run still needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from deqlab.commands.estimating.timing import Cost
from deqlab.commands.text_table import text_table
from deqlab.planning.job import SHARED, PlannedJob
from deqlab.planning.progress.outlook import duration
from deqlab.planning.progress.troubles import counted

# Tables, figures and the report need finished results, so they cannot be rehearsed. This is what one usually takes.
SUMMARY = Cost(seconds=3, memory_mb=600, disk_mb=0.5, device=None)
# What Snakemake and the interpreter add to each job, by whether torch is loaded already.
_START_SECONDS = {True: 0.4, False: 3.0}
# A checkpoint holds the weights and the optimiser's two moments, and is written beside the one before.
_CHECKPOINT_IN_MODELS = 6


def _size(megabytes: float) -> str:
    return f"{megabytes:,.0f} MB" if megabytes < 1024 else f"{megabytes / 1024:,.1f} GB"


@dataclass
class Need:
    jobs: int = 0
    untimed: int = 0
    seconds: float = 0
    memory_mb: float = 0
    disk_mb: float = 0

    def add(self, cost: Cost | None) -> None:
        self.jobs += 1
        self.untimed += cost is None
        if cost:
            self.seconds += cost.seconds
            self.memory_mb = max(self.memory_mb, cost.memory_mb)
            self.disk_mb += cost.disk_mb

    def cells(self) -> list[str]:
        figures = [f"{self.seconds / 3600:,.3f}", _size(self.memory_mb), _size(self.disk_mb)]
        if self.untimed == self.jobs:
            figures = ["?" for _ in figures]
        elif self.untimed:
            figures = [f"> {text}" for text in figures]
        return [f"{self.jobs:,}", *figures]


@dataclass
class Totals:
    """`seconds` has each timed job's, by its digest. `longest_chain` is the time that no number of cores can beat."""

    groups: dict[str, Need] = field(default_factory=lambda: defaultdict(Need))
    whole: Need = field(default_factory=Need)
    seconds: dict[str, float] = field(default_factory=dict)
    longest_chain: float = 0
    checkpoint_mb: float = 0

    @staticmethod
    def of(to_run: Iterable[PlannedJob], costs: Mapping[str, Cost], warm_start: bool) -> "Totals":
        """Each job of `to_run` stands after those that it reads from."""
        totals, ends = Totals(), dict[str, float]()
        for job in to_run:
            ends[job.name] = max((ends.get(name, 0) for name in job.reads), default=0)
            cost = SUMMARY if job.product == "summary" else costs.get(job.kind)
            if cost:
                cost = replace(cost, seconds=cost.seconds + _START_SECONDS[warm_start])
                totals.seconds[job.digest] = cost.seconds
                ends[job.name] += cost.seconds
                if job.product == "model":
                    totals.checkpoint_mb = max(totals.checkpoint_mb, _CHECKPOINT_IN_MODELS * cost.disk_mb)
            for need in (totals.groups[job.group], totals.whole):
                need.add(cost)
        totals.longest_chain = max(ends.values(), default=0)
        return totals

    def lines(self, slots: int) -> Iterator[str]:
        groups = sorted(self.groups.items(), key=lambda item: (item[0] == SHARED, item[0]))
        rows = [[name, *need.cells()] for name, need in (*groups, ("total", self.whole))]
        yield from text_table([["experiment", "jobs", "job hours", "peak memory of a job", "disk"], *rows])
        whole, at_once = self.whole, min(slots, self.whole.jobs)
        seconds = max(whole.seconds / slots, self.longest_chain)
        yield ""
        yield (
            f"With {counted(slots, 'job')} at a time, the run needs {'at least' if whole.untimed else 'about'} "
            f"{duration(seconds)} ({seconds / 3600:,.2f} hours), {_size(at_once * whole.memory_mb)} of memory "
            f"and {_size(whole.disk_mb + at_once * self.checkpoint_mb)} of disk."
        )


def about_untimed(to_run: Iterable[PlannedJob], obstacles: Mapping[str, str]) -> Iterator[str]:
    reasons = Counter(obstacles[job.kind] for job in to_run if job.kind in obstacles)
    return (f"Not timed, {counted(count, 'job')}: {reason}" for reason, count in reasons.items())
