"""Making sure that the code that runs is the code that was digested.

By default Python trusts a `.pyc` file whose source has the same size and time. One that holds its source's hash
is checked against the contents, and Python keeps it so when it compiles the module again.
"""

import glob
import py_compile
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

# The fifth byte of a `.pyc` file that is checked by its hash (PEP 552).
_CHECKED_BY_HASH = b"\3"


def check_bytecode_by_content(files: Iterable[Path]) -> None:
    for file in files:
        # What cannot be written here cannot have been edited by this user either.
        with suppress(OSError):
            if file.suffix == ".py":
                _convert(file)


def _convert(source: Path) -> None:
    own = Path(cache_from_source(str(source)))
    # Those of other Python versions too, since jobs under conda may use one.
    for cached in own.parent.glob(f"{glob.escape(source.stem)}.*.pyc"):
        if cached.read_bytes()[4:5] != _CHECKED_BY_HASH:
            cached.unlink()
    if not own.exists() and not sys.dont_write_bytecode:
        py_compile.compile(str(source), invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH, quiet=2)
