"""Snakemake's Slurm executor, changed so that no answer of a site leaves it waiting for ever.

The plugin still writes the sbatch command. It would wait for a preempted or forgotten job without end,
and its second executor, on the node, calls srun without SLURM_CONF.
"""

import asyncio
import math
import os
import shlex
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from snakemake.settings.types import DeploymentMethod
from snakemake_executor_plugin_slurm import Executor
from snakemake_executor_plugin_slurm.job_status_query import get_min_job_age
from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from deqlab.bridge.cluster import checks, queue
from deqlab.bridge.cluster.commands import SlurmError, call
from deqlab.bridge.cluster.packs import Pack, pack_jobs
from deqlab.bridge.cluster.site import Partitions, TorchBuild
from deqlab.bridge.graph import Graph
from deqlab.config.run import RunConfig
from deqlab.core.errors import InputError
from deqlab.core.gpus import ASKED_VARIABLE

_LONGEST_PAUSE_SECONDS = 60
# Some sites answer squeue from a cache, which lacks the newest jobs.
_UNLISTED_SECONDS = 120
_PATIENCE_SECONDS = 3600


class SlurmExecutor(Executor):  # type: ignore[misc]
    config: ClassVar[RunConfig]
    graph: ClassVar[Graph]

    @classmethod
    def install(cls, config: RunConfig, graph: Graph) -> None:
        """Make `--executor slurm` mean this class, in any profile."""
        cls.config, cls.graph = config, graph
        ExecutorPluginRegistry().get_plugin("slurm").executor = cls

    def __init__(self, workflow: Any, logger: Any) -> None:
        self._said: set[str] = set()
        self._pause = 0.0
        # Look before Slurm forgets how a job ended.
        self._longest_pause = min(_LONGEST_PAUSE_SECONDS, (get_min_job_age() or math.inf) / 2)
        self._answered = time.monotonic()
        self._refused: float | None = None
        self._submitted: dict[str, float] = {}
        # Inside an allocation the plugin drops every SLURM_ variable.
        kept = {name: os.environ[name] for name in ("SLURM_CONF", "SLURM_CONF_SERVER") if name in os.environ}
        # The queue is read here, so the plugin's advice on sacct does not apply.
        workflow.executor_settings.status_command = None
        super().__init__(workflow, logger)
        os.environ.update(kept)
        settings = self.executor_settings
        # A requeued pack would repeat its finished jobs, and a script needs no second round of quoting.
        settings.no_requeue, settings.pass_command_as_script = not settings.requeue, True
        if settings.array_jobs:
            self._say("--slurm-array-jobs has no effect, since jobs are packed instead")
        self.array_jobs: set[str] = set()
        try:
            self._pack_and_check(self.config, self.graph)
        except InputError as error:
            raise WorkflowError(f"deqlab: {error}") from None

    def _pack_and_check(self, config: RunConfig, graph: Graph) -> None:
        if all(job.is_local for job in self.dag.needrun_jobs()):
            return
        partitions = Partitions(config.cluster.max_minutes)
        packs, build = pack_jobs(config, graph, partitions), TorchBuild.installed()
        mistakes = list(checks.request_mistakes(packs, self))
        # In a conda environment, jobs have a torch of their own.
        has_this_torch = DeploymentMethod.CONDA not in self.workflow.deployment_settings.deployment_method
        if has_this_torch and not config.compute.allow_cpu and any(pack.resources.get("gpu") for pack in packs):
            mistakes += checks.gpu_mistakes(packs, partitions, build)
            if needs := build.needs():
                self._say(needs)
        if mistakes:
            raise InputError.listing(mistakes)
        self._say(f"jobs to queue: {sum(map(len, packs))}, in submissions: {len(packs)}")

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.logger.warning(f"deqlab: {text}")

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

    def run_job(self, job: Any) -> None:
        try:
            super().run_job(job)
        # The plugin's own handler fails on a group, in a thread that nobody watches.
        except Exception as error:
            self.report_job_error(SubmittedJobInfo(job), msg=f"Submitting failed: {error.__context__ or error}. ")

    def report_job_submission(self, info: Any, register_job: bool = True) -> None:
        self._submitted[info.external_jobid] = time.monotonic()
        self._pause, self._refused = 0, None
        super().report_job_submission(info, register_job)

    def report_job_error(self, info: Any, msg: str = "", **details: Any) -> None:
        if info.external_jobid is None:
            refusal = msg.partition("\n    sbatch call")[0]
            since = self._refused = self._refused or time.monotonic()
            if queue.may_pass(refusal) and time.monotonic() - since < _PATIENCE_SECONDS:
                self._say(f"{refusal} Submitting again later.")
                with self.lock:
                    self.active_jobs.append(info)
                return
            _give_up(info.job)
        super().report_job_error(info, msg=msg, **details)

    async def check_active_jobs(self, active: list[Any]) -> AsyncIterator[Any]:
        found = self._statuses() if active else None
        for info in active:
            if found is None:
                yield info
            elif info.external_jobid is None:
                with suppress(RuntimeError):  # The run is being cancelled.
                    self._job_submission_executor.submit(self.run_job, info.job)
            elif not self._settle(info, found.get(info.external_jobid)):
                # A full queue is worth waiting for while jobs of ours are in it.
                self._refused = None
                yield info

    def _statuses(self) -> dict[str, queue.Status] | None:
        try:
            found = queue.statuses(self.run_uuid, self._submitted_job_clusters)
        except SlurmError as error:
            if time.monotonic() - max(self._answered, *self._submitted.values(), 0) > _PATIENCE_SECONDS:
                raise WorkflowError(f"deqlab: squeue has failed for an hour: {error}\nRun again to resume.") from None
            self._say(f"squeue failed, and is tried again for up to an hour: {error}")
            return None
        self._answered = time.monotonic()
        return found

    def _settle(self, info: Any, status: queue.Status | None) -> bool:
        """Report a job that has ended or is stuck, and say whether it was one."""
        job, number = info.job, info.external_jobid
        if status:
            info.aux["listed"] = True
        elif not info.aux.get("listed") and time.monotonic() - self._submitted[number] < _UNLISTED_SECONDS:
            return False
        status = status or queue.Status(queue.FORGOTTEN)
        if status.never_starts or status.failed_to_launch:
            self._cancel(number)
        elif not status.has_ended:
            if status.is_held_up:
                self._say(f"Slurm holds jobs back, for the reason {status.reason}. Ctrl-C cancels them.")
            return False
        self._pause, log = 0, info.aux["slurm_logfile"]
        if status.state == "COMPLETED" or self._has_succeeded(job, status):
            if not self.executor_settings.keep_successful_logs:
                log.unlink(missing_ok=True)
            self.report_job_success(info)
        else:
            if status.never_starts:
                _give_up(job)
            ending = f"ended as {status.state}" if status.has_ended else f"cannot start: {status.reason}"
            self.report_job_error(info, msg=f"Slurm job {number} {ending}. ", aux_logs=[str(log)] * log.exists())
        return True

    def _has_succeeded(self, job: Any, status: queue.Status) -> bool:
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

    def cancel_jobs(self, _: list[Any]) -> None:
        """By name, which also reaches a job that is being submitted or checked just now."""
        self._job_submission_executor.shutdown(cancel_futures=True)
        self._cancel(f"--name={self.run_uuid}")

    def _cancel(self, which: str) -> None:
        for flags in queue.cluster_flags(self._submitted_job_clusters if which.startswith("--") else ()):
            try:
                call("scancel", which, *flags)
            except SlurmError as error:
                self._say(f"`scancel {which}` failed: {error}")


def _give_up(job: Any) -> None:
    if isinstance(job, Pack):
        job.pending = []
    else:
        job.attempt = job.restart_times + 1
