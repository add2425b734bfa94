"""Telling installed libraries, which no digest covers, from a user's own code."""

import csv
import functools
import sysconfig
from pathlib import Path

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
# Clusters build these from source, and put them on PYTHONPATH without any record of an installation.
_ALWAYS = {"torch", "torchgen", "functorch", "torchvision", "triton", "numpy", "scipy", "numba", "llvmlite"}


@functools.cache
def is_library(file: Path) -> bool:
    file = file.resolve()
    if _INSTALL_FOLDERS & set(file.parts) or file.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve()):
        return True
    for place in (file, *file.parents):
        if place.name in _installed_in(place.parent) or (place.name in _ALWAYS and (place / "__init__.py").is_file()):
            return True
    return False


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    """Return the files and packages that `pip install --target` or the like put into `folder`."""
    names = set()
    for record in folder.glob("*.dist-info/RECORD"):
        with record.open(encoding="utf-8", newline="") as lines:
            names |= {row[0].partition("/")[0] for row in csv.reader(lines) if row}
    return names
