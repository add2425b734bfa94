"""`deqlab init` and `deqlab run`: the packaged workflow, from any folder."""

import argparse
import os
import sys
from pathlib import Path

from deqlab.core.project import DEFAULT_CONFIG, PRESETS, ROOT
from deqlab.io.files import write_text

_CONFIG_FLAGS = ("--configfile", "--configfiles")


def main() -> None:
    parser = argparse.ArgumentParser(prog="deqlab", description="Test what two papers claim about DEQs.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("init", help="write a commented config.yaml to start from").add_argument("folder", type=Path)
    commands.add_parser(
        "run",
        add_help=False,
        help="run the workflow here, with Snakemake's options, such as --configfile smoke or --profile slurm",
    )
    if sys.argv[1:2] == ["run"]:
        os.execv(sys.executable, [sys.executable, "-m", "snakemake", *snakemake_arguments(sys.argv[2:])])
    folder = parser.parse_args().folder
    target = folder / "config.yaml"
    if target.exists():
        sys.exit(f"deqlab: {target} exists already, and was left as it is.")
    try:
        write_text(target, DEFAULT_CONFIG.read_text(encoding="utf-8"))
    except OSError as error:
        sys.exit(f"deqlab: cannot write {target}: {error.strerror}")
    print(f"Wrote {target}. Edit it, then run `deqlab run --cores all` in that folder.")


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
    for preset in PRESETS.glob("*.yaml") if flag in _CONFIG_FLAGS and not Path(word).is_file() else ():
        if word in (preset.stem, preset.name, f"workflow/presets/{preset.name}"):
            return str(preset)
    return word
