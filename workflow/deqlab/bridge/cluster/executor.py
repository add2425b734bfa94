"""Snakemake's Slurm executor, changed so that no answer of a site leaves it waiting for ever.

The plugin still builds the sbatch command, and so its options apply. It would wait for a preempted or forgotten job
without end, and its second executor, on the node, calls srun without SLURM_CONF.
"""

import asyncio
import math
import os
import shlex
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake.settings.types import DeploymentMethod
from snakemake_executor_plugin_slurm import Executor
from snakemake_executor_plugin_slurm.job_status_query import get_min_job_age
from snakemake_executor_plugin_slurm.utils import get_job_wildcards
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from deqlab.bridge.cluster import slurm
from deqlab.bridge.cluster.packs import Pack, pack_jobs
from deqlab.bridge.cluster.site import Partitions, TorchBuild, explain_refusal
from deqlab.bridge.cluster.slurm import SlurmError, call
from deqlab.bridge.graph import Graph
from deqlab.core.errors import InputError
from deqlab.core.gpus import ASKED_VARIABLE

_LONGEST_PAUSE_SECONDS = 60
# Some sites answer squeue from a cache, which lacks the newest jobs.
_UNLISTED_SECONDS = 120
_PATIENCE_SECONDS = 3600
# A reason can be left over from an earlier round of Slurm's scheduler. This many shortest pauses outlast one.
_PAUSES_TO_BE_CERTAIN = 12


@dataclass
class _Submission:
    """Times are those of `time.monotonic`."""

    at: float
    was_listed: bool = False
    exceeds_a_limit_since: float | None = None


