"""The part of a run that only the first Snakemake process does: planning, and following the jobs."""

import functools
import os
import shutil
import socket
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from snakemake.io import IOFile

from deqlab.analysis import primary_tests
from deqlab.bridge import clock, events, placement, workarounds
from deqlab.bridge.command_line import CURRENT, all_cores, given_options
from deqlab.bridge.events import plain_errors
from deqlab.bridge.graph import Graph, Wildcards, has_stamp
from deqlab.bridge.resources import check_local_gpus
from deqlab.core.errors import InputError
from deqlab.core.gpus import visible_gpus
from deqlab.core.project import COMMAND_FILE, ESTIMATES, SCRATCH
from deqlab.io.files import link_or_copy, read_json, write_text
from deqlab.migrations.stamps import Converter
from deqlab.planning import backups, saved_plan
from deqlab.planning.code import check_bytecode_by_content
from deqlab.planning.config_files import as_overlay
from deqlab.planning.digests import Checksums
from deqlab.planning.job import PlannedJob, kind_of
from deqlab.planning.planner import Planner, needed_for, to_run
from deqlab.planning.progress.console import CONSOLE, list_diverged
from deqlab.planning.progress.record import RunRecord, is_alive, lock_run
from deqlab.planning.progress.tracker import Tracker, note_divergence
from deqlab.planning.sources import RunFolder, open_sources
from deqlab.planning.stamps import read_stamp
from deqlab.stages.support import warm_start

_OUTDATED_REPORT = "report.outdated.html"
_SECONDS_TO_CANCEL = 10
# In a dry run, Snakemake takes several milliseconds to describe each job.
_MOST_JOBS_IN_DRY_RUN = 5_000
# With any of these settings, Snakemake would run other jobs than the planner's.
_SELECTING = ("targets", "target_jobs", "batch", "forceall", "forcetargets", "forcerun", "until", "omit_from")


