"""One folder for each kind of experiment. `kinds.py` says what each must give."""

import importlib
from types import ModuleType


def part_of(kind: str, module: str) -> ModuleType:
    """Import by name, so that neither the Snakefile nor a job depends on parts that it does not use."""
    return importlib.import_module(f"{__name__}.{kind}.{module}")
