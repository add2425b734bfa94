"""Which code a job depends on: the files of its stage and its classes, and all that they import."""

import functools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib.machinery import PathFinder
from pathlib import Path

from deqlab.core.project import IMPORT_ROOT
from deqlab.planning.digests import checksum, digest_of
from deqlab.planning.libraries import is_library
from deqlab.planning.syntax import Source, read_source

# These only decide which job runs, and when. They are in no digest, and all other code can be.
_ORCHESTRATION = (
    *("deqlab", "deqlab.bridge", "deqlab.bridge.*", "deqlab.planning", "deqlab.planning.*"),
    *("deqlab.stages", "deqlab.stages.runner"),
)
_checksum = functools.cache(checksum)


@dataclass(frozen=True)
class Code:
    """What `roots` lead to, without the modules `uncovered`, and `with_scores` or without tasks' scoring methods.

    `digests` has one entry per module. `files` has checksums, also of those that only a scoring method imports.
    """

    roots: tuple[str, ...] = ()
    uncovered: tuple[str, ...] = ()
    with_scores: bool = True
    digests: dict[str, str] = field(default_factory=dict)
    files: dict[Path, str] = field(default_factory=dict)

    @functools.cached_property
    def digest(self) -> str:
        return digest_of(self.digests)

    @functools.cached_property
    def key(self) -> str:
        return digest_of([self.roots, self.uncovered, self.with_scores])

    def has_changed(self) -> bool:
        """Say whether an edit since this was read changes what the code computes."""
        if all(path.is_file() and checksum(path) == found for path, found in self.files.items()):
            return False
        return code_of(self.roots, self.uncovered, self.with_scores).digest != self.digest


@functools.cache
def code_of(roots: tuple[str, ...], uncovered: tuple[str, ...] = (), with_scores: bool = True) -> Code:
    """Follow `roots`, which are modules, `module:name` or absolute paths, but not into the modules `uncovered`.

    Scoring methods count even without `with_scores` if a user's code may call one, as a loss that uses its score does.
    """
    whole = counted = _follow(roots, uncovered, with_scores=True)
    if not with_scores:
        counted = _follow(roots, uncovered, with_scores=False)
        if any(source.names_a_score and not _is_ours(module) for (_, module), source in counted.items()):
            counted = whole
    digests = {module: source.digest for (_, module), source in counted.items()}
    return Code(roots, uncovered, with_scores, digests, {path: _checksum(path) for path, _ in whole})


def file_digest(path: Path) -> str:
    """Digest all of one file of code, as it is now."""
    return _file_digest(path, checksum(path))


@functools.cache
def _file_digest(path: Path, _contents: str) -> str:
    return read_source(path).digest


def forget_files() -> None:
    for function in (code_of, _checksum, _read, _source_files):
        function.cache_clear()


def _follow(roots: Sequence[str], uncovered: tuple[str, ...], with_scores: bool) -> dict[tuple[Path, str], Source]:
    """Return each file by its path and its module. A file that is no module goes by its name."""
    modules = [root.partition(":")[0] for root in roots if not Path(root).is_absolute()]
    # A class that the config names counts even if it was installed.
    packages = {"deqlab", *(module.partition(".")[0] for module in modules)}

    def files_of(name: str) -> Iterator[tuple[Path, str]]:
        package = name.partition(".")[0]
        if package not in packages and any(is_library(path) for path, _ in _source_files(package)):
            return
        files, skipped = _source_files(name), (*_ORCHESTRATION, *uncovered)
        if files and not _matches(files[-1][1], skipped):
            ours = ((path, module) for path, module in files if package in packages or not is_library(path))
            yield from ((path, module) for path, module in ours if not _matches(module, skipped))

    pending = [(Path(root), Path(root).name) for root in roots if Path(root).is_absolute()]
    pending += [file for root in roots if not Path(root).is_absolute() for file in files_of(root.replace(":", "."))]
    sources: dict[tuple[Path, str], Source] = {}
    followed: set[str] = set()
    while pending:
        path, module = file = pending.pop()
        if file not in sources:
            may_be_a_task = module.startswith("deqlab.tasks.") or not _is_ours(module)
            sources[file] = _read(path, module, with_scores or not may_be_a_task)
            pending += [found for name in set(sources[file].imports) - followed for found in files_of(name)]
            followed.update(sources[file].imports)
    return sources


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "deqlab"


@functools.cache
def _matches(module: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(module, pattern) for pattern in patterns)


@functools.cache
def _read(path: Path, module: str, with_scores: bool) -> Source:
    if path.suffix != ".py":
        return Source(checksum(path))
    return read_source(path, module if path.name == "__init__.py" else module.rpartition(".")[0], with_scores)


@functools.cache
def _source_files(name: str) -> list[tuple[Path, str]]:
    """Find the files of a module, or of the module that holds a name, and of its packages. Imports none."""
    found, parts = [], name.split(".")
    places = [str(IMPORT_ROOT)] if parts[0] == "deqlab" else [str(Path.cwd()), *sys.path]
    for depth, part in enumerate(parts, start=1):
        spec = PathFinder.find_spec(part, places)
        if spec is None:
            break
        if spec.origin and spec.origin.endswith(".py"):
            found.append((Path(spec.origin), ".".join(parts[:depth])))
        places = [str(Path(place) / part) for place in places] if spec.submodule_search_locations is not None else []
    return found
