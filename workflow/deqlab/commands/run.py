"""`deqlab run`: Snakemake in this process, after our own reader has passed the config."""

import contextlib
import io
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from snakemake.cli import args_to_api, parse_args
from snakemake.exceptions import print_exception
from snakemake.logging import logger

from deqlab.bridge.invocation import CURRENT
from deqlab.commands.arguments import snakemake_arguments
from deqlab.config.copies import copy_for_snakemake
from deqlab.io import full_disk

FULL_OUTPUT_FLAG = "--snakemake-output"
_OWN_HELP = f"""\
deqlab run shows a line of progress, unless you add {FULL_OUTPUT_FLAG}. It uses all cores unless you give --cores,
and --configfile also takes a preset's name, such as smoke. All other options are Snakemake's:
"""


def run(arguments: list[str]) -> bool:
    """Return whether the run succeeded."""
    if {"-h", "--help"} & set(arguments):
        print(_OWN_HELP)
    try:
        parser, options = _parse([word for word in arguments if word != FULL_OUTPUT_FLAG])
    except Exception as error:
        print_exception(error)
        return False
    CURRENT.program, CURRENT.arguments = [*_program(), "run"], arguments
    CURRENT.is_brief = FULL_OUTPUT_FLAG not in arguments and not _chooses_its_output(options)
    if options.cores is None and options.jobs is None and options.executor in (None, "local"):
        options.cores = parser.parse_args(["--cores", "all"]).cores
    if CURRENT.is_brief and not options.dryrun:
        # Snakemake says this before the Snakefile can have a say.
        logger.addFilter(lambda event: not event.getMessage().startswith("Assuming unrestricted shared filesystem"))
    working_folder = Path(options.directory or "")
    options.configfile = [copy_for_snakemake(Path(name), working_folder) for name in options.configfile]
    try:
        return bool(args_to_api(options, parser))
    except Exception as error:
        if isinstance(error, OSError) and full_disk.is_about_space(str(error)):
            raise
        print_exception(error)
        return False


def _parse(arguments: list[str]) -> tuple[Any, Namespace]:
    """Parse as Snakemake does, without its line about the profile that every run has."""
    said = io.StringIO()
    try:
        with contextlib.redirect_stderr(said):
            return parse_args(snakemake_arguments(arguments))
    finally:
        sys.stderr.writelines(
            line for line in said.getvalue().splitlines(True) if not line.startswith("Using workflow")
        )


def _chooses_its_output(options: Namespace) -> bool:
    asks = (options.verbose, options.printshellcmds, options.debug, options.debug_dag, options.logger)
    return any(asks) or options.quiet is not None


def _program() -> list[str]:
    """Return words that call this program again, from the same folder."""
    called = Path(sys.argv[0])
    if called.name == "__main__.py":
        return ["python", "-m", "deqlab"]
    return [called.name if shutil.which(called.name) == sys.argv[0] else sys.argv[0]]
