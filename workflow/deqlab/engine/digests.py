"""Digests of settings, code and data files."""

import ast
import functools
import hashlib
import json
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from deqlab.core.errors import InputError
from deqlab.core.project import IMPORT_ROOT

# These decide which job runs, and where. What they decide about a result is in its settings.
_NOT_FOLLOWED = {"deqlab", "deqlab.stages.runner", "deqlab.stages.device"}
_MAX_HASHED_BYTES = 50_000_000


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def data_digest(paths: Iterable[str]) -> str:
    """Digest files and folders: small files by content, large ones by size and modification time."""

    def identify(file: Path) -> str:
        status = file.stat()
        if status.st_size > _MAX_HASHED_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(file.read_bytes()).hexdigest()

    entries = []
    for path in map(Path, paths):
        below = sorted(path.glob("*/") if path.is_dir() else [])
        # Class folders are often links, which a recursive glob does not enter.
        files = {path, *path.glob("*"), *(file for folder in below for file in folder.rglob("*"))}
        entries += [
            (str(file.relative_to(path)), identify(file))
            for file in sorted(files)
            if file.is_file() and not file.name.startswith(".")
        ]
    return digest_of(entries)


def code_digest(roots: Iterable[str]) -> str:
    """Digest modules or files and what they import, leaving out libraries, comments and docstrings."""
    digests: dict[Path, str] = {}
    pending = []
    for root in roots:
        pending += [(Path(root), "")] if Path(root).is_absolute() else _source_files(root)
    packages = {"deqlab", *(module.partition(".")[0] for _, module in pending)}
    while pending:
        path, module = pending.pop()
        if path in digests or module in _NOT_FOLLOWED:
            continue
        digests[path], imports = _read_source(path, module)
        for name in imports:
            found = _source_files(name)
            if name.partition(".")[0] in packages or not any(_is_library(file) for file, _ in found):
                pending += found
    return digest_of(sorted(digests.values()))


@functools.cache
def _source_files(module: str) -> list[tuple[Path, str]]:
    """Find a module's file and its parent packages' files, without importing any."""
    found, parts = [], module.split(".")
    places = [str(IMPORT_ROOT)] if parts[0] == "deqlab" else [str(Path.cwd()), *sys.path]
    for depth, part in enumerate(parts, start=1):
        spec = PathFinder.find_spec(part, places)
        if spec is None:
            break
        if spec.origin and spec.origin.endswith(".py"):
            found.append((Path(spec.origin), ".".join(parts[:depth])))
        places = [str(Path(place) / part) for place in places] if spec.submodule_search_locations is not None else []
    return found


@functools.cache
def _is_library(path: Path) -> bool:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return any(path.is_relative_to(folder) for folder in folders)


@functools.cache
def _read_source(path: Path, module: str) -> tuple[str, list[str]]:
    if path.suffix != ".py":
        return hashlib.sha256(path.read_bytes()).hexdigest(), []
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    return digest_of([module, _shape(tree)]), list(_imports(tree, package))


def _shape(node: Any) -> Any:
    """Return a syntax tree as plain data. Unlike `ast.dump`, this is the same in every Python version."""
    if isinstance(node, list):
        return [_shape(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.AST):
        fields = {name: _shape(value) for name, value in ast.iter_fields(node) if value is not None}
        return [type(node).__name__, {name: value for name, value in fields.items() if value != []}]
    return repr(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            anchor = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            base = ".".join([*anchor, *filter(None, [node.module])])
            yield from (f"{base}.{alias.name}" for alias in node.names)
