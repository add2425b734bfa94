"""Which code a job depends on: the files of its stage and its classes, and all that they import but libraries.

A file's digest covers its syntax tree, so that editing a comment or a docstring reruns nothing.
"""

import ast
import functools
import glob
import hashlib
import py_compile
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib.machinery import PathFinder
from importlib.util import cache_from_source
from pathlib import Path

from pydantic import TypeAdapter

from deqlab.core.errors import InputError
from deqlab.core.plugins import is_library
from deqlab.core.project import IMPORT_ROOT, SCRATCH
from deqlab.planning.digests import checksum, digest_of

# These only decide which job runs, and when. They are in no digest, and all other code can be.
_ORCHESTRATION = (
    *("deqlab", "deqlab.bridge", "deqlab.bridge.*", "deqlab.planning", "deqlab.planning.*"),
    *("deqlab.stages", "deqlab.stages.runner"),
)
# The methods by which a task judges a model. Training does not depend on them.
_SCORING = ("score", "score_with_model")
# The fifth byte of a `.pyc` file that is checked by its hash (PEP 552).
_CHECKED_BY_HASH = b"\3"

_checksum = functools.cache(checksum)


@dataclass(frozen=True)
class ParsedFile:
    """`imports` are modules, or names in them. With `names_a_score`, the file may call a scoring method."""

    digest: str
    imports: tuple[str, ...] = ()
    names_a_score: bool = False


_PARSED = TypeAdapter(ParsedFile)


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
        if all(path.is_file() and checksum(path) == digest for path, digest in self.files.items()):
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
        if any(source.names_a_score and not _is_deqlab(module) for (_, module), source in counted.items()):
            counted = whole
    digests = {module: source.digest for (_, module), source in counted.items()}
    return Code(roots, uncovered, with_scores, digests, {path: _checksum(path) for path, _ in whole})


def file_digest(path: Path) -> str:
    """Digest all of one file of code, as it is now."""
    return _file_digest(path, checksum(path))


@functools.cache
def _file_digest(path: Path, _contents: str) -> str:
    return _parse(path, path.read_bytes()).digest


def _follow(roots: Sequence[str], uncovered: tuple[str, ...], with_scores: bool) -> dict[tuple[Path, str], ParsedFile]:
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
            followed = ((path, module) for path, module in files if package in packages or not is_library(path))
            yield from ((path, module) for path, module in followed if not _matches(module, skipped))

    pending = [(Path(root), Path(root).name) for root in roots if Path(root).is_absolute()]
    pending += [file for root in roots if not Path(root).is_absolute() for file in files_of(root.replace(":", "."))]
    sources: dict[tuple[Path, str], ParsedFile] = {}
    seen: set[str] = set()
    while pending:
        path, module = file = pending.pop()
        if file not in sources:
            may_be_a_task = module.startswith("deqlab.tasks.") or not _is_deqlab(module)
            sources[file] = _read(path, module, with_scores or not may_be_a_task)
            pending += [each for name in set(sources[file].imports) - seen for each in files_of(name)]
            seen.update(sources[file].imports)
    return sources


def _is_deqlab(module: str) -> bool:
    return module.partition(".")[0] == "deqlab"


@functools.cache
def _matches(module: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(module, pattern) for pattern in patterns)


@functools.cache
def _read(path: Path, module: str, with_scores: bool) -> ParsedFile:
    """Parsing takes half of a start, so its result is cached by the contents of the file, and of this one."""
    if path.suffix != ".py":
        return ParsedFile(checksum(path))
    source, package = path.read_bytes(), module if path.name == "__init__.py" else module.rpartition(".")[0]
    key = [hashlib.sha256(source).hexdigest(), package, with_scores, _checksum(Path(__file__)), sys.version]
    cache = SCRATCH / "parsed" / f"{digest_of(key)}.json"
    with suppress(OSError, ValueError):
        return _PARSED.validate_json(cache.read_bytes())
    parsed = _parse(path, source, package, with_scores)
    # Not atomic, for speed: a part of the file is no valid JSON.
    with suppress(OSError):
        if SCRATCH.parent.is_dir():
            cache.parent.mkdir(parents=True, exist_ok=True)
            cache.write_bytes(_PARSED.dump_json(parsed))
    return parsed


