"""`deqlab run`: Snakemake in this process, after deqlab's reader has checked the config."""

import os
import shutil
import sys
from pathlib import Path

from deqlab.bridge.command_line import CURRENT, Launch
from deqlab.core.environment import can_write, writable_caches
from deqlab.core.errors import InputError
from deqlab.planning.config_files import copy_for_snakemake
from deqlab.planning.progress import caller
from deqlab.planning.progress.console import CONSOLE

FULL_OUTPUT_FLAG = "--snakemake-output"
_HELP = f"""\
deqlab run shows a line of progress, unless you add {FULL_OUTPUT_FLAG}. It uses all cores unless you give --cores,
and --configfile also takes a preset's name, such as smoke. All other options are Snakemake's:
"""


def run(arguments: list[str], for_snakemake: list[str]) -> bool:
    """Return whether the run succeeded. `arguments` are as typed, and `for_snakemake` has the packaged files' paths."""
    CONSOLE.caller = caller.connect()
    if "-h" in arguments or "--help" in arguments:
        print(_HELP)
    launch = Launch([word for word in for_snakemake if word != FULL_OUTPUT_FLAG])
    working_folder = Path(launch.options.directory or "")
    if not can_write(working_folder / ".snakemake"):
        raise InputError(f"cannot write to {working_folder.absolute()}. Run in another folder, or give --directory.")
    os.environ.update(writable_caches(working_folder))
    launch.options.configfile = [copy_for_snakemake(Path(name), working_folder) for name in launch.options.configfile]
    CURRENT.program, CURRENT.arguments = [*_program(), "run"], arguments
    CURRENT.is_brief = FULL_OUTPUT_FLAG not in arguments and not launch.has_output_options
    if CURRENT.is_brief:
        launch.use_brief_console()
    return launch.run()


def _program() -> list[str]:
    """Return words that call this program again, from the same folder."""
    called = Path(sys.argv[0])
    if called.name == "__main__.py":
        return ["python", "-m", "deqlab"]
    return [called.name if shutil.which(called.name) == sys.argv[0] else sys.argv[0]]
