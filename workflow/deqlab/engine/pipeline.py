"""The bridge from a planned run to Snakemake's directives. Imports no torch."""

import atexit
import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from deqlab.config.job import Job, job_name
from deqlab.config.layout import RULES
from deqlab.config.loading import as_overlay, config_files, load_config
from deqlab.config.plan import plan_experiments, plan_run
from deqlab.config.resolve import Resolved, job_environment, resolve
from deqlab.config.run import BOUNDS
from deqlab.core.errors import InputError
from deqlab.core.project import SCRATCH
from deqlab.engine.gpus import visible_gpus
from deqlab.engine.publication import publication_folder
from deqlab.io.files import write_text

# Rewritten at every start, and an input of every job: `ancient` while the job's stamp matches, and
# newer than its outputs when it does not. So a change reruns a job even after .snakemake/ is lost.
_CLOCK = SCRATCH / "clock"
_OUTDATED_REPORT = "report.outdated.html"
# SIGURG asks training for a checkpoint shortly before the time limit.
_EARLY_WARNING = "--signal=URG@30"
# By default glibc hands freed tensors back to the kernel, and every update faults them in again.
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(256 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}

Wildcards = Mapping[str, str]


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Exit on bad input. Snakemake would add a traceback to anything raised."""
    try:
        yield
    except InputError as error:
        print(f"deqlab: {error}", file=sys.stderr, flush=True)
        os._exit(2)


class Pipeline:
    """One run, as the Snakefile sees it. `workflow` is Snakemake's own object."""

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        os.environ.update(_KEEP_FREED_MEMORY | dict(os.environ) | job_environment())
        with _plain_errors():
            inherited = None if workflow.is_main_process else Resolved.inherited()
            self.resolved = inherited or self._start()
            self.jobs = plan_run(self.resolved)
        self.resolved.export()
        self.config = self.resolved.config
        if workflow.is_main_process:
            # `onsuccess` is not called when there is nothing to do.
            atexit.register(self._announce_report)
        self.local_gpus = len(visible_gpus()) if self.config.compute.gpus else 0
        if workflow.is_main_process and self.local_gpus and "local_gpu" not in workflow.global_resources:
            workflow.register_resource("local_gpu", self.local_gpus)

    def _start(self) -> Resolved:
        settings = self.workflow.config_settings
        files = config_files([Path(path) for path in settings.configfiles])
        resolved = resolve(load_config(files, settings.config))
        if resolved.config.partial:
            resolved.missing = [name for name, job in plan_experiments(resolved).jobs.items() if not job.is_current()]
        overlays = ", ".join(os.path.relpath(path) for path in files[1:]) or "none"
        print(f"deqlab run: {resolved.config.name} (overlays: {overlays})", file=sys.stderr)
        write_text(_CLOCK, str(time.time_ns()))
        return resolved

    def _announce_report(self) -> None:
        if self.jobs["report"].is_current():
            print(f"Report: {self.report}", file=sys.stderr)

    @property
    def report(self) -> Path:
        return self.jobs["report"].outputs["page"]

    @property
    def shell_prefix(self) -> str:
        """Snakemake drops PYTHONPATH before it activates a conda environment, which has no deqlab of its own."""
        paths = shlex.quote(os.environ["PYTHONPATH"]).replace("{", "{{").replace("}", "}}")
        return f"set -euo pipefail; export PYTHONPATH={paths}; "

    @property
    def download_marker(self) -> str:
        return str(Path(self.config.data_dir).expanduser() / "{download}" / ".complete")

    @property
    def publication_log(self) -> str:
        return str(SCRATCH / "publish.log")

    def report_to_publish(self, _: Wildcards) -> str:
        """Snakemake asks only when `publish` is a target, and before any job starts."""
        with _plain_errors():
            publication_folder(self.config)
        return str(self.report)

    def on_start(self) -> None:
        """Save the resolved config, and set aside a report that no longer describes it."""
        write_text(self.config.folder / "config.yaml", as_overlay(self.config))
        if self.report.exists() and not all(job.is_current() for job in self.jobs.values()):
            self.report.replace(self.report.with_name(_OUTDATED_REPORT))

    def on_success(self) -> None:
        if self.report.exists():
            self.report.with_name(_OUTDATED_REPORT).unlink(missing_ok=True)

    def job(self, rule: str, wildcards: Wildcards) -> Job:
        return self.jobs[job_name(rule, {key: wildcards[key] for key in RULES[rule].wildcards})]

    def _path(self, folder: str, rule: str, suffix: str) -> str:
        name = job_name(rule, {key: f"{{{key}}}" for key in RULES[rule].wildcards})
        return str(self.config.folder / folder / f"{name}{suffix}")

    def log(self, rule: str) -> str:
        return self._path("logs", rule, ".log")

    def benchmark(self, rule: str) -> str:
        return self._path("benchmarks", rule, ".tsv")

    def outputs(self, rule: str, without: str | None = None) -> dict[str, str]:
        patterns = {role: str(self.config.folder / pattern) for role, pattern in RULES[rule].outputs.items()}
        patterns.pop(without or "", None)
        return patterns | {"stamp": self._path("jobs", rule, ".json")}

    def inputs(self, rule: str) -> Callable[[Wildcards], list[Any]]:
        def paths(wildcards: Wildcards) -> list[Any]:
            job = self.job(rule, wildcards)
            found = [ancient(str(_CLOCK)) if job.is_current() else str(_CLOCK)]
            if download := job.settings.get("download"):
                found.append(ancient(self.download_marker.format(download=download)))
            # A partial report takes what there is, and must start no job upstream.
            if not (rule == "tables" and self.config.partial):
                found += [str(path) for source in job.upstream.values() for path in source.outputs.values()]
            return found

        return paths

    def params(self, rule: str) -> dict[str, Callable[[Wildcards], str]]:
        """The job's name, and the digest of its own settings and code."""
        return {"job": lambda w: self.job(rule, w).name, "digest": lambda w: self.job(rule, w).digest}

    def resources(self, rule: str, *, gpu: bool, trains: bool) -> dict[str, Any]:
        """Return a queued rule's requests. Time grows with each attempt, and memory up to double."""
        cluster = self.config.cluster
        gpu = gpu and self.config.compute.gpus

        def asked(wildcards: Wildcards) -> Any:
            return self.config.experiment(self.job(rule, wildcards).wildcards.get("experiment", BOUNDS)).resources

        def minutes(wildcards: Wildcards, attempt: int) -> int:
            first = asked(wildcards).train_minutes if trains else asked(wildcards).other_minutes
            return min(first * attempt, cluster.max_minutes)

        def memory(wildcards: Wildcards, attempt: int) -> int:
            return asked(wildcards).memory_mb * min(attempt + 1, 4) // 2

        requests = {
            "runtime": minutes,
            "mem_mb": memory,
            "cpus_per_task": self.config.compute.threads,
            "slurm_account": cluster.account,
            "slurm_partition": cluster.gpu_partition if gpu else cluster.cpu_partition,
            "slurm_extra": _EARLY_WARNING if trains else None,
        }
        if gpu:
            requests |= {"gpu": 1, "gpu_model": cluster.gpu_model}
            requests["local_gpu"] = lambda _: int(bool(self.local_gpus) and self.workflow.local_exec)
        return {name: value for name, value in requests.items() if value is not None}
