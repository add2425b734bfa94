"""A user's code that a process really loads, where no import statement leads to it."""

import os
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from deqlab.core.errors import InputError
from deqlab.core.project import IMPORT_ROOT
from deqlab.planning.code import file_digest
from deqlab.planning.libraries import is_library


def watch_loading(known: Collection[Path], on_load: Callable[[dict[str, str]], None] | None = None) -> dict[str, str]:
    """Return a mapping that from now on gains the digest of each such file, as it is executed."""
    loaded: dict[str, str] = {}
    seen = {str(path) for path in known}
    ours = str(IMPORT_ROOT / "deqlab") + os.sep

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        name = getattr(arguments[0], "co_filename", "") if event == "exec" else ""
        if not name.endswith(".py") or name in seen or name.startswith(ours):
            return
        seen.add(name)
        path = Path(name).resolve()
        if path.is_file() and not is_library(path):
            loaded[str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)] = file_digest(path)
            if on_load:
                on_load(loaded)

    sys.addaudithook(note)
    return loaded


def edited_files(loaded: Mapping[str, str]) -> list[str]:
    """Return the files that differ now. One that is gone was generated, or lies elsewhere on this machine."""

    def differs(name: str) -> bool:
        try:
            return Path(name).is_file() and file_digest(Path(name)) != loaded[name]
        except InputError:
            return True

    return list(filter(differs, loaded))
