"""The part of a run that only the first Snakemake process does: judging jobs, and writing their tickets."""

import os
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from snakemake.io import ancient

from deqlab.bridge.benchmarks import correct_benchmark
from deqlab.bridge.file_times import restore_order
from deqlab.bridge.graph import Graph, Job
from deqlab.bridge.invocation import CURRENT
from deqlab.bridge.resources import compute_for
from deqlab.bridge.roster import Roster
from deqlab.bridge.scheduler import keep_one_timer
from deqlab.bridge.watcher import Watcher
from deqlab.commands.estimating.plan import WHOLE_PLAN, Plan
from deqlab.config.loading import as_overlay
from deqlab.config.resolved import Resolved
from deqlab.core.errors import InputError
from deqlab.core.project import COMMAND_FILE, SCRATCH
from deqlab.io import full_disk
from deqlab.io.files import write_text
from deqlab.planning import notices, saved_plan
from deqlab.planning.digests import Checksums, digest_of
from deqlab.planning.ledger import Ledger
from deqlab.planning.sources import Publication, RunFolder, open_sources
from deqlab.planning.stamps import Stamp, read_stamp
from deqlab.stages import warm_server, warm_start

# Rewritten at every start, and an input of every job: `ancient` while the job's stamp matches, and
# newer than its outputs when it does not. So a change reruns a job even after .snakemake/ is lost.
CLOCK = SCRATCH / "clock"
# Snakemake leaves a file alone when the rule that makes it has an input that nothing can make.
NEVER_MADE = SCRATCH / "this job is kept as it is, with the files that it has"
_OUTDATED_REPORT = "report.outdated.html"
_SECONDS_TO_OBJECT = 10


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit on bad input or a full disk. Snakemake would add a traceback to anything raised."""
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, InputError) else error.__context__
        if isinstance(error, OSError) and full_disk.is_about_space(str(error)):
            cause = InputError(full_disk.advice(error.filename or Path.cwd()))
        if not isinstance(cause, InputError):
            raise
        _say(str(cause))
        os._exit(2)


def _say(text: str) -> None:
    print(f"deqlab: {text}", file=sys.stderr, flush=True)


class Controller:
    def __init__(self, run: Resolved, graph: Graph, checksums: Checksums) -> None:
        self.run, self.graph = run, graph
        own = RunFolder(run.config.folder, checksums)
        self.ledger = Ledger(run, own, open_sources(run, graph, own))
        self.started: list[Job] | None = None
        self.last: Job
        self.watcher = Watcher(graph.workflow, graph.folder, lambda: Roster(graph, self.ledger, self.last))

    def settle(self, last: Job) -> list[Path]:
        self.last = last
        self.ledger.settle(last)
        self.ledger.own.checksums.save()
        if asked := os.environ.get(saved_plan.ASKED_VARIABLE):
            self._answer(*asked.split(" ", 1))
        os.environ[saved_plan.FOLDER_VARIABLE] = str((SCRATCH / "tickets" / uuid4().hex[:8]).absolute())
        write_text(CLOCK, str(time.time_ns()))
        restore_order(last, self.ledger, CLOCK.stat().st_mtime_ns - 10**9)
        for line in notices.about_sources(self.ledger, last):
            _say(line)
        return [
            path
            for job in self._to_fetch()
            for path in (job.outputs["stamp"], *(self.graph.folder / name for name in sorted(self.ledger[job].files)))
        ]

    def _to_fetch(self) -> list[Job]:
        return [job for job in self.last.ancestry.values() if self.ledger[job].to_fetch]

    def verdict(self, rule: Any, wildcards: Mapping[str, str]) -> Any:
        """Return the input that makes Snakemake agree with the job's stamp."""
        if self.graph.reading:
            return []
        with plain_errors():
            job = self.graph.job(rule, dict(wildcards.items()))
            finished = self.ledger[job].stamp is not None
        if self.ledger.is_kept(job) or (finished and self.run.config.partial and job.settings.product != "summary"):
            return str(NEVER_MADE)
        return ancient(str(CLOCK)) if finished else str(CLOCK)

    def damaged(self) -> list[Path]:
        jobs = (self.graph.jobs.get(name) for name in self.ledger.own.damaged if not self.run.config.partial)
        return [job.outputs["stamp"] for job in jobs if job]

    def _starting(self, workflow: Any) -> list[Job]:
        # A dry run has marked them all as finished.
        planned = (job for job in workflow.dag.needrun_jobs(exclude_finished=False) if self.graph.settings_of(job.rule))
        return [self.graph.job(job.rule, job.wildcards_dict) for job in planned]

    def on_start(self, workflow: Any) -> None:
        """Warn, save the config, set aside a report that will no longer describe it, and write the tickets."""
        keep_one_timer(workflow.scheduler)
        starting = self.started = self._starting(workflow)
        self.ledger.own.upgrade_stamps()
        if warning := notices.about_retraining(self.ledger, starting):
            _say(warning)
            if sys.stderr.isatty():
                _say(f"Starting in {_SECONDS_TO_OBJECT} seconds. Ctrl-C keeps everything as it is.")
                time.sleep(_SECONDS_TO_OBJECT)
        write_text(self.graph.folder / "config.yaml", as_overlay(self.run.config))
        if starting:
            write_text(self.graph.folder / COMMAND_FILE, f"{CURRENT}\n")
        page = self.last.outputs["page"]
        if page.exists() and (
            not self.ledger[self.last].stamp or any(job.name in self.last.ancestry for job in starting)
        ):
            page.replace(page.with_name(_OUTDATED_REPORT))
        self._write_tickets(list(self.graph.jobs.values()))
        if self.run.config.compute.warm_start:
            warm_server.start(self.run.config.compute.threads)
        self.watcher.start(self._slots(workflow))

    def _slots(self, workflow: Any) -> int | None:
        """Return how many jobs run at once. A queue, or the GPUs, make that known only as they run."""
        if not workflow.local_exec or "local_gpu" in workflow.global_resources:
            return None
        return max(workflow.cores // self.run.config.compute.threads, 1)

    def on_finish(self) -> None:
        for job in (self.started or []) if warm_start.VARIABLE in os.environ else ():
            if job.benchmark and job.benchmark.exists() and (stamp := read_stamp(self.graph.folder, job.name)):
                correct_benchmark(job.benchmark, stamp)
        if (page := self.last.outputs["page"]).exists():
            page.with_name(_OUTDATED_REPORT).unlink(missing_ok=True)
        shutil.rmtree(os.environ[saved_plan.FOLDER_VARIABLE], ignore_errors=True)

    def on_exit(self, workflow: Any) -> None:
        """Snakemake calls no handler in a dry run, or when there is nothing to do."""
        is_dry = self.started is None and workflow.dag is not None
        if is_dry and (warning := notices.about_retraining(self.ledger, self._starting(workflow))):
            _say(warning)
        self.watcher.end()
        if (page := self.last.outputs["page"]).exists() and (self.started is not None or self.ledger[self.last].stamp):
            print(f"Report: {page}", file=sys.stderr)

    def _answer(self, stage: str, name: str) -> None:
        """Write the ticket of a stage that is run by hand, or those for an estimate, and end this process."""
        if stage == WHOLE_PLAN:
            saved_plan.write("plan", plan := Plan.of(self.last, self.ledger))
            self._write_tickets([self.graph.jobs[job.name] for job in plan.samples().values()])
            os._exit(0)
        jobs = {job.name: job for job in self.last.ancestry.values() if job.stage == stage}
        if name not in jobs:
            raise InputError(f"there is no job {name!r}. This stage has: {', '.join(jobs) or 'none'}")
        self.ledger.own.upgrade_stamps()
        self._write_tickets([jobs[name]])
        os._exit(0)

    def _write_tickets(self, jobs: list[Job]) -> None:
        saved_plan.write("run", self.run)
        saved_plan.write("fetches", saved_plan.Fetches(jobs=list(map(self._fetch, self._to_fetch()))))
        for job in jobs:
            entry, settings = self.ledger[job], job.stored_settings
            outputs = {role: path for role, path in job.outputs.items() if role != "stamp"}
            stamp = Stamp(
                job=job.name,
                digest=entry.digest,
                config_digest=digest_of(settings),
                code_digest=job.code.digest,
                settings=settings,
                lineage=dict(job.lineage()),
                code=job.code.digests,
            )
            ticket = saved_plan.Ticket(
                stamp=stamp,
                wildcards=dict(job.wildcards),
                labels=job.settings.labels(job.wildcards) or {},
                folder=self.graph.folder,
                compute=compute_for(self.run.config, job.wildcards),
                paths={**job.named_inputs, **outputs},
                outputs=list(outputs.values()),
                upstream=self._needed(job),
                code_roots=job.code_roots,
                uncovered=job.settings.uncovered,
                code_files=job.code.files,
                is_current=entry.stamp is not None,
            )
            saved_plan.write(f"jobs/{job.name}", ticket)

    def _needed(self, job: Job) -> dict[str, saved_plan.Needed]:
        return {
            source.name: saved_plan.Needed(
                digest=(self.ledger[source].stamp or self.ledger[source]).digest,
                files=[path for path in source.outputs.values() if path in job.reads],
                stage=source.stage,
                is_data=source.settings.product == "data",
                is_reused=self.ledger[source].source is not None,
            )
            for source in job.upstream
        }

    def _fetch(self, job: Job) -> saved_plan.Fetch:
        entry = self.ledger[job]
        assert entry.stamp
        assert entry.source
        return saved_plan.Fetch(
            stamp=entry.stamp,
            source=entry.source.folder,
            files=sorted(entry.files),
            leftovers=list(job.outputs.values()),
            labels=(job.settings.labels(job.wildcards) or {}) if isinstance(entry.source, Publication) else None,
        )
