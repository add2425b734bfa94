"""Snakemake's command line: launching it, remembering what the user typed, and reading the options from within."""

import contextlib
import inspect
import io
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from snakemake.cli import args_to_api, parse_args
from snakemake.exceptions import print_exception
from snakemake.settings.types import RerunTrigger
from snakemake.utils import available_cpu_count
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

from deqlab.bridge import events
from deqlab.core.errors import InputError
from deqlab.io.full_disk import about_failed_write
from deqlab.planning.job import PlannedJob

_CONFIG_FLAGS = ("--config", "-C")
_WITH_LISTS = ("--configfile", "--configfiles", *_CONFIG_FLAGS)
_WITH_ONE_VALUE = ("--directory", "-d", "--snakefile", "-s", "--profile", "--workflow-profile")
_ASK_A_DRY_RUN = (
    "would answer from Snakemake's records, which do not decide what reruns here. A dry run, -n, lists each job that "
    "will run with its reason, and `deqlab status` says where the run stands."
)
_LISTINGS = ("list_changes", "list_input_changes", "list_params_changes", "summary", "detailed_summary")


def all_cores() -> int:
    return int(available_cpu_count())


class Launch:
    """`options` holds what Snakemake made of the arguments and the profiles, and may be changed before `run`."""

    def __init__(self, arguments: list[str]) -> None:
        self._parser, self.options = _parse(arguments)
        options = self.options
        if options.cores is None and options.jobs is None and options.executor in (None, "local"):
            options.cores = all_cores()

    @property
    def has_output_options(self) -> bool:
        options = self.options
        asks = (options.dryrun, options.verbose, options.printshellcmds, options.debug, options.debug_dag)
        return any(asks) or bool(options.logger) or options.quiet is not None

    def use_brief_console(self) -> None:
        # Registered here and not installed: every Snakemake that finds a plugin imports it, and so would import
        # this copy of deqlab before another checkout's Snakefile could choose its own.
        LoggerPluginRegistry().register_plugin("snakemake_logger_plugin_deqlab", events)
        self.options.logger = ["deqlab"]

    def run(self) -> bool:
        """Return whether the run succeeded."""
        try:
            return bool(args_to_api(self.options, self._parser))
        except Exception as error:
            if isinstance(error, OSError) and about_failed_write(error):
                raise
            print_exception(error)
            return False


def _parse(arguments: list[str]) -> tuple[Any, Namespace]:
    """Parse the arguments, and hide Snakemake's note on which profiles it uses."""
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            return parse_args(arguments)
    except SystemExit:
        sys.stderr.write(printed.getvalue())
        raise
    except Exception as error:
        raise InputError(str(error)) from None


@dataclass
class Invocation:
    """The command as its user typed it. With `is_brief`, a progress line replaces Snakemake's output."""

    program: list[str] = field(default_factory=lambda: ["snakemake"])
    arguments: list[str] = field(default_factory=lambda: sys.argv[1:])
    is_brief: bool = False

    def __str__(self) -> str:
        return shlex.join([*self.program, *self.arguments])

    def for_partial_report(self) -> str:
        """Return the command for a partial report of this run, without targets or flags such as --forceall."""
        kept: dict[str, list[str]] = {}
        flag = ""
        for argument in self.arguments:
            words = [argument]
            if argument.startswith("-"):
                flag, *words = argument.split("=", 1)
                flag = "--config" if flag in _CONFIG_FLAGS else flag
                kept[flag] = []
            if flag in _WITH_LISTS or (flag in _WITH_ONE_VALUE and not kept[flag]):
                kept[flag] += words
        kept["--config"] = [
            *(word for word in kept.pop("--config", []) if not word.startswith("partial=")),
            "partial=true",
        ]
        selecting = [word for flag, values in kept.items() if values for word in (flag, *values)]
        return shlex.join([*self.program, "--cores", "all", *selecting])


# `deqlab run` fills this in, before Snakemake reads the Snakefile in the same process.
CURRENT = Invocation()


class SnakemakeOptions:
    """The options whose meaning deqlab's planner decides."""

    def __init__(self, arguments: Namespace) -> None:
        self._given = vars(arguments)

    @property
    def deletes_outputs(self) -> bool:
        return bool(self._given.get("delete_all_output")) and not self._given.get("dryrun")

    @property
    def is_local(self) -> bool:
        """Say whether jobs run on this machine. In a dry run: whether they would."""
        return self._given.get("executor") in (None, "local", "dryrun", "touch")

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


def given_options() -> SnakemakeOptions:
    """Return the command line and the profiles. Snakemake hands most on only after it has read the Snakefile."""
    frame = inspect.currentframe()
    while frame and frame.f_code is not args_to_api.__code__:
        frame = frame.f_back
    # A program that calls Snakemake's API has no command line.
    return SnakemakeOptions(frame.f_locals["args"] if frame else Namespace())
