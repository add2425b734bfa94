"""What the Snakefile adds to Snakemake: a checked config, and stamps that decide what is up to date.

The Snakefile may also be a module of another workflow. Nothing here imports torch.
"""

import atexit
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from deqlab.bridge.cluster import Allocation, replace_slurm_executor
from deqlab.bridge.controller import Controller
from deqlab.bridge.events import plain_errors
from deqlab.bridge.graph import Graph, JobName, Wildcards
from deqlab.bridge.resources import requests, shell_prefix
from deqlab.bridge.workarounds import remember_signatures
from deqlab.config.job import JobSettings
from deqlab.core.environment import job_environment
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.experiments.run_config import Resolved
from deqlab.planning import saved_plan
from deqlab.planning.config_files import config_files, load_config, original_of
from deqlab.planning.digests import Checksums
from deqlab.planning.job import PlannedJob
from deqlab.planning.preflight import resolve
from deqlab.planning.publication import MANIFEST, check_batch, check_publishable, published_folder, recover_publication
from deqlab.stages.support import warm_server, warm_start


class Pipeline:
    """One run, as the Snakefile sees it. `workflow` is Snakemake's own object.

    A cluster job reads the Snakefile again. It has no `controller`, and gets the run from the saved plan.
    """

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        _add_published_code_to_path(workflow.config_settings.configfiles)
        os.environ.update(job_environment())
        # A queued job must work within its own allocation.
        os.environ.pop(warm_start.VARIABLE, None)
        self.shell_prefix = shell_prefix()
        self.controller: Controller | None = None
        with plain_errors():
            if _is_module(workflow):
                _check_module(workflow)
            checksums = Checksums() if workflow.is_main_process else None
            self.run = self._resolve(checksums) if checksums else saved_plan.read_run()
            self.config, self.graph = self.run.config, Graph(workflow, self.run)
            if checksums:
                self.controller = Controller(self.graph, checksums)
        self.local_gpus = self.controller.local_gpus if self.controller else 0
        if not any(map(self.run.uses_gpu, self.config.run)):
            self.local_gpus = 0
        if self.local_gpus and "local_gpu" not in workflow.global_resources:
            workflow.register_resource("local_gpu", self.local_gpus * self.config.compute.jobs_per_gpu)
        replace_slurm_executor(self.graph)
        self._gathered: list[tuple[Any, list[Wildcards]]] = []

    def _resolve(self, checksums: Checksums) -> Resolved:
        files, overrides = _config_layers(self.workflow)
        config = load_config(files, overrides)
        if config.compute.warm_start:
            # Already now, so that the preflight and the jobs share one import of torch.
            warm_server.start(config.compute.threads)
        run = resolve(config, checksums)
        overlays = ", ".join(os.path.relpath(path) for path in files[1:]) or "none"
        print(f"deqlab run: {run.config.name} (overlays: {overlays})", file=sys.stderr)
        for name, facts in run.tasks.items():
            if facts.summary:
                print(f"{name}: {facts.summary}", file=sys.stderr)
        return run

    @property
    def user_rules(self) -> list[str]:
        """The user's files of rules."""
        paths = [Path(name).expanduser() for name in self.config.rules]
        with plain_errors():
            for path in paths:
                if not path.is_file():
                    raise InputError(f"rules: there is no file {path}")
        return [str(path.absolute()) for path in paths]

    def job(self, settings: type[JobSettings]) -> dict[str, JobName]:
        """Return the `params` of a rule with a stamp, whose stage gets these settings. `params.job` names the job."""
        return {"job": JobName(settings, self.graph)}

    def queued(self, *, gpu: bool, trains: bool) -> dict[str, Any]:
        """Return the `resources` of a rule that a cluster queues."""
        return requests(self.run, self.workflow, self.local_gpus, gpu=gpu, trains=trains)

    def gather(self, rule: Any, jobs: Iterable[Mapping[str, Any]]) -> None:
        """Run `rule` at each of these wildcards, and put its Parquet outputs into the tables of their names."""
        self._gathered.append((rule.rule, [{key: str(value) for key, value in job.items()} for job in jobs]))

    @property
    def table_names(self) -> list[str]:
        return sorted(_tables_in(output for rule, _ in self._gathered for output in rule.output))

    @cached_property
    def _gathered_jobs(self) -> list[PlannedJob]:
        if not self.controller:
            return []
        return [self.graph.job(rule, wildcards) for rule, listed in self._gathered for wildcards in listed]

    @cached_property
    def _reported_jobs(self) -> list[PlannedJob]:
        """A partial report takes only those that are finished."""
        if self.controller and self.config.partial:
            return [job for job in self._gathered_jobs if self.controller.planner.judge(job).result]
        return self._gathered_jobs

    def gathered(self, _: Wildcards) -> list[str]:
        """Return the stamps of the jobs whose rows go into the tables."""
        return [f"{self.graph.folder}/{job.outputs['stamp']}" for job in self._reported_jobs]

    def settle(self, last_rule: Any) -> list[Path]:
        """Judge every job by its stamp, once all rules are declared. Return the files that `reuse` must bring."""
        if self.workflow.remote_exec:
            Allocation(self.graph)
        if not self.controller:
            return []
        for rule in self.graph.rules:
            rule.set_input(partial(self.controller.extra_input, rule))
            remember_signatures(rule)
        with plain_errors():
            self.run.missing = sorted(job.name for job in {*self._gathered_jobs} - {*self._reported_jobs})
            self.run.tables = self.table_names
            contents: dict[str, set[str]] = defaultdict(set)
            for job in self._reported_jobs:
                assert job.typed_settings is not None
                contents[job.group] |= job.typed_settings.contents(_tables_in(job.products))
            self.run.contents = sorted(set().union(*contents.values()))
            self.run.contents_of = {group: sorted(names) for group, names in contents.items()}
            fetched = self.controller.settle(self.graph.job(last_rule.rule, {}))
        atexit.register(self.controller.on_exit)
        return fetched

    def damaged_jobs(self, _: Wildcards) -> list[Path]:
        """Return the stamps of jobs with a damaged file, which is made again even if no job reads it.

        This is the first that Snakemake asks once it knows its options, and before it builds its own graph.
        """
        if not self.controller:
            return []
        self.controller.answer_large_dry_run()
        return self.controller.damaged()

    def publishable(self, _: Wildcards) -> list[Path]:
        """Snakemake asks only when `publish` is a target, and before any job starts."""
        if not self.controller:
            return []
        with plain_errors():
            recover_publication(published_folder(self.config))
            check_publishable(self.config, self.controller.last.ancestry)
        return []

    def batchable(self, _: Wildcards) -> list[Path]:
        """Likewise, when `batch` is a target."""
        with plain_errors():
            check_batch(self.config)
        return []


