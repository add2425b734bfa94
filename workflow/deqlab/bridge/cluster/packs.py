"""Packs: small jobs that share one submission. No pack may need a pack that needs it in turn.

A pack is a Snakemake group job. A plain group would add up its jobs' GPUs, and repeat them all after a failure.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from snakemake.iocontainers import ResourceList
from snakemake.jobs import GroupJob, GroupJobFactory
from snakemake.logging import logger
from snakemake_interface_logger_plugins.common import LogEvent

from deqlab.bridge.cluster.site import Partitions
from deqlab.bridge.cluster.slurm import FORGOTTEN
from deqlab.bridge.graph import Graph, has_stamp
from deqlab.experiments.run_config import BOUNDS
from deqlab.planning import saved_plan
from deqlab.planning.progress.reports import Outcome, read_report
from deqlab.planning.stamps import read_stamp

# Jobs that differ in any other resource need different allocations.
_SIZES = {"runtime", "_cores", "tmpdir", *(f"{size}{unit}" for size in ("mem", "disk") for unit in ("", "_mb", "_mib"))}
# SIGURG asks training for a checkpoint shortly before the time limit.
_EARLY_WARNING = "--signal=B:URG@30"
# A crash may be one node's fault. A second is the job's own.
_CRASHES_ALLOWED = 1


@dataclass(frozen=True, eq=False)
class Item:
    """A job that is to run, and those of them that it `needs`.

    Only items of one `kind` share a pack, and one without a kind joins none. A pack of this kind
    should ask for at most `budget` minutes, and may run `lanes` items at once.
    """

    needs: tuple["Item", ...] = ()
    kind: Hashable | None = None
    minutes: int = 0
    budget: int = 0
    lanes: int = 1


def width(pack: Sequence[Item]) -> int:
    """Return how many of a pack's items run at once."""
    needed = {source for item in pack for source in item.needs}
    return min(pack[0].lanes, sum(item not in needed for item in pack))


def minutes(pack: Sequence[Item]) -> int:
    """Return the time of a pack, whose items each stand after those that they need."""
    ends: dict[Item, int] = {}
    for item in pack:
        ends[item] = item.minutes + max((ends.get(source, 0) for source in item.needs), default=0)
    return max(*ends.values(), math.ceil(sum(item.minutes for item in pack) / width(pack)))


def packs_of(items: Sequence[Item]) -> list[list[Item]]:
    """Pack `items`, which each stand after those that they need.

    Items that need each other, as those of one seed do, form a chain. Chains then share a pack
    if they wait for the same packs, so that none starts later than it could.
    """
    chains = [chain for related in _related(items) for chain in _fitting(related)]
    packs: list[list[Item]] = []
    # An item's pack goes by the pack's first item.
    place = {item: item for item in items if item.kind is None}
    last_pack: dict[Hashable, list[Item]] = {}
    while chains:
        ready = [chain for chain in chains if _needs(chain) <= place.keys()]
        for chain in sorted(ready, key=minutes, reverse=True):
            key = chain[0].kind, frozenset(place[source] for source in _needs(chain))
            pack = last_pack.get(key)
            if pack is None or minutes(pack + chain) > max(chain[0].budget, minutes(pack)):
                pack = last_pack[key] = []
                packs.append(pack)
            pack += chain
            place |= dict.fromkeys(chain, pack[0])
        chains = [chain for chain in chains if chain[0] not in place]
    return packs


def _needs(chain: Sequence[Item]) -> set[Item]:
    return {source for item in chain for source in item.needs}.difference(chain)


def _related(items: Sequence[Item]) -> list[list[Item]]:
    """Group items by kind, and by how often the kind changes on the way to them. No path then returns to a group."""
    changes: dict[Item, int] = {}
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        counts = [changes[source] + (source.kind != item.kind) for source in item.needs if source in changes]
        if counts or item.kind is not None:
            changes[item] = max(counts, default=0)
        if item.kind is not None:
            groups[item.kind, changes[item]].append(item)
    return list(groups.values())


def _fitting(items: Sequence[Item]) -> Iterator[list[Item]]:
    """Yield the connected parts of `items`. From a part that is too long, its first items are split off."""
    for part in _connected(items):
        if len(part) == 1 or minutes(part) <= part[0].budget:
            yield part
        else:
            inside = set(part)
            yield from ([item] for item in part if inside.isdisjoint(item.needs))
            yield from _fitting([item for item in part if not inside.isdisjoint(item.needs)])