class Controller:
    def __init__(self, graph: Graph, checksums: Checksums) -> None:
        self.graph, self.workflow, self.run, self.folder = graph, graph.workflow, graph.run, graph.folder
        workarounds.pause_garbage_collection()
        self.options, self.earlier = given_options(), RunRecord.read(self.folder)
        self.local_gpus = len(visible_gpus()) if self.run.config.compute.gpus and self.options.is_local else 0
        if self.local_gpus:
            # Not --cores, so that the same config always gets the same devices here.
            self.run.too_small_for_gpus = placement.too_small_for_gpus(self.run, all_cores(), self.local_gpus)
        is_alone = not (self.earlier and is_alive(self.earlier, self.folder))
        if is_alone:
            backups.put_back(self.folder)
        run_folder = RunFolder(self.folder, checksums, Converter(self.run, graph.jobs))
        self.planner = Planner(self.run, run_folder, open_sources(self.run.config, run_folder))
        self.planner.is_forced = self.options.forces(self.folder, graph.rule_of)
        self.tracker: Tracker | None = None
        self.has_succeeded = False
        self._reasons = functools.cache(self._find_reasons)
        self.last: PlannedJob
        self.page: Path
        # A controller that was killed could not tell Snakemake's records of the jobs that went on to finish.
        self._unconfirmed: set[str] = set()
        if self.earlier and not self.earlier.ended and is_alone:
            self._unconfirmed = {job.name for job in self.earlier.having("waiting", "started")}

    def settle(self, last: PlannedJob) -> list[Path]:
        """Judge all that `last` needs, and return the files that `reuse` must bring."""
        self.last, self.page = last, self.folder / last.outputs["page"]
        self.options.refuse_misleading(
            [rule.name for rule in self.graph.rules], self.run.config.compute.threads, self.folder
        )
        self._prepare_primary_claims()
        self.planner.settle(last)
        self.planner.own.checksums.save()
        self._check_devices()
        if os.environ.get(saved_plan.ASKED_VARIABLE):
            self._only_save_plan(os.environ[saved_plan.ASKED_VARIABLE])
        os.environ[saved_plan.FOLDER_VARIABLE] = str((SCRATCH / "plans" / uuid4().hex[:8]).absolute())
        if self.options.deletes_outputs:
            lock_run(self.folder, saved_plan.folder())
        workarounds.add_handlers(self.workflow, self.on_start, self.on_success)
        clock.correct_reasons(self._reasons)
        write_text(clock.CLOCK, str(time.time_ns()))
        clock.restore_file_times(last, self.folder, clock.CLOCK.stat().st_mtime_ns - 10**9)
        for line in self.planner.notes_on_sources(last):
            CONSOLE.say(line)
        fetched = (job for job in last.ancestry.values() if job.to_fetch)
        return [self.folder / name for job in fetched for name in (job.outputs["stamp"], *job.result_files)]

    def _check_devices(self) -> None:
        if self.run.config.partial or (self.options.is_local and not self.local_gpus):
            return
        unfinished = {job.group for job in to_run(self.last)}
        experiments = [name for name in self.run.config.run if name in unfinished]
        placement.refuse_gpu_mistakes(self.run, experiments)
        for line in placement.what_runs_where(self.run, experiments, self.local_gpus) if self.local_gpus else ():
            CONSOLE.say(line)

    def _prepare_primary_claims(self) -> None:
        """Check them, and put their jobs first."""
        if any(experiment.has_primary_claims() for experiment in self.run.config.shift_experiments.values()):
            # Other runs should not wait for pandas and scipy.
            from deqlab.experiments.shift.primary_checks import check_primary_claims, primary_variants

            for line in check_primary_claims(self.run):
                CONSOLE.say(line)
            self.graph.put_first(needed_for(self.last, primary_variants(self.run)))

    def extra_input(self, rule: Any, wildcards: Wildcards) -> Any:
        """Return the input that makes Snakemake agree with the planner about this job."""
        if self.graph.is_reading:
            return []
        with plain_errors():
            job = self.planner.judge(self.graph.job(rule, wildcards))
        if job.result is None:
            return clock.OUTDATED
        if job.name in self._unconfirmed:
            self._unconfirmed.remove(job.name)
            for name in job.outputs.values():
                self.workflow.persistence.cleanup_metadata(IOFile(str(self.folder / name), rule))
        if self.planner.is_kept(job) or (self.run.config.partial and job.product != "summary"):
            return clock.KEPT
        return clock.UP_TO_DATE

    def answer_large_dry_run(self) -> None:
        """If this is a dry run of very many jobs, list them from the plan and end the process."""
        if not self.workflow.dryrun or len(self.last.ancestry) <= _MOST_JOBS_IN_DRY_RUN:
            return
        if any(getattr(self.workflow.dag_settings, name) for name in _SELECTING):
            return
        jobs = to_run(self.last)[::-1]
        print(
            *(f"{job.name}: {self.planner.why(job)}" for job in jobs),
            "",
            *(f"{count:>7,}  {rule}" for rule, count in Counter(job.rule for job in jobs).items()),
            f"{len(jobs):>7,}  jobs would run, beside any downloads and reuse.",
            "This was a dry run. For Snakemake's own, slower account of a run so large, name the target `all`.",
            sep="\n",
            flush=True,
        )
        self._warn_of_retraining(jobs)
        os._exit(0)

    def damaged(self) -> list[Path]:
        if self.run.config.partial:
            return []
        jobs = (self.graph.jobs[name] for name in self.planner.own.damaged if name in self.graph.jobs)
        return [self.folder / job.outputs["stamp"] for job in jobs]

    def _scheduled_jobs(self) -> dict[int, PlannedJob]:
        """Return the jobs that Snakemake will start, by its numbers for them."""
        dag, jobs = self.workflow.dag, {}
        # A dry run has marked them all as finished.
        for scheduled in dag.needrun_jobs(exclude_finished=False):
            # A rule such as `all` only names files.
            if scheduled.rule.norun:
                continue
            wildcards = scheduled.wildcards_dict
            if has_stamp(scheduled.rule):
                job = self.graph.job(scheduled.rule, wildcards)
            else:
                name = "/".join([scheduled.rule.name, *wildcards.values()])
                job = PlannedJob(name=name, kind=kind_of(name, wildcards))
            job.log = self.graph.relative(scheduled.log[0]) if scheduled.log else None
            jobs[dag.jobid(scheduled)] = job
        return jobs

    def _find_reasons(self) -> dict[int, tuple[str, str]]:
        outdated = {number: job for number, job in self._scheduled_jobs().items() if job.stage and not job.result}
        return {number: (self.graph.rule_of[job].name, self.planner.why(job)) for number, job in outdated.items()}

    def on_start(self) -> None:
        """Check and warn, save the plan and the config, and begin to follow the jobs."""
        asked = self._scheduled_jobs()
        starting = [job for job in asked.values() if job.stage]
        with plain_errors():
            if self.workflow.touch and starting:
                raise InputError(
                    "--touch cannot make a job up to date, since stamps decide that and not file times. To keep "
                    f"finished jobs after an edit to the code, add `reuse: [{self.folder}]` to your config."
                )
            lock_run(self.folder, saved_plan.folder())
            if self.earlier and not self.earlier.ended:
                CONSOLE.say("the last run here was killed. This one takes over where it stopped.")
            if self.workflow.local_exec and not self.run.config.compute.allow_cpu:
                check_local_gpus(self.workflow.dag)
            # Cache the reasons now, before the jobs replace the files that explain them.
            self._reasons()
            self._warn_of_retraining(starting)
            self._prepare_folder(starting)
            self._save_plan(starting)
            self.tracker = Tracker(self._record(list(asked.values())), self.folder, CURRENT.is_brief)
            self.tracker.start()
        workarounds.handle_stop_signals()
        workarounds.drop_default_rate_limit(self.workflow)
        workarounds.resume_garbage_collection()
        events.send_to(self.tracker, asked, has_plugin=CURRENT.is_brief)

    def _warn_of_retraining(self, starting: list[PlannedJob]) -> None:
        warning = self.planner.retraining_warning(starting)
        if warning:
            CONSOLE.say(warning)
            if CONSOLE.is_watched and not self.workflow.dryrun:
                CONSOLE.say(f"Starting in {_SECONDS_TO_CANCEL} seconds. Ctrl-C keeps everything as it is.")
                time.sleep(_SECONDS_TO_CANCEL)

    def _prepare_folder(self, starting: list[PlannedJob]) -> None:
        # Snakemake is about to delete the tables, which may be the only record of the primary tests.
        primary_tests.adopt(self.folder)
        write_text(self.folder / "config.yaml", as_overlay(self.run.config))
        if starting:
            write_text(self.folder / COMMAND_FILE, f"{CURRENT}\n")
        will_change = self.last.result is None or any(job.name in self.last.ancestry for job in starting)
        if will_change and self.page.exists():
            self.page.replace(self.page.with_name(_OUTDATED_REPORT))
        for job in (*starting, *(job for job in self.last.ancestry.values() if job.to_fetch)):
            # Tables and figures are quickly made again, and old ones would pass for the new run's.
            stamp = None if job.product == "summary" else self.planner.own.stamp(job.name)
            if stamp:
                job.replaces = stamp.execution
                backups.keep(self.folder, job.name)
            # Snakemake deletes a figure before its job can see whether the tables have changed.
            elif job.rule == "figure" and self.planner.has_only_new_inputs(job):
                for name in job.products:
                    link_or_copy(self.folder / name, saved_plan.earlier_results() / name)

    def _save_plan(self, starting: list[PlannedJob]) -> None:
        self.planner.own.save_converted()
        codes = {job.code_key: job.code for job in starting}
        check_bytecode_by_content({file for code in codes.values() for file in code.files})
        saved_plan.write(self.run, [self.planner.judge(job) for job in self.graph.jobs.values()], starting)

    def _only_save_plan(self, asked: str) -> None:
        """Save the plan for an estimate, or for one stage that is run by hand, and end this process."""
        if asked == saved_plan.EVERY_JOB:
            self._mark_states(to_run(self.last))
            jobs = list(self.last.ancestry.values())
            saved_plan.write(self.run, jobs, starting=[job for job in jobs if job.product != "summary"])
            os._exit(0)
        stage, name = asked.split(" ", 1)
        of_stage = {job.name: job for job in self.last.ancestry.values() if job.stage == stage}
        if name not in of_stage:
            raise InputError(f"there is no job {name!r}. This stage has: {', '.join(of_stage) or 'none'}")
        self._save_plan([of_stage[name]])
        os._exit(0)

    def _mark_states(self, asked: list[PlannedJob]) -> list[PlannedJob]:
        """Set the state of each job that belongs to the run, and return those jobs."""
        jobs = {job.name: job for job in self.last.ancestry.values() if job.result}
        jobs |= {name: self.graph.jobs[name] for name in self.run.missing}
        jobs |= {job.name: job for job in (*to_run(self.last), *asked)}
        for job in self.graph.jobs.values():
            job.state = "done" if job.result else "left"
        for job in asked:
            job.state = "waiting"
        for job in jobs.values():
            if job.state == "done":
                note_divergence(job, self.folder)
        return list(jobs.values())

    def _record(self, asked: list[PlannedJob]) -> RunRecord:
        jobs, expected = self._mark_states(asked), {}
        with suppress(OSError, ValueError):
            expected = read_json(ESTIMATES)
        failures = {job.name: job.note for job in self.earlier.having("failed")} if self.earlier else {}
        for job in jobs:
            job.expected = expected.get(job.digest)
            if job.state == "left" and job.name in failures:
                job.state, job.note = "failed", failures[job.name]
            # A reused job was timed on some other machine.
            if job.state == "done" and job.result and not job.source and not job.result.source:
                job.seconds = job.result.seconds
        return RunRecord(
            command=str(CURRENT),
            host=socket.gethostname(),
            pid=os.getpid(),
            started=time.time(),
            slots=self._slots(),
            jobs=jobs,
            plan=saved_plan.folder(),
            is_local=self.workflow.local_exec,
        )

    def _slots(self) -> int | None:
        """Return how many jobs run at once. A queue, or the GPUs, make that known only as they run."""
        if not self.workflow.local_exec or "local_gpu" in self.workflow.global_resources:
            return None
        return max(self.workflow.cores // self.run.config.compute.threads, 1)

    def on_success(self) -> None:
        self.has_succeeded = True

    def on_exit(self) -> None:
        """Snakemake calls no handler in a dry run, when there is nothing to do, or after an error of its own."""
        if self.tracker:
            self.tracker.end(self.has_succeeded, CURRENT.for_partial_report())
            self._clean_up([job for job in self.tracker.asked if job.stage and job.state == "done"])
        elif self.workflow.scheduler and self.workflow.dryrun:
            self._warn_of_retraining([job for job in self._scheduled_jobs().values() if job.stage])
        elif self.workflow.scheduler and not len(self.workflow.dag):
            CONSOLE.say(*list_diverged(self._mark_states([])))
            if CURRENT.is_brief:
                CONSOLE.say("Nothing to be done.")
        if self.page.exists() and (self.tracker or self.last.result):
            CONSOLE.write(f"Report: {self.page}\n")

    def _clean_up(self, finished: list[PlannedJob]) -> None:
        with suppress(OSError):
            if warm_start.VARIABLE in os.environ:
                for job in finished:
                    stamp = read_stamp(self.folder, job.name)
                    if stamp and job.benchmark and (self.folder / job.benchmark).exists():
                        workarounds.correct_benchmark(self.folder / job.benchmark, stamp)
            if self.page.exists():
                self.page.with_name(_OUTDATED_REPORT).unlink(missing_ok=True)
            backups.put_back(self.folder)
        shutil.rmtree(saved_plan.folder(), ignore_errors=True)