def _add_published_code_to_path(overlays: Iterable[str | Path]) -> None:
    """A publication holds the modules that its config names. Those in the working folder still come first."""
    for folder in (original_of(Path(overlay)).absolute().parent for overlay in overlays):
        if (folder / MANIFEST).is_file():
            sys.path.append(str(folder))
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))


def _tables_in(paths: Iterable[str]) -> set[str]:
    return {path.rpartition("/")[2].removesuffix(".parquet") for path in paths if path.endswith(".parquet")}


def _is_module(workflow: Any) -> bool:
    return not workflow.modifier.is_main_snakefile()


def _check_module(workflow: Any) -> None:
    """Refuse the ways of using a module that the plan could not follow."""
    modifier = workflow.modifier
    if modifier.path_modifier.modify("results/laptop") != "results/laptop":
        raise InputError("the module deqlab takes no `prefix`. Set `results_dir` in its config.")
    if modifier.rule_whitelist is not None or modifier.rule_exclude_list:
        raise InputError("the module deqlab plans all its rules together, so write `use rule * from ...`.")
    if getattr(workflow, "has_deqlab", False):
        raise InputError("a workflow can use the module deqlab once. List all experiments in that one's `run`.")
    workflow.has_deqlab = True


def _config_layers(workflow: Any) -> tuple[list[Path], Mapping[str, Any]]:
    """Return the config's files, and the settings to lay over them."""
    if _is_module(workflow) and workflow.modifier.skip_configfile:
        # The working folder's config.yaml and the command line's are the other workflow's.
        return [DEFAULT_CONFIG], workflow.config
    on_command_line = list(workflow.config_settings.configfiles)
    # As in a Snakefile that has a `configfile:` and then includes this one.
    declared = [path for path in workflow.configfiles if path not in on_command_line]
    return config_files([Path(path) for path in (*declared, *on_command_line)]), workflow.config_settings.config