class SlurmExecutor(Executor):  # type: ignore[misc]
    def __init__(self, workflow: Any, logger: Any, graph: Graph) -> None:
        self._said: set[str] = set()
        self._pause = 0.0
        # Poll before Slurm forgets how a job ended.
        self._longest_pause = min(_LONGEST_PAUSE_SECONDS, (get_min_job_age() or math.inf) / 2)
        self._last_answer = time.monotonic()
        self._refused_since: float | None = None
        self._may_have_strays = False
        self._submissions: dict[str, _Submission] = {}
        self._clusters: set[str] = set()
        self._dead_nodes: set[str] = set()
        # While this is free, every job that sbatch has confirmed is in `_submissions`.
        self._submitting = threading.RLock()
        settings = workflow.executor_settings
        # The plugin's advice on this setting does not apply, since the queue is read here.
        self._uses_sacct, settings.status_command = settings.status_command == "sacct", None
        # Inside an allocation the plugin drops every SLURM_ variable.
        kept = {name: os.environ[name] for name in ("SLURM_CONF", "SLURM_CONF_SERVER") if name in os.environ}
        super().__init__(workflow, logger)
        os.environ.update(kept)
        # A requeued pack would repeat its finished jobs.
        settings.no_requeue = not settings.requeue
        # Naming the default partition would override SBATCH_PARTITION, and sites that route jobs by their requests.
        self._fallback_partition = ""
        if settings.array_jobs:
            self._say("--slurm-array-jobs has no effect, since jobs are packed instead")
        self.array_jobs: set[str] = set()
        try:
            self._pack_and_check(graph)
        except InputError as error:
            raise WorkflowError(f"deqlab: {error}") from None

    def _pack_and_check(self, graph: Graph) -> None:
        if all(job.is_local for job in self.dag.needrun_jobs()):
            return
        config = graph.run.config
        partitions = Partitions(config.cluster.max_minutes)
        packs, build = pack_jobs(graph, partitions), TorchBuild.installed()
        trials = {self._command(pack, Path(os.devnull), "trial"): pack for pack in packs}
        refusals = {slurm.try_submission(command): pack for command, pack in trials.items()}
        mistakes = [
            explain_refusal(pack.name, pack.resources, refusal, partitions)
            for refusal, pack in refusals.items()
            if refusal
        ]
        on_gpu = any(pack.resources.get("gpu") for pack in packs)
        # In a conda environment, jobs have a torch of their own.
        has_this_torch = DeploymentMethod.CONDA not in self.workflow.deployment_settings.deployment_method
        if has_this_torch and not config.compute.allow_cpu and on_gpu:
            mistakes += build.mistakes()
            self._say(build.needs())
        if mistakes:
            raise InputError.listing(mistakes)
        self._say(f"jobs to queue: {sum(map(len, packs))}, in submissions: {len(packs)}")

    def _say(self, text: str | None) -> None:
        if text and text not in self._said:
            self._said.add(text)
            self.logger.warning(f"deqlab: {text}")

    # What is submitted.

    def get_account_arg(self, job: Any) -> Iterator[str]:
        """sbatch checks the account. The plugin would need the accounting commands, which not every site has."""
        account = job.resources.get("slurm_account")
        yield f" -A {shlex.quote(str(account))}" if account else ""

    def get_python_executable(self) -> str:
        return shlex.quote(super().get_python_executable())

    def additional_general_args(self) -> str:
        """The batch script runs its jobs itself, and a failed one does not stop the others."""
        return "--executor local --keep-going --scheduler greedy"

    def format_job_exec(self, job: Any) -> str:
        asked = job.resources
        cores = max(asked.get("cpus_per_task", 0), job.threads)
        command = f"{super().format_job_exec(job)} --cores {cores} --resources cpus_per_task={cores}"
        gpu = f"export {ASKED_VARIABLE}={'1' if asked.get('gpu') else ''}"
        if isinstance(job, Pack):
            # Slurm signals the script's process, and ends the job when that ends.
            return f"{gpu}\nexec {command}"
        return f"{gpu}\n{command} && touch {shlex.quote(str(self._marker(job)))}"

    def _marker(self, job: Any) -> Path:
        """Stands for success where no stamp does, in case Slurm forgets the job."""
        return Path(self.tmpdir) / f"{job.jobid}.succeeded"

    def _log(self, job: Any, number: str) -> Path:
        return self.slurm_logdir / f"rule_{job.name}" / get_job_wildcards(job) / f"{number}.log"

    def _command(self, job: Any, log: Path, comment: str) -> str:
        validate_slurm_extra(job)
        fields = {
            "run_uuid": self.run_uuid,
            "slurm_logfile": log,
            "comment_str": comment,
            "account": next(self.get_account_arg(job)),
            "partition": self.get_partition_arg(job),
            "workdir": self.workflow.workdir_init,
        }
        by_the_user = (self.executor_settings.exclude_failed_nodes or "").replace(",", " ").split()
        return slurm.sbatch_command(job, fields, self.executor_settings, [*by_the_user, *self._dead_nodes])

    # Submitting.

    def run_jobs(self, jobs: list[Any]) -> None:
        """Slurm starts one user's jobs in about the order of their submission."""
        super().run_jobs(sorted(jobs, key=lambda job: -job.priority))

    def run_job(self, job: Any) -> None:
        with self._submitting:
            try:
                self._accept(job, self._submit(job))
            # This runs in a thread that nobody watches.
            except Exception as error:
                self._on_refusal(job, str(error))

    def _submit(self, job: Any) -> str:
        log = self._log(job, "%j")
        log.parent.mkdir(parents=True, exist_ok=True)
        self._clusters.update(filter(None, map(job.resources.get, ("cluster", "clusters", "slurm_cluster"))))
        try:
            return slurm.submit(self._command(job, log, _comment(job)), self.format_job_exec(job))
        except SlurmError as error:
            if not self._dead_nodes or slurm.is_temporary(str(error)):
                raise
        # Those may be the only nodes that fit. Slurm then waits for their return.
        self._dead_nodes.clear()
        return self._submit(job)

    def _accept(self, job: Any, number: str) -> None:
        self._submissions[number] = _Submission(at=time.monotonic())
        self._pause, self._refused_since = 0, None
        self.logger.info(f"Submitted {job.name} as Slurm job {number} (log: {self._log(job, number)}).")
        self.report_job_submission(SubmittedJobInfo(job, external_jobid=number))

    def _on_refusal(self, job: Any, refusal: str) -> None:
        self._refused_since = self._refused_since or time.monotonic()
        if slurm.is_temporary(refusal) and time.monotonic() - self._refused_since < _PATIENCE_SECONDS:
            self._say(f"{' '.join(refusal.split())}. Submitting again later.")
            # An sbatch that timed out may have submitted all the same.
            self._may_have_strays = True
            with self.lock:
                self.active_jobs.append(SubmittedJobInfo(job))
        else:
            _give_up(job)
            self.report_job_error(SubmittedJobInfo(job), msg=f"Submitting failed: {refusal}. ")

    # Following the jobs.

    async def check_active_jobs(self, active: list[Any]) -> AsyncIterator[Any]:
        unsubmitted = [info.job for info in active if info.external_jobid is None]
        with self._submitting:
            statuses = self._statuses(active) if active else None
            if statuses is not None:
                self._submit_again(unsubmitted, statuses)
        for info in active:
            if statuses is None:
                yield info
            elif info.external_jobid and not self._settle(info, statuses.get(info.external_jobid)):
                # A full queue is worth waiting for while this run has jobs in it.
                self._refused_since = None
                yield info

    def _submit_again(self, jobs: list[Any], statuses: dict[str, slurm.QueueStatus]) -> None:
        """A stray is a submission that sbatch did not confirm. It serves for its job, or else is a second copy."""
        strays = {number: status for number, status in statuses.items() if number not in self._submissions}
        for job in jobs:
            number = next((number for number, status in strays.items() if status.comment == _comment(job)), None)
            if number:
                del strays[number]
                self._accept(job, number)
            elif self.wait:
                self.run_job(job)
        for number, status in strays.items():
            self._submissions[number] = _Submission(at=time.monotonic())
            if not status.has_ended:
                self._cancel(number)

    def _statuses(self, active: list[Any]) -> dict[str, slurm.QueueStatus] | None:
        """Return None if Slurm does not answer."""
        numbers = {info.external_jobid for info in active if info.external_jobid}
        try:
            statuses = self._ask_squeue()
        except SlurmError as error:
            last_news = max([self._last_answer, *(submission.at for submission in self._submissions.values())])
            if time.monotonic() - last_news > _PATIENCE_SECONDS:
                self._say("squeue has failed for an hour. Run again to resume.")
                raise WorkflowError(f"deqlab: {error}") from None
            self._say(f"squeue failed, and is tried again for up to an hour: {error}")
            return None
        self._last_answer = time.monotonic()
        forgotten = numbers - statuses.keys()
        if self._uses_sacct and forgotten:
            # The command is also there at sites without accounting.
            with suppress(SlurmError):
                statuses |= slurm.ended_by_accounting(forgotten, self._clusters)
        return statuses

    def _ask_squeue(self) -> dict[str, slurm.QueueStatus]:
        for _ in range(self.executor_settings.status_attempts - 1):
            with suppress(SlurmError):
                return slurm.statuses(self.run_uuid, self._clusters)
            time.sleep(1)
        return slurm.statuses(self.run_uuid, self._clusters)

    def _settle(self, info: Any, status: slurm.QueueStatus | None) -> bool:
        """Report a job that has ended or is stuck, and say whether it was one."""
        job, number = info.job, info.external_jobid
        submission = self._submissions[number]
        if status is None:
            if not submission.was_listed and time.monotonic() - submission.at < _UNLISTED_SECONDS:
                return False
            status = slurm.QueueStatus(slurm.FORGOTTEN)
        submission.was_listed = True
        never_starts = self._never_starts(submission, status)
        if never_starts or status.failed_to_launch:
            self._cancel(number)
        elif not status.has_ended:
            self._say(status.why_it_waits())
            return False
        self._pause, log = 0, self._log(job, number)
        if status.state == "COMPLETED" or self._has_succeeded(job, status):
            if not self.executor_settings.keep_successful_logs:
                log.unlink(missing_ok=True)
            self.report_job_success(info)
            return True
        if never_starts:
            _give_up(job)
        if status.state in ("NODE_FAIL", "BOOT_FAIL") and status.nodes:
            self._dead_nodes.add(status.nodes)
            self._say(f"{status.nodes} failed, and gets no more jobs of this run while others fit.")
        for node in job.nodes_at_fault if isinstance(job, Pack) else ():
            self._dead_nodes.add(node)
            self._say(f"{node} has a busy or broken GPU, and gets no more jobs of this run while others fit.")
        ending = f"ended as {status.state}" if status.has_ended else f"cannot start: {status.reason}"
        self.report_job_error(info, msg=f"Slurm job {number} {ending}. ", aux_logs=[str(log)] if log.exists() else [])
        return True

    def _never_starts(self, submission: _Submission, status: slurm.QueueStatus) -> bool:
        if not status.exceeds_a_limit:
            submission.exceeds_a_limit_since = None
            return False
        submission.exceeds_a_limit_since = submission.exceeds_a_limit_since or time.monotonic()
        certain_after = _PAUSES_TO_BE_CERTAIN * self.executor_settings.init_seconds_before_status_checks
        return time.monotonic() - submission.exceeds_a_limit_since >= certain_after

    def _has_succeeded(self, job: Any, status: slurm.QueueStatus) -> bool:
        if not isinstance(job, Pack):
            return self._marker(job).exists()
        job.review(status.state)
        return not job.unfinished

    async def sleep(self) -> None:
        """Ask less often while nothing changes, but wake for a new submission and at the end."""
        first = self.executor_settings.init_seconds_before_status_checks
        self._pause = min(max(first, 1.2 * self._pause), max(first, self._longest_pause))
        started = time.monotonic()
        while self.wait and time.monotonic() - started < max(first, self._pause):
            await asyncio.sleep(0.2)

    # Ending.

    def cancel_jobs(self, _: list[Any]) -> None:
        """`shutdown` follows, and cancels by name. That also reaches a job that is being submitted just now."""
        self._job_submission_executor.shutdown(cancel_futures=True)
        self._may_have_strays = True

    def shutdown(self) -> None:
        super().shutdown()
        if self._may_have_strays:
            for flags in slurm.cluster_flags(self._clusters):
                self._cancel(f"--name={self.run_uuid}", *flags)

    def _cancel(self, *which: str) -> None:
        try:
            call("scancel", *which)
        except SlurmError as error:
            self._say(f"`scancel {' '.join(which)}` failed: {error}")


def _comment(job: Any) -> str:
    """The comment tells this run's submissions apart, since all have one name."""
    wildcards = get_job_wildcards(job)
    return f"rule_{job.name}_wildcards_{wildcards}" if wildcards else f"rule_{job.name}"


def _give_up(job: Any) -> None:
    if isinstance(job, Pack):
        job.pending = []
    else:
        job.attempt = job.restart_times + 1
