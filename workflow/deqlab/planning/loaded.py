"""A user's files that a process really runs or reads, where no import statement or `files()` leads to them."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from deqlab.core.errors import InputError
from deqlab.core.plugins import is_library
from deqlab.core.project import IMPORT_ROOT, SCRATCH
from deqlab.planning.code import file_digest
from deqlab.planning.digests import checksum

_PACKAGE = IMPORT_ROOT / "deqlab"
# What is read there describes the machine or this run, and changes by itself.
_NEVER_WATCHED = ("/proc", "/sys", "/dev", "/etc", SCRATCH.parent)
# Every later stamp repeats the list. So many files are a data set, which belongs in `files()`.
_MAX_FILES = 1_000


class Watch:
    """`files` gains the digest of each such file as it is used, by its path from the working folder."""

    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        self.on_change: Callable[[], None] = lambda: None
        self._ignored = {Path(place).resolve() for place in _NEVER_WATCHED}
        self._seen: set[str] = set()
        # Python calls the hook even for each `id()`, and takes three times as long over a bound method.
        sys.addaudithook(functools.partial(self._note))

    def ignore(self, places: Iterable[Path]) -> None:
        """Leave out files and folders that a digest covers already."""
        self._ignored.update(place.resolve() for place in places)
        for name in [name for name in self.files if self._is_ignored(Path(name).resolve())]:
            del self.files[name]

    def _is_ignored(self, path: Path) -> bool:
        # torch.compile runs code that it generates, and sets this variable to the folder first.
        generated = os.environ.get("TORCHINDUCTOR_CACHE_DIR")
        if generated and path.is_relative_to(Path(generated).resolve()):
            return True
        return not self._ignored.isdisjoint([path, *path.parents])

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            name = getattr(arguments[0], "co_filename", "")
            if name.endswith(".py"):
                self._add(name)
        elif event == "open" and not isinstance(arguments[0], int):
            self._note_open(os.fsdecode(arguments[0]), is_writing=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))

    def _note_open(self, name: str, is_writing: bool) -> None:
        if name.endswith(".pyc"):
            if not is_writing and not sys.pycache_prefix and "__pycache__" in name and _is_users(name):
                # Python trusts bytecode whose source has the same size and time. This makes it read the source.
                raise FileNotFoundError(name)
        elif not name.endswith(".py") and _is_opened_by_users_code():
            if is_writing:
                # A file that the code writes itself, such as a cache or a log, is no input.
                self.ignore([Path(name)])
            else:
                self._add(name)

    def _add(self, name: str) -> None:
        if name in self._seen or len(self.files) >= _MAX_FILES:
            return
        self._seen.add(name)
        path = Path(name).resolve()
        if not _is_users(name) or self._is_ignored(path) or not path.is_file():
            return
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        # The code that asked for the file gets its own error, if the file cannot be read.
        with suppress(OSError):
            self.files[str(shown)] = _digest(path, checksum)
            self.on_change()


@functools.cache
def watch() -> Watch:
    """Start watching, for the rest of this process."""
    return Watch()


@functools.cache
def _is_users(name: str) -> bool:
    return not _is_deqlab(name) and not is_library(Path(name))


@functools.cache
def _is_deqlab(name: str) -> bool:
    return Path(name).resolve().is_relative_to(_PACKAGE)


def _is_opened_by_users_code() -> bool:
    """Look up the stack, past libraries such as `json`, for the code that asked for the file."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_note":
        frame = frame.f_back
    while frame := frame and frame.f_back:
        name = frame.f_code.co_filename
        if name.startswith("<ipython-input"):
            return True
        if name.startswith("<"):
            continue
        if _is_users(name):
            return True
        # What a library reads while it is imported is no input of the user's.
        if _is_deqlab(name) or frame.f_code.co_name == "<module>":
            return False
    return False


def _digest(path: Path, checksums: Callable[[Path], str]) -> str:
    return file_digest(path) if path.suffix == ".py" else checksums(path)


def edited_files(loaded: Mapping[str, str], checksums: Callable[[Path], str] = checksum) -> list[str]:
    """Return the files that differ now. One that is gone was generated, or lies elsewhere on this machine."""

    def differs(name: str) -> bool:
        try:
            return Path(name).is_file() and _digest(Path(name), checksums) != loaded[name]
        except InputError:
            return True

    return list(filter(differs, loaded))
