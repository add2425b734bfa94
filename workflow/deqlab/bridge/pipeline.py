"""What the Snakefile adds to Snakemake: a checked config, and stamps that decide what is up to date.

It imports no torch.
"""

import atexit
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from deqlab.bridge.cluster.allocation import Allocation
from deqlab.bridge.cluster.executor import SlurmExecutor
from deqlab.bridge.controller import Controller, plain_errors
from deqlab.bridge.graph import Graph
from deqlab.bridge.resources import Wildcards, requests
from deqlab.config.job import JobSettings
from deqlab.config.loading import config_files, load_config
from deqlab.config.resolved import Resolved
from deqlab.core.errors import InputError
from deqlab.core.gpus import visible_gpus
from deqlab.planning import saved_plan
from deqlab.planning.digests import Checksums
from deqlab.planning.preflight import job_environment, resolve
from deqlab.planning.publication import publication_folder
from deqlab.stages import warm_start

# By default glibc hands freed tensors back to the kernel, and every update faults them in again.
KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(256 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}


class _SettingsParameter:
    """A job's settings as sorted JSON, since Snakemake takes another order of keys for a change."""

    def __init__(self, kind: type[JobSettings], run: Resolved) -> None:
        self.kind, self.run = kind, run

    def typed(self, wildcards: Wildcards) -> JobSettings:
        return self.kind.of(self.run, **dict(wildcards.items()))

    def __call__(self, wildcards: Wildcards) -> str:
        return json.dumps(self.typed(wildcards).model_dump(mode="json"), sort_keys=True)


