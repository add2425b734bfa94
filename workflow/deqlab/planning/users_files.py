"""The files of a user's own that a run depends on, each at the path where a copy of the run would look for it."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from deqlab.config.portable import portable_path
from deqlab.config.resolved import CellFacts, Resolved, TaskFacts
from deqlab.core.errors import InputError
from deqlab.core.project import IMPORT_ROOT, NOTEBOOKS, REPORT_FILES
from deqlab.planning.code import Code
from deqlab.planning.digests import files_in
from deqlab.planning.libraries import is_library
from deqlab.planning.stamps import Stamp

_OURS = (IMPORT_ROOT / "deqlab", NOTEBOOKS, REPORT_FILES)


def users_code(run: Resolved, codes: Iterable[Code], stamps: Iterable[Stamp]) -> dict[str, Path]:
    """Return the modules that the jobs imported or loaded, the user's notebooks, and their files of rules."""
    named = {Path(name).expanduser().absolute() for name in (*run.config.rules, *run.config.figures)}
    modules = {path for code in codes for path in code.files}
    modules |= {Path(name).absolute() for stamp in stamps for name in stamp.loaded if name.endswith(".py")}
    users = (path for path in modules - named if not is_library(path) and not any(map(path.is_relative_to, _OURS)))
    return _by_name([*((portable_path(path), path) for path in named), *((_importable(path), path) for path in users)])


def users_inputs(run: Resolved, stamps: Iterable[Stamp]) -> dict[str, Path]:
    """Return the data and weights that tasks and cells list, that the config names, or that a job was seen to read."""
    others = [*run.weights, *(name for stamp in stamps for name in stamp.loaded if not name.endswith(".py"))]
    return _by_name([*_listed(run), *((portable_path(name), Path(name).absolute()) for name in others)])


def _listed(run: Resolved) -> Iterator[tuple[str, Path]]:
    tasks = (facts for facts in run.tasks.values() if facts.is_users_data)
    every: list[TaskFacts | CellFacts] = [*tasks, *run.cells.values()]
    for facts in every:
        options = [Path(facts.component[option]).expanduser().absolute() for option in facts.path_options]
        for path in files_in(facts.files):
            top = next((option for option in options if path.is_relative_to(option)), path)
            yield Path(portable_path(top), path.relative_to(top)).as_posix(), path


def _importable(module: Path) -> str:
    """Return the path at which the working folder would offer a module that PYTHONPATH offers now."""
    places = [Path(place).absolute() for place in (".", *sys.path)]
    holding = [place for place in places if module.is_relative_to(place)]
    return module.relative_to(max(holding, key=lambda place: len(place.parts))).as_posix() if holding else module.name


def _by_name(files: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for name, path in files:
        if path.is_file() and not named.setdefault(name, path).samefile(path):
            raise InputError(f"{named[name]} and {path} would both be published as {name}. Rename one.")
    return named