def _connected(items: Sequence[Item]) -> list[list[Item]]:
    leader: dict[Item, Item] = {}

    def root(item: Item) -> Item:
        while leader[item] is not item:
            item = leader[item]
        return item

    for item in items:
        leader[item] = item
        for source in filter(leader.__contains__, item.needs):
            leader[root(item)] = root(source)
    parts: dict[Item, list[Item]] = defaultdict(list)
    for item in items:
        parts[root(item)].append(item)
    return list(parts.values())


class Pack(GroupJob):  # type: ignore[misc]
    """One submission. `pending` lists the jobs that the next attempt runs, each after those that it needs.

    `nodes_at_fault` are those whose GPU was busy or broken in the last attempt.
    """

    def __init__(self, name: str, items: Mapping[Any, Item], graph: Graph, partitions: Partitions) -> None:
        super().__init__(name, frozenset(items), graph.workflow.global_resources)
        self.items, self.folder, self.partitions = items, graph.folder, partitions
        self.names = {job: graph.name(job.rule, job.wildcards_dict) for job in items}
        self.unfinished = self.pending = self._announced = list(items)
        self._before = {job: self._execution(job) for job in items}
        self._states: Counter[str] = Counter()
        self._last_attempts: dict[Any, float] = {}
        self.nodes_at_fault: set[str] = set()

    def _execution(self, job: Any) -> str | None:
        stamp = read_stamp(self.folder, self.names[job])
        return stamp.execution if stamp else None

    def _outcome(self, job: Any) -> Outcome | None:
        """Return how the job's latest attempt ended, or None if it has had none since the last review."""
        report = read_report(saved_plan.folder(), self.names[job], stale=self._last_attempts.get(job))
        if report is None:
            return None
        self._last_attempts[job] = report.began
        if report.outcome == "gpu_fault" and report.node:
            self.nodes_at_fault.add(report.node)
        return report.outcome

    def _with_dependents(self, jobs: Sequence[Any]) -> list[Any]:
        affected = {self.items[job] for job in jobs}
        for item in self.items.values():
            if not affected.isdisjoint(item.needs):
                affected.add(item)
        return [job for job, item in self.items.items() if item in affected]

    def review(self, state: str) -> None:
        """Find out what an attempt that ended in Slurm's `state` has left to do, and what is worth another."""
        self.unfinished = self._with_dependents(
            [job for job in self.unfinished if self._execution(job) in (None, self._before[job])]
        )
        self.nodes_at_fault = set()
        outcomes = {job: self._outcome(job) for job in self.pending}
        hopeless = [job for job in self.unfinished if job not in outcomes or outcomes[job] == "refused"]
        excluded = self._with_dependents(hopeless)
        self.pending = [job for job in self.unfinished if job not in excluded]
        if state in ("FAILED", FORGOTTEN) and "gpu_fault" in outcomes.values():
            state = "NODE_FAIL"
        elif state == "FAILED" and "interrupted" in outcomes.values():
            state = "CANCELLED"
        elif state == FORGOTTEN and "crashed" in outcomes.values():
            state = "FAILED"
        self._states[state] += 1
        if self._states["FAILED"] > _CRASHES_ALLOWED:
            self.pending = []

    @property
    def restart_times(self) -> int:
        """Preemption says nothing about the job, so it uses up no retry."""
        return int(super().restart_times) + self._states["PREEMPTED"] if self.pending else 0

    @property
    def name(self) -> str:
        return str(self.groupid)

    @property
    def resources(self) -> Any:
        jobs = self.pending or list(self.items)
        asked = dict(jobs[0].resources.items())
        asked["slurm_extra"] = f"{_EARLY_WARNING} {asked.get('slurm_extra', '')}".strip()
        asked["cpus_per_task"] = max(job.resources.get("cpus_per_task", job.threads) for job in jobs)
        if not _states_its_needs(jobs[0]):
            return ResourceList(fromdict=asked)
        items: dict[Item, Item] = {}
        for job in jobs:
            needs = tuple(items[source] for source in self.items[job].needs if source in items)
            items[self.items[job]] = replace(self.items[job], needs=needs, minutes=job.resources.runtime)
        timed, limits = list(items.values()), self.partitions.limits(asked.get("slurm_partition"))
        lanes = width(timed)
        memory = sum(sorted(job.resources.mem_mb for job in jobs)[-lanes:])
        sizes = {
            "runtime": min(minutes(timed), limits.minutes),
            # A retry must not ask for more than any node has.
            "mem_mb": memory if self.attempt == 1 else min(memory, limits.memory_mb),
            "cpus_per_task": lanes * asked["cpus_per_task"],
        }
        return ResourceList(fromdict=asked | sizes)

    def get_target_spec(self) -> list[Any]:
        return [spec for job in self.pending for spec in job.get_target_spec()]

    def get_wait_for_files(self) -> list[Path]:
        """A job that is given up must not hold up the others."""
        made = {path for job in self.pending for path in job.output}
        files = (path for job in self.pending for path in job.get_wait_for_files())
        return [path for path in dict.fromkeys(files) if path not in made]

    def register(self, external_jobid: str | None = None) -> None:
        """The allocation marks each job as incomplete while it runs. A mark from here would outlast a finished one."""

    async def postprocess(self, error: bool = False, **options: Any) -> None:
        """After a failure the finished jobs keep their files. The others have no stamp."""
        if not error:
            await super().postprocess(**options)

    def log_info(self) -> None:
        for job in self.pending:
            job.log_info()
        self._announced = self.pending

    def log_error(self, msg: str | None = None, **details: Any) -> None:
        """Blame no job that has finished, and none that only waited for a failed one."""
        for job in (job for job in self._announced if job not in self.unfinished):
            event = {"event": LogEvent.JOB_FINISHED, "job_id": job.jobid}
            logger.info(f"Finished before its pack failed: {self.names[job]}", extra=event)
        failed = {self.items[job] for job in self.unfinished}
        for job in self.unfinished:
            if failed.isdisjoint(self.items[job].needs):
                job.log_error(msg, **details)


