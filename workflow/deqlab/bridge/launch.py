"""Running Snakemake in this process, with its own parser of arguments."""

import contextlib
import io
import sys
from argparse import Namespace
from typing import Any

from snakemake.cli import args_to_api, parse_args
from snakemake.exceptions import print_exception
from snakemake.utils import available_cpu_count
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

from deqlab.bridge import events
from deqlab.core.errors import InputError
from deqlab.io.full_disk import about_failed_write

__all__ = ["Launch", "available_cpu_count"]


class Launch:
    """`options` holds what Snakemake made of the arguments and the profiles, and may be changed before `run`."""

    def __init__(self, arguments: list[str]) -> None:
        self._parser, self.options = _parse(arguments)
        options = self.options
        if options.cores is None and options.jobs is None and options.executor in (None, "local"):
            options.cores = available_cpu_count()

    @property
    def chooses_its_output(self) -> bool:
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
    """All that Snakemake says of valid arguments is which profiles it uses, and every run has one."""
    said = io.StringIO()
    try:
        with contextlib.redirect_stderr(said):
            return parse_args(arguments)
    except SystemExit:
        sys.stderr.write(said.getvalue())
        raise
    except Exception as error:
        raise InputError(str(error)) from None
