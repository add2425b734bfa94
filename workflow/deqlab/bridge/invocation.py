"""The command that started this process, as its user typed it."""

import shlex
import sys
from dataclasses import dataclass, field

_CONFIG_FLAGS = ("--config", "-C")
_WITH_LISTS = ("--configfile", "--configfiles", *_CONFIG_FLAGS)
_WITH_ONE_VALUE = ("--directory", "-d", "--snakefile", "-s", "--profile", "--workflow-profile")


@dataclass
class Invocation:
    """With `is_brief`, a progress line stands in for Snakemake's output."""

    program: list[str] = field(default_factory=lambda: ["snakemake"])
    arguments: list[str] = field(default_factory=lambda: sys.argv[1:])
    is_brief: bool = False

    def __str__(self) -> str:
        return shlex.join([*self.program, *self.arguments])

    def for_partial_report(self) -> str:
        """Keep only what selects the run: a target, or a flag such as --forceall, would defeat the purpose."""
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