class _Factory(GroupJobFactory):  # type: ignore[misc]
    def __init__(self, packs: Sequence[Pack]) -> None:
        super().__init__()
        self.packs = {pack.groupid: pack for pack in packs}

    def new(self, name: str, jobs: Any, resources: Any) -> Any:
        return self.packs[name] if name in self.packs else super().new(name, jobs, resources)


def pack_jobs(graph: Graph, partitions: Partitions) -> list[Pack]:
    """Put every queued job that has a stamp, and no `group` of the user's, into a pack."""
    dag = graph.workflow.dag
    items: dict[Any, Item] = {}

    def enter(job: Any) -> Item:
        if job not in items:
            needs = tuple(map(enter, sorted(filter(dag.needrun, dag.job_dependencies(job)), key=_in_order)))
            can_pack = has_stamp(job.rule) and not job.is_local and job.group is None
            items[job] = _item(job, needs, graph, partitions) if can_pack else Item(needs)
        return items[job]

    for job in sorted(dag.needrun_jobs(), key=_in_order):
        enter(job)
    jobs, packs = {item: job for job, item in items.items()}, []
    for members in packs_of(list(jobs)):
        first = jobs[members[0]]
        name = graph.name(first.rule, first.wildcards_dict).replace("/", ".")
        if len(members) > 1:
            name += f"+{len(members) - 1}"
        packs.append(Pack(name, {jobs[item]: item for item in members}, graph, partitions))
        for item in members:
            jobs[item].group = name
    dag.group_job_factory = _Factory(packs)
    dag.update_groups()
    dag.ready_jobs.difference_update(*(pack.jobs for pack in packs))
    dag.update_ready()
    return packs


def _in_order(job: Any) -> tuple[int, str, str, list[tuple[str, str]]]:
    seed = job.wildcards_dict.get("seed", "")
    return len(seed), seed, job.rule.name, sorted(job.wildcards_dict.items())


def _states_its_needs(job: Any) -> bool:
    return all(isinstance(job.resources.get(name), int) for name in ("runtime", "mem_mb"))


def _item(job: Any, needs: tuple[Item, ...], graph: Graph, partitions: Partitions) -> Item:
    if not _states_its_needs(job):
        return Item(needs, kind=job)
    asked, config = job.resources, graph.run.config
    shared = frozenset((name, value) for name, value in asked.items() if name not in _SIZES)
    return Item(
        needs,
        kind=(job.wildcards_dict.get("experiment", BOUNDS), graph.is_first(job.rule, job.wildcards_dict), shared),
        minutes=asked.runtime,
        budget=min(config.cluster.pack_minutes, partitions.limits(asked.get("slurm_partition")).minutes),
        lanes=config.compute.jobs_per_gpu if asked.get("gpu") else 1,
    )
