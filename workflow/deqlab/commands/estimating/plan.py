"""The jobs of a run, as its controller hands them to `deqlab estimate`."""

from pathlib import Path

from pydantic import BaseModel

from deqlab.bridge.graph import Job
from deqlab.config.job import Product
from deqlab.planning.ledger import Ledger
from deqlab.planning.progress.record import group_of, kind_of

# In place of the stage that a controller is asked about.
WHOLE_PLAN = "(plan)"


class PlannedJob(BaseModel):
    """A job that is not `to_run` is finished or not needed. `downloads` are the markers of data that it waits for."""

    name: str
    kind: str
    group: str
    stage: str
    digest: str
    product: Product
    to_run: bool
    is_here: bool
    upstream: list[str]
    downloads: list[Path]


class Plan(BaseModel):
    """Each job stands after those that it reads from."""

    jobs: dict[str, PlannedJob]

    @staticmethod
    def of(last: Job, ledger: Ledger) -> "Plan":
        to_run = {job.name for job in ledger.to_run(last)}
        jobs = {
            name: PlannedJob(
                name=name,
                kind=kind_of(name, job.wildcards),
                group=group_of(job.wildcards),
                stage=job.stage,
                digest=ledger[job].digest,
                product=job.settings.product,
                to_run=name in to_run,
                is_here=bool(ledger[job].stamp) and all(map(Path.exists, job.outputs.values())),
                upstream=[source.name for source in job.upstream],
                downloads=[path for path in job.reads if path.name == ".complete" and not path.exists()],
            )
            for name, job in last.ancestry.items()
        }
        return Plan(jobs=jobs)

    def samples(self) -> dict[str, PlannedJob]:
        """Return one job of each kind that is to run, and of each kind whose files those need."""
        found: dict[str, PlannedJob] = {}

        def add(job: PlannedJob) -> None:
            if job.kind not in found:
                for source in (self.jobs[name] for name in job.upstream if not self.jobs[name].is_here):
                    add(source)
                found[job.kind] = job

        for job in self.jobs.values():
            if job.to_run and job.product != "summary":
                add(job)
        return found
