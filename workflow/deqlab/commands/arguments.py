"""From the arguments of our commands to Snakemake's."""

from pathlib import Path

from deqlab.core.project import PRESETS, ROOT

_CONFIG_FLAGS = ("--configfile", "--configfiles")


def snakemake_arguments(arguments: list[str]) -> list[str]:
    """Point Snakemake at the packaged workflow, and at its presets and profile unless this folder has its own."""
    result, flag = ["--snakefile", str(ROOT / "Snakefile")], ""
    for argument in arguments:
        name, equals, value = argument.partition("=")
        for word in (name, value) if equals and name in (*_CONFIG_FLAGS, "--profile") else (argument,):
            flag = word if word.startswith("-") else flag
            result.append(packaged(flag, word))
    return result


def packaged(flag: str, word: str) -> str:
    if flag == "--profile" and word == "slurm" and not Path("slurm/config.yaml").is_file():
        return str(ROOT / "slurm")
    for preset in PRESETS.glob("*.yaml") if flag in _CONFIG_FLAGS and not Path(word).is_file() else ():
        if word in (preset.stem, preset.name, f"workflow/presets/{preset.name}"):
            return str(preset)
    return word