@functools.cache
def _source_files(name: str) -> list[tuple[Path, str]]:
    """Find the files of a module, or of the module that holds a name, and of its packages. Imports none."""
    files, parts = [], name.split(".")
    places = [str(IMPORT_ROOT)] if parts[0] == "deqlab" else [str(Path.cwd()), *sys.path]
    for depth, part in enumerate(parts, start=1):
        spec = PathFinder.find_spec(part, places)
        if spec is None:
            break
        if spec.origin and spec.origin.endswith(".py"):
            files.append((Path(spec.origin), ".".join(parts[:depth])))
        places = [str(Path(place) / part) for place in places] if spec.submodule_search_locations is not None else []
    return files


def _parse(path: Path, source: bytes, package: str = "", with_scores: bool = True) -> ParsedFile:
    """Read a file whose relative imports start from `package`, with or without its classes' scoring methods."""
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    for node in () if with_scores else ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            node.body = [
                each for each in node.body if not (isinstance(each, ast.FunctionDef) and each.name in _SCORING)
            ]
    nodes = list(ast.walk(tree))
    return ParsedFile(
        digest=hashlib.sha256("\0".join(_tokens(tree)).encode(errors="backslashreplace")).hexdigest()[:16],
        imports=tuple(name for node in nodes for name in _imported(node, package)),
        names_a_score=any(map(_names_a_score, nodes)),
    )


def _imported(node: ast.AST, package: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        anchor = [package.rsplit(".", node.level - 1)[0]] if node.level else []
        base = ".".join([*anchor, *filter(None, [node.module])])
        return [f"{base}.{alias.name}" for alias in node.names]
    return []


def _names_a_score(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(attr=name) | ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=name), *_]):
            return name in _SCORING
        case ast.ClassDef(body=body):
            # As in `loss = score`.
            values = (each.value for each in body if isinstance(each, ast.Assign))
            return any(isinstance(value, ast.Name) and value.id in _SCORING for value in values)
    return False


def _tokens(root: ast.AST) -> Iterator[str]:
    """Spell a tree out. `ast.dump` would differ between Python versions, and overflow on a long expression."""
    pending: list[ast.AST | str] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            yield node
            continue
        yield type(node).__name__
        children: list[ast.AST | str] = []
        for name, value in ast.iter_fields(node):
            items = [item for item in value if not _does_nothing(item)] if isinstance(value, list) else [value]
            if value is not None and items:
                children += [name, *(item if isinstance(item, ast.AST) else repr(item) for item in items)]
        pending += [")", *reversed(children)]


def _does_nothing(node: object) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def check_bytecode_by_content(files: Iterable[Path]) -> None:
    """Make sure that the code that runs is the code that was digested.

    By default Python trusts a `.pyc` file whose source has the same size and time. One that holds its source's hash
    is checked against the contents, and Python keeps it so when it compiles the module again.
    """
    for file in files:
        # What cannot be written here cannot have been edited by this user either.
        with suppress(OSError):
            if file.suffix == ".py":
                _compile_with_hash(file)


def _compile_with_hash(source: Path) -> None:
    compiled = Path(cache_from_source(str(source)))
    # Those of other Python versions too, since jobs under conda may use one.
    for cached in compiled.parent.glob(f"{glob.escape(source.stem)}.*.pyc"):
        if cached.read_bytes()[4:5] != _CHECKED_BY_HASH:
            cached.unlink()
    if not compiled.exists() and not sys.dont_write_bytecode:
        py_compile.compile(str(source), invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH, quiet=2)
