"""The `deqlab` command: the packaged workflow, from any folder."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

import deqlab
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, PRESETS, ROOT, preset_or_file
from deqlab.io import full_disk
from deqlab.io.files import write_text

_CONFIG_FLAGS = ("--configfile", "--configfiles")

# Each command imports what it needs: Snakemake and torch take seconds to load.


def main() -> None:
    try:
        if sys.argv[1:2] == ["run"]:
            # Importing Snakemake makes only lasting objects, so collecting among them is wasted.
            gc.disable()
            from deqlab.commands.run import run

            gc.freeze()
            gc.enable()
            sys.exit(0 if run(sys.argv[2:], snakemake_arguments(sys.argv[2:])) else 1)
        options = _parser().parse_args()
        options.act(options)
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        message = full_disk.about_failed_write(error)
        if message:
            _fail(message, 1)
        raise
    except KeyboardInterrupt:
        sys.exit(130)


def _fail(message: str, status: int) -> NoReturn:
    from deqlab.planning.progress.console import CONSOLE

    CONSOLE.fail(message)
    sys.exit(status)


def _parser() -> argparse.ArgumentParser:
    of_a_run = argparse.ArgumentParser(add_help=False)
    of_a_run.add_argument(
        "--configfile", "--configfiles", nargs="+", default=[], metavar="FILE", help="the run's overlays or presets"
    )
    of_a_run.add_argument("--config", "-C", nargs="+", default=[], metavar="KEY=VALUE", help="as for the run")
    of_a_run.add_argument("--directory", "-d", type=Path, default=Path(), help="the run's working folder")

    parser = argparse.ArgumentParser(prog="deqlab", description="Test claims about deep equilibrium models.")
    parser.add_argument("--version", action="version", version=f"deqlab {deqlab.__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")
    init_command = commands.add_parser("init", help="write a commented config.yaml to start from")
    init_command.add_argument("folder", type=Path)
    init_command.add_argument("--question", action="store_true", help="one short question, in place of the whole study")
    init_command.set_defaults(act=_init)
    commands.add_parser("run", help="run the workflow here, with Snakemake's options, such as --configfile smoke or -n")
    status = commands.add_parser("status", parents=[of_a_run], help="say where a run stands, and how long it will take")
    # So that the run's own command line can be pasted.
    for flag in (["--cores", "-c"], ["--profile"]):
        status.add_argument(*flag, help=argparse.SUPPRESS)
    status.set_defaults(act=_status)
    estimate = commands.add_parser(
        "estimate", parents=[of_a_run], help="time a little of each kind of job here, and say what the run still needs"
    )
    estimate.add_argument("--cores", "-c", type=_cores, help="that the run will have (default: all)")
    estimate.add_argument(
        "--seconds", type=_at_least_one, default=110, help="the longest that this may take (default: 110)"
    )
    estimate.set_defaults(act=_estimate)
    return parser


def _at_least_one(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1, not {text!r}")
    return int(text)


def _cores(text: str) -> int | None:
    return None if text == "all" else _at_least_one(text)


def snakemake_arguments(arguments: list[str]) -> list[str]:
    """Point Snakemake at the packaged workflow, and at its presets and profile unless this folder has its own."""
    result, flag = ["--snakefile", str(ROOT / "Snakefile")], ""
    for argument in arguments:
        name, equals, value = argument.partition("=")
        for word in (name, value) if equals and name in (*_CONFIG_FLAGS, "--profile") else (argument,):
            flag = word if word.startswith("-") else flag
            result.append(_packaged(flag, word))
    return result


def _packaged(flag: str, word: str) -> str:
    if flag == "--profile" and word == "slurm" and not Path("slurm/config.yaml").is_file():
        return str(ROOT / "slurm")
    return preset_or_file(word) if flag in _CONFIG_FLAGS else word


def _enter_run(options: argparse.Namespace) -> list[Path]:
    """Change to the run's working folder, and return its overlays."""
    overlays = [Path(preset_or_file(name)).absolute() for name in options.configfile]
    try:
        os.chdir(options.directory)
    except OSError as error:
        raise InputError(f"--directory {options.directory}: {error.strerror}") from None
    return overlays


def _init(options: argparse.Namespace) -> None:
    source = PRESETS / "question.yaml" if options.question else DEFAULT_CONFIG
    target = options.folder / "config.yaml"
    if target.exists():
        sys.exit(f"deqlab: {target} exists already, and was left as it is.")
    try:
        write_text(target, source.read_text(encoding="utf-8"))
    except OSError as error:
        sys.exit(f"deqlab: cannot write {target}: {error.strerror}")
    print(f"Wrote {target}. Edit it, then run `deqlab run` in that folder.")


def _status(options: argparse.Namespace) -> None:
    from deqlab.commands.status import status_of
    from deqlab.planning.config_files import run_folder

    _print(status_of(run_folder(_enter_run(options), options.config)))


def _estimate(options: argparse.Namespace) -> None:
    from deqlab.commands.estimate import estimate

    _print(estimate(_enter_run(options), options.config, options.cores, options.seconds))


def _print(lines: Iterable[str]) -> None:
    text = "\n".join(lines).rstrip()
    # End quietly if the reader has gone, as `head` does.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    print(text)
