"""Snakemake's own options, where deqlab's planner and not Snakemake decides what they mean."""

import inspect
from argparse import Namespace
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from snakemake.cli import args_to_api
from snakemake.settings.types import RerunTrigger

from deqlab.core.errors import InputError
from deqlab.planning.job import PlannedJob

_ASK_A_DRY_RUN = (
    "would answer from Snakemake's records, which do not decide what reruns here. A dry run, -n, lists each job that "
    "will run with its reason, and `deqlab status` says where the run stands."
)
_LISTINGS = ("list_changes", "list_input_changes", "list_params_changes", "summary", "detailed_summary")


def given_options() -> "Options":
    """Return the command line and the profiles. Snakemake hands most on only after it has read the Snakefile."""
    frame = inspect.currentframe()
    while frame and frame.f_code is not args_to_api.__code__:
        frame = frame.f_back
    # A program that calls Snakemake's API has no command line.
    return Options(frame.f_locals["args"] if frame else Namespace())


class Options:
    def __init__(self, arguments: Namespace) -> None:
        self._given = vars(arguments)

    @property
    def deletes_outputs(self) -> bool:
        return bool(self._given.get("delete_all_output")) and not self._given.get("dryrun")

    def refuse_misleading(self, stamped_rules: Collection[str], threads: int, folder: Path) -> None:
        """Raise on an option that would be ignored, or answered wrongly. Each stamped rule's job uses `threads`."""
        given = self._given
        for option in filter(given.get, _LISTINGS):
            raise InputError(f"--{option.replace('_', '-')} {_ASK_A_DRY_RUN}")
        for rule in (given.get("set_threads") or {}).keys() & set(stamped_rules):
            raise InputError(f"--set-threads cannot reach the jobs of {rule}. Set `compute.threads` in the config.")
        if given.get("no_hooks"):
            raise InputError("--no-hooks cannot be used, since a hook saves the plan that every job reads.")
        if (given.get("max_threads") or threads) < threads:
            raise InputError(f"--max-threads cannot lower the jobs' {threads} threads. Set `compute.threads` for that.")
        fewer_triggers = set(given.get("rerun_triggers") or RerunTrigger) != set(RerunTrigger)
        if fewer_triggers or given.get("consider_ancient"):
            raise InputError(
                f"{'--rerun-triggers' if fewer_triggers else '--consider-ancient'} cannot keep a job from running, "
                "since stamps decide that. To keep finished jobs after an edit to the code, add "
                f"`reuse: [{folder}]` to your config."
            )

    def forces(self, folder: Path, rule_of: Mapping[PlannedJob, Any]) -> Callable[[PlannedJob], bool]:
        """Return a test of whether a job of the run in `folder` is asked for by name, however finished it is."""
        given = self._given
        # Snakemake deletes the outputs only of jobs that it could run.
        if given.get("forceall") or given.get("delete_all_output"):
            return lambda job: True
        names = {*map(str, given.get("forcerun") or ()), *(given.get("targets") or () if given.get("force") else ())}
        files = {Path(name).absolute() for name in names}

        def is_forced(job: PlannedJob) -> bool:
            return rule_of[job].name in names or any(
                (folder / name).absolute() in files for name in job.outputs.values()
            )

        return is_forced if names else lambda job: False
