"""Which code a job depends on: what its stage and its classes import, and use."""

import functools
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.machinery import PathFinder
from pathlib import Path

from deqlab.core.moved import MOVED
from deqlab.core.project import IMPORT_ROOT
from deqlab.planning.digests import checksum, digest_of
from deqlab.planning.libraries import is_library
from deqlab.planning.syntax import Part, read_parts

# These move files, or decide which job runs where. What they decide about a result is in its settings.
_PLUMBING = (
    *("deqlab", "deqlab.io", "deqlab.io.*", "deqlab.planning", "deqlab.planning.*", "deqlab.config", "deqlab.config.*"),
    *("deqlab.bridge", "deqlab.bridge.*", "deqlab.core.gpus", "deqlab.stages.devices", "deqlab.stages.checkpoints"),
    *("deqlab.core.errors", "deqlab.core.moved", "deqlab.core.plugins", "deqlab.core.project"),
    *("deqlab.experiments.*.settings", "deqlab.experiments.*.jobs", "deqlab.experiments.*.tables"),
    *("deqlab.stages", "deqlab.stages.job", "deqlab.stages.runner", "deqlab.training.checkpoint"),
)
_checksum = functools.cache(checksum)


@dataclass(frozen=True)
class Code:
    """`digests` has one entry per module. `files` has checksums, also of those imported only for unused parts."""

    digests: dict[str, str]
    files: dict[Path, str]

    @functools.cached_property
    def digest(self) -> str:
        return digest_of(self.digests)


@functools.cache
def code_of(roots: tuple[str, ...], uncovered: tuple[str, ...] = ()) -> Code:
    """Follow `roots`, which are modules, `module:name` or absolute paths, but not into the modules `uncovered`."""
    used = _Closure(roots, uncovered, everything=False).parts
    digests = {label: digest_of([part.digest for part in parts]) for (_, label), parts in used.items() if parts}
    return Code(digests, {path: _checksum(path) for path, _ in _Closure(roots, uncovered, everything=True).parts})


def file_digest(path: Path) -> str:
    """Digest all of one file, as it is now."""
    return digest_of([part.digest for part in _parts.__wrapped__(path, "")])


def forget_files() -> None:
    for function in (code_of, _checksum, _parts, _source_files):
        function.cache_clear()


class _Closure:
    """The parts that count, by file and module. A file that is no module goes by its name."""

    def __init__(self, roots: Sequence[str], uncovered: Sequence[str], everything: bool) -> None:
        self.skipped = (*_PLUMBING, *uncovered)
        self.parts: dict[tuple[Path, str], list[Part]] = {}
        self.imports = {root.replace(":", ".") for root in roots}
        self.attributes: set[str] = set()
        self.own_packages = {"deqlab"}
        for root in roots:
            if Path(root).is_absolute():
                self.parts[Path(root), Path(root).name] = []
            else:
                # A class that the config names counts even if it was installed.
                self.own_packages.add(root.partition(":")[0].partition(".")[0])
                found = _source_files(root.partition(":")[0])
                self._add(found)
                self.parts |= {key: [] for key in found[-1:]}
        while any([self._grow(key, everything) for key in list(self.parts)]):  # noqa: C419
            pass

    def _grow(self, key: tuple[Path, str], everything: bool) -> bool:
        (path, module), before = key, self.parts[key]
        variables = {name for part in before for name in part.variables}

        def counts(part: Part) -> bool:
            if everything or not part.optional or part.name in variables or f"{module}.{part.name}" in self.imports:
                return True
            return not part.is_import and part.name in self.attributes

        self.parts[key] = list(filter(counts, _parts(path, module)))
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
        for key in found:
            if not self._is_skipped(key[1]) and (
                key[1].partition(".")[0] in self.own_packages or not is_library(key[0])
            ):
                self.parts.setdefault(key, [])

    def _is_skipped(self, module: str) -> bool:
        return _matches(module, self.skipped)


@functools.cache
def _matches(module: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(module, pattern) for pattern in patterns)


@functools.cache
def _parts(path: Path, module: str) -> list[Part]:
    if path.suffix != ".py":
        return [Part(checksum(path), None, None, False, frozenset(), frozenset(), ())]
    return read_parts(path, module if path.name == "__init__.py" else module.rpartition(".")[0])


@functools.cache
def _source_files(name: str) -> list[tuple[Path, str]]:
    """Find the files of a module, or of the module that holds a name, and of its packages. Imports none."""
    module, _, member = name.rpartition(".")
    found, parts = [], (f"{MOVED[module]}.{member}" if module in MOVED else MOVED.get(name, name)).split(".")
    places = [str(IMPORT_ROOT)] if parts[0] == "deqlab" else [str(Path.cwd()), *sys.path]
    for depth, part in enumerate(parts, start=1):
        spec = PathFinder.find_spec(part, places)
        if spec is None:
            break
        if spec.origin and spec.origin.endswith(".py"):
            found.append((Path(spec.origin), ".".join(parts[:depth])))
        places = [str(Path(place) / part) for place in places] if spec.submodule_search_locations is not None else []
    return found
