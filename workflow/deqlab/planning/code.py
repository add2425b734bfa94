"""Which code a job depends on: what its stage and its classes import, and use."""

import functools
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib.machinery import PathFinder
from pathlib import Path

from deqlab.core.moved import MOVED
from deqlab.core.project import IMPORT_ROOT
from deqlab.planning.digests import checksum, digest_of
from deqlab.planning.libraries import is_library
from deqlab.planning.syntax import Part, read_parts

# These only decide which job runs, and when. They are in no digest, and all other code can be.
_ORCHESTRATION = (
    *("deqlab", "deqlab.core.moved", "deqlab.bridge", "deqlab.bridge.*", "deqlab.planning", "deqlab.planning.*"),
    *("deqlab.stages", "deqlab.stages.runner"),
)
# Every job imports these, and uses little of them. So they count name by name, and not as whole files.
_COUNTED_BY_NAME = (
    *("deqlab.config.*", "deqlab.io.*", "deqlab.core.errors", "deqlab.core.project", "deqlab.planning.publication"),
    *("deqlab.experiments.*.settings", "deqlab.experiments.*.jobs", "deqlab.experiments.*.tables"),
)
_checksum = functools.cache(checksum)


@dataclass(frozen=True)
class Code:
    """What `roots` lead to, without the modules `uncovered`.

    `digests` has one entry per module. `files` has checksums, also of those imported only for unused parts.
    """

    roots: tuple[str, ...] = ()
    uncovered: tuple[str, ...] = ()
    digests: dict[str, str] = field(default_factory=dict)
    files: dict[Path, str] = field(default_factory=dict)

    @functools.cached_property
    def digest(self) -> str:
        return digest_of(self.digests)

    @functools.cached_property
    def key(self) -> str:
        return digest_of([self.roots, self.uncovered])

    def has_changed(self) -> bool:
        """Say whether an edit since this was read changes what the code computes."""
        if all(path.is_file() and checksum(path) == found for path, found in self.files.items()):
            return False
        return code_of(self.roots, self.uncovered).digest != self.digest


@functools.cache
def code_of(roots: tuple[str, ...], uncovered: tuple[str, ...] = ()) -> Code:
    """Follow `roots`, which are modules, `module:name` or absolute paths, but not into the modules `uncovered`."""
    used = _Closure(roots, uncovered, everything=False).parts
    digests = {label: digest_of([part.digest for part in parts]) for (_, label), parts in used.items() if parts}
    files = {path: _checksum(path) for path, _ in _Closure(roots, uncovered, everything=True).parts}
    return Code(roots, uncovered, digests, files)


def file_digest(path: Path) -> str:
    """Digest all of one file of code, as it is now."""
    return _file_digest(path, checksum(path))


@functools.cache
def _file_digest(path: Path, _contents: str) -> str:
    return digest_of([part.digest for part in read_parts(path, "")])


def forget_files() -> None:
    for function in (code_of, _checksum, _parts, _source_files):
        function.cache_clear()


class _Closure:
    """The parts that count, by file and module. A file that is no module goes by its name."""

    def __init__(self, roots: Sequence[str], uncovered: Sequence[str], everything: bool) -> None:
        self.uncovered, self.everything = tuple(uncovered), everything
        self.parts: dict[tuple[Path, str], list[Part]] = {}
        self.imports = {root.replace(":", ".") for root in roots}
        self.attributes: set[str] = set()
        self.own_packages = {"deqlab"}
        # A module that is named as a root is loaded whole, wherever it would count by name.
        self.whole = {root for root in roots if _matches(root, _COUNTED_BY_NAME) and ":" not in root}
        for root in roots:
            if Path(root).is_absolute():
                self.parts[Path(root), Path(root).name] = []
            else:
                # A class that the config names counts even if it was installed.
                module = root.partition(":")[0]
                self.own_packages.add(module.partition(".")[0])
                found = _source_files(module)
                self._add(found)
                self.parts |= {key: [] for key in found[-1:]}
        has_grown = True
        while has_grown:
            has_grown = False
            for key in list(self.parts):
                has_grown |= self._grow(key)

    def _grow(self, key: tuple[Path, str]) -> bool:
        """Add the parts of one file that those found so far use. Return whether there were any."""
        (path, module), before = key, self.parts[key]
        candidates = _parts(path, module)
        if len(before) == len(candidates):
            return False
        variables = {name for part in before for name in part.variables}

        def counts(part: Part) -> bool:
            if self.everything or part.needed_for is None or module in self.whole:
                return True
            if part.needed_for in variables or f"{module}.{part.needed_for}" in self.imports:
                return True
            return not part.is_import and part.needed_for in self.attributes

        self.parts[key] = list(filter(counts, candidates))
        if len(self.parts[key]) == len(before):
            return False
        for part in self.parts[key]:
            self.attributes |= part.attributes
            for name in set(part.imports) - self.imports:
                self.imports.add(name)
                self._follow(name)
        return True

    def _follow(self, name: str) -> None:
        package = name.partition(".")[0]
        if package in self.own_packages or not any(is_library(path) for path, _ in _source_files(package)):
            found = _source_files(name)
            if found and not self._is_skipped(found[-1][1]):
                self._add(found)

    def _add(self, found: Iterable[tuple[Path, str]]) -> None:
        for path, module in found:
            is_own = module.partition(".")[0] in self.own_packages or not is_library(path)
            if is_own and not self._is_skipped(module):
                self.parts.setdefault((path, module), [])

    def _is_skipped(self, module: str) -> bool:
        if _matches(module, self.uncovered):
            return True
        return _matches(module, _ORCHESTRATION) and not _matches(module, _COUNTED_BY_NAME)


@functools.cache
def _matches(module: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(module, pattern) for pattern in patterns)


@functools.cache
def _parts(path: Path, module: str) -> list[Part]:
    if path.suffix != ".py":
        return [Part(checksum(path))]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    return read_parts(path, package, by_name=_matches(module, _COUNTED_BY_NAME))


@functools.cache
def _source_files(name: str) -> list[tuple[Path, str]]:
    """Find the files of a module, or of the module that holds a name, and of its packages. Imports none."""
    module, _, member = name.rpartition(".")
    present_name = f"{MOVED[module]}.{member}" if module in MOVED else MOVED.get(name, name)
    found, parts = [], present_name.split(".")
    places = [str(IMPORT_ROOT)] if parts[0] == "deqlab" else [str(Path.cwd()), *sys.path]
    for depth, part in enumerate(parts, start=1):
        spec = PathFinder.find_spec(part, places)
        if spec is None:
            break
        if spec.origin and spec.origin.endswith(".py"):
            found.append((Path(spec.origin), ".".join(parts[:depth])))
        places = [str(Path(place) / part) for place in places] if spec.submodule_search_locations is not None else []
    return found
