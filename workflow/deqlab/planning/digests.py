"""Digests of settings and of files' contents, and the fingerprints that keep claims from mixing test sets."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from deqlab.core import fingerprints
from deqlab.core.project import SCRATCH
from deqlab.io.files import read_json, write_json

_CACHE = SCRATCH / "checksums.json"
_TEST_DATA_RULES = ("test_data", "shift_data")


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Checksums:
    """Reads a file again only when the file system says that it was touched."""

    def __init__(self) -> None:
        self.known: dict[str, list[Any]] = {}
        self.changed = False
        with suppress(OSError, ValueError):
            self.known = read_json(_CACHE)

    def __call__(self, path: Path) -> str:
        key, touched = str(path.absolute()), _last_touch(path)
        if self.known.get(key, [])[:-1] != touched:
            self.known[key], self.changed = [*touched, checksum(path)], True
        return str(self.known[key][-1])

    def save(self) -> None:
        if self.changed:
            write_json(_CACHE, self.known)
            self.changed = False

    def of_data(self, paths: Iterable[str]) -> str:
        """Digest files and folders by their contents and their names below the folder that holds them all."""
        files = files_in(paths)
        top = os.path.commonpath(files) if files else ""
        return digest_of([(str(file.relative_to(top)), self(file)) for file in files])


def last_touches(paths: Iterable[str]) -> dict[Path, list[int]]:
    """Return something that changes whenever one of these files is written, even with what it held before."""
    return {file: _last_touch(file) for file in files_in(paths)}


def _last_touch(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def files_in(paths: Iterable[str]) -> list[Path]:
    return sorted({file.absolute() for path in paths for file in _files_below(Path(path).expanduser())})


def listing_digest(folders: Iterable[str]) -> str:
    """Digest the names of the files below some folders."""
    return digest_of(sorted(str(file) for folder in folders for file in _files_below(Path(folder).expanduser())))


def _files_below(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif path.resolve() not in above:
        for entry in path.iterdir():
            if entry.exists() and not entry.name.startswith(".") and entry.name != "__pycache__":
                yield from _files_below(entry, above | {path.resolve()})


def makes_test_data(job: str) -> bool:
    return job.partition("/")[0] in _TEST_DATA_RULES


def fingerprint(path: Path) -> list[float]:
    # The Snakefile imports this module, and must not wait for torch.
    from deqlab.io.tensors import read_tensors

    # Groups change an interval, and no score.
    tensors = sorted(read_tensors(path)[0].items())
    return fingerprints.fingerprint(tensor for name, tensor in tensors if not name.endswith("/groups"))


def differing(first: Mapping[str, Sequence[float]], second: Mapping[str, Sequence[float]]) -> list[str]:
    """Return the test sets, by their job, that both have a fingerprint of, and not the same."""
    return [name for name in first if name in second and not fingerprints.are_alike(first[name], second[name])]