class Pipeline:
    """One run, as the Snakefile sees it. `workflow` is Snakemake's own object.

    A cluster job reads the Snakefile again. It has no `controller`, and gets the run from its ticket's folder.
    """

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        os.environ.update(KEEP_FREED_MEMORY | dict(os.environ) | job_environment())
        # A queued job must work within its own allocation.
        os.environ.pop(warm_start.VARIABLE, None)
        self.controller: Controller | None = None
        with plain_errors():
            checksums = Checksums() if workflow.is_main_process else None
            self.run = self._resolve(checksums) if checksums else saved_plan.read_run()
            self.config = self.run.config
            self.graph = Graph(workflow, self.config.folder, _settings_function)
            if checksums:
                self.controller = Controller(self.run, self.graph, checksums)
        self.local_gpus = len(visible_gpus()) if self.config.compute.gpus else 0
        if workflow.is_main_process and self.local_gpus and "local_gpu" not in workflow.global_resources:
            workflow.register_resource("local_gpu", self.local_gpus * self.config.compute.jobs_per_gpu)
        SlurmExecutor.install(self.config, self.graph)
        self._gathered: list[tuple[Any, list[Mapping[str, Any]]]] = []

    def _resolve(self, checksums: Checksums) -> Resolved:
        settings = self.workflow.config_settings
        files = config_files([Path(path) for path in settings.configfiles])
        run = resolve(load_config(files, settings.config), checksums)
        overlays = ", ".join(os.path.relpath(path) for path in files[1:]) or "none"
        print(f"deqlab run: {run.config.name} (overlays: {overlays})", file=sys.stderr)
        for name, facts in run.tasks.items():
            if facts.summary:
                print(f"{name}: {facts.summary}", file=sys.stderr)
        return run

    @property
    def shell_prefix(self) -> str:
        """Snakemake drops PYTHONPATH before it activates a conda environment, which has no deqlab of its own."""
        paths = shlex.quote(os.environ["PYTHONPATH"]).replace("{", "{{").replace("}", "}}")
        # Slurm signals every process of a job. The shell must outlast a stage that is saving its checkpoint.
        patient = "trap : TERM; " if self.workflow.remote_exec else ""
        return f"set -euo pipefail; {patient}export PYTHONPATH={paths}; "

    @property
    def own_rules(self) -> list[str]:
        """The user's files of rules."""
        paths = [Path(name).expanduser() for name in self.config.rules]
        with plain_errors():
            for path in (path for path in paths if not path.is_file()):
                raise InputError(f"rules: there is no file {path}")
        return [str(path.absolute()) for path in paths]

    def job(self, settings: type[JobSettings]) -> dict[str, Callable[[Wildcards], str]]:
        """Return the `params` of a rule with a stamp: the job's name, its settings, and a digest that adds its code."""
        parameter = _SettingsParameter(settings, self.run)

        def name(wildcards: Wildcards) -> str:
            return self.graph.name(self._rule_with[parameter], dict(wildcards.items()))

        def digest(wildcards: Wildcards) -> str:
            if not self.controller:
                return saved_plan.read_ticket(name(wildcards)).stamp.digest
            return self.controller.ledger[self.graph.job(self._rule_with[parameter], dict(wildcards.items()))].digest

        return {"job": name, "settings": parameter, "digest": digest}

    @cached_property
    def _rule_with(self) -> dict[_SettingsParameter, Any]:
        return {rule.params.settings: rule for rule in self.graph.rules()}

    def queued(self, *, gpu: bool, trains: bool) -> dict[str, Any]:
        """Return the `resources` of a rule that a cluster queues."""
        return requests(self.config, lambda: bool(self.local_gpus) and self.workflow.local_exec, gpu=gpu, trains=trains)

    def gather(self, rule: Any, jobs: Iterable[Mapping[str, Any]]) -> None:
        """Run `rule` at each of these wildcards, and put its Parquet outputs into the tables of their names."""
        self._gathered.append((rule.rule, [{key: str(value) for key, value in job.items()} for job in jobs]))

    @property
    def table_names(self) -> list[str]:
        outputs = (Path(output) for rule, _ in self._gathered for output in rule.output)
        return sorted({path.stem for path in outputs if path.suffix == ".parquet"})

    @cached_property
    def _progress(self) -> tuple[list[Any], list[str]]:
        if not self.controller:
            return [], []
        jobs = [self.graph.job(rule, wildcards) for rule, listed in self._gathered for wildcards in listed]
        missing = {job.name for job in jobs if self.config.partial and not self.controller.ledger[job].stamp}
        return [job for job in jobs if job.name not in missing], sorted(missing)

    def gathered(self, _: Wildcards) -> list[Path]:
        """Return the stamps of the gathered jobs. A partial report takes only those that are finished."""
        return [job.outputs["stamp"] for job in self._progress[0]]

    def _contents(self) -> set[str]:
        return {
            name
            for job in self._progress[0]
            for name in job.settings.contents({path.stem for path in job.outputs.values() if path.suffix == ".parquet"})
        }

    def settle(self, last_rule: Any) -> list[Path]:
        """Judge every job by its stamp, once all rules are declared. Return the files that `reuse` must bring."""
        if self.workflow.remote_exec:
            Allocation(self.graph, self.config.compute)
        if not self.controller:
            return []
        with plain_errors():
            self.run.missing = self._progress[1]
            self.run.tables = self.table_names
            self.run.contents = sorted(self._contents())
            fetched = self.controller.settle(self.graph.job(last_rule.rule, {}))
        for rule in self.graph.rules():
            rule.set_input(partial(self.controller.verdict, rule))
        atexit.register(self.controller.on_exit, self.workflow)
        return fetched

    def damaged(self, _: Wildcards) -> list[Path]:
        """Return the stamps of jobs with a damaged file, which is made again even if no job reads it."""
        return self.controller.damaged() if self.controller else []

    def publishable(self, _: Wildcards) -> list[Path]:
        """Snakemake asks only when `publish` is a target, and before any job starts."""
        with plain_errors():
            publication_folder(self.config)
        return []


def _settings_function(rule: Any) -> Callable[[Wildcards], JobSettings] | None:
    parameter = rule.params.get("settings")
    return parameter.typed if isinstance(parameter, _SettingsParameter) else None
