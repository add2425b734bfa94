"""The jobs of a run as it starts: those that are finished, those that Snakemake will start, and the rest."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from deqlab.bridge.graph import Graph, Job
from deqlab.core.project import SCRATCH
from deqlab.io.files import read_json
from deqlab.planning.ledger import Ledger
from deqlab.planning.progress.record import JobRecord, Record, State, group_of, kind_of
from deqlab.planning.stamps import read_stamp

# What `deqlab estimate` foresaw: seconds by the digest of the job.
ESTIMATES = SCRATCH / "estimates.json"


class Roster:
    """`by_id` holds the jobs that are to start, under Snakemake's numbers."""

    def __init__(self, graph: Graph, ledger: Ledger, last: Job) -> None:
        self.graph, self.ledger = graph, ledger
        self.by_id: dict[int, JobRecord] = {}
        self._expected: Mapping[str, float] = {}
        with suppress(OSError, ValueError):
            self._expected = read_json(ESTIMATES)
        self.jobs = {job.name: self._describe(job, "done") for job in last.ancestry.values() if ledger[job].stamp}
        missing = [graph.jobs[name] for name in ledger.run.missing]
        self.jobs |= {job.name: self._describe(job, "left") for job in (*missing, *ledger.to_run(last))}
        self.read_outcomes(self.jobs.values())

    def _describe(self, job: Job, state: State) -> JobRecord:
        entry = self.ledger[job]
        # A reused job was timed on some other machine.
        own = None if entry.source or (entry.stamp and entry.stamp.source) else entry.stamp
        return JobRecord(
            name=job.name,
            group=group_of(job.wildcards),
            kind=kind_of(job.name, job.wildcards),
            state=state,
            trains=job.settings.product == "model",
            log=f"logs/{job.name}.log",
            seconds=own.seconds if own and state == "done" else None,
            expected=self._expected.get(entry.digest),
        )

    def plan(self, dag: Any) -> None:
        folder = self.graph.folder
        earlier = Record.read(folder)
        for failed in earlier.having("failed") if earlier else ():
            if failed.name in self.jobs and self.jobs[failed.name].state == "left":
                self.jobs[failed.name] = failed
        # A rule such as `all` only names files.
        for planned in (job for job in dag.needrun_jobs() if not job.rule.norun):
            wildcards = planned.wildcards_dict
            if self.graph.settings_of(planned.rule):
                job = self._describe(self.graph.job(planned.rule, wildcards), "waiting")
            else:
                name = "/".join([planned.rule.name, *wildcards.values()])
                job = JobRecord(name=name, kind=kind_of(name, wildcards))
            job.log = _relative(Path(planned.log[0]), folder) if planned.log else None
            self.jobs[job.name] = self.by_id[dag.jobid(planned)] = job

    def has_new_stamp(self, job: JobRecord) -> bool:
        made, stamp = self.graph.jobs.get(job.name), read_stamp(self.graph.folder, job.name)
        # The ledger remembers the stamps as they were at the start.
        before = self.ledger.own.stamp(job.name)
        return bool(made and stamp and (before is None or before.execution != stamp.execution))

    def seconds_of(self, job: JobRecord) -> float | None:
        """The stamp leaves out the time in a queue."""
        stamp = read_stamp(self.graph.folder, job.name)
        return stamp.seconds if stamp else None

    def read_outcomes(self, jobs: Iterable[JobRecord]) -> None:
        for job in jobs:
            made = self.graph.jobs.get(job.name)
            # A trial that diverges only loses its search.
            if job.state == "done" and made and "outcome" in made.outputs and "trial" not in made.wildcards:
                with suppress(OSError, ValueError):
                    outcome = read_json(made.outputs["outcome"])
                    job.diverged, job.note = outcome["status"] == "diverged", outcome["reason"]


def _relative(log: Path, folder: Path) -> str:
    return os.fspath(log.relative_to(folder) if log.is_relative_to(folder) else log.absolute())
