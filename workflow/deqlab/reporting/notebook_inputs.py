"""Which files a notebook read as it ran, and whether they still hold the same."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deqlab.io.tables import read_table

# These open a file through Python, where that can be seen. pyarrow, another program or a user's module may not.
_TRACEABLE = (
    *("deqlab.reporting.", "deqlab.analysis.", "matplotlib.", "numpy.", "pandas.", "scipy.", "seaborn."),
    *("collections.", "dataclasses.", "functools.", "itertools.", "math.", "textwrap.", "typing."),
)


def is_traceable(code: str) -> bool:
    """Say whether `recording` sees every file that a notebook with this `code` reads."""
    try:
        nodes = list(ast.walk(ast.parse(code)))
    # IPython's magics are no Python.
    except SyntaxError:
        return False
    imported = [f"{alias.name}." for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imported += [
        f"{node.module}.{each.name}." for node in nodes if isinstance(node, ast.ImportFrom) for each in node.names
    ]
    # pandas leaves some ways of reading Parquet to pyarrow.
    return all(name.startswith(_TRACEABLE) for name in imported) and "parquet" not in code


@contextmanager
def recording(folder: Path) -> Iterator[set[Path]]:
    """Yield a set that gains each file that is opened for reading, if it is a table or lies in `folder`."""
    files: set[Path] = set()
    folder, is_recording = folder.absolute(), True

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and is_recording and not isinstance(arguments[0], int):
            path, is_writing = Path(os.fsdecode(arguments[0])).absolute(), arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if not is_writing and (path.is_relative_to(folder) or path.suffix == ".parquet"):
                files.add(path.relative_to(folder) if path.is_relative_to(folder) else path)

    sys.addaudithook(note)
    try:
        yield files
    finally:
        # A hook cannot be removed.
        is_recording = False


def contents(folder: Path, files: Iterable[str | Path]) -> dict[str, str | None]:
    """Return a digest of each of the `files`, whose paths start at `folder`, or None for a missing one."""
    return {str(file): _digest(folder / file) if (folder / file).is_file() else None for file in sorted(files)}


def are_unchanged(folder: Path, earlier: Mapping[str, str | None]) -> bool:
    """Say whether `contents` would return the same as `earlier`."""
    return contents(folder, earlier) == earlier


def _digest(path: Path) -> str:
    if path.suffix != ".parquet":
        return hashlib.sha256(path.read_bytes()).hexdigest()
    # Not the file's bytes: those name the job that wrote it, and so change with any other table.
    table = read_table(path)
    digest = hashlib.sha256(table.schema.serialize())
    for batch in table.to_batches():
        digest.update(batch.serialize())
    return digest.hexdigest()
