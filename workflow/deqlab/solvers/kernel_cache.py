"""Keep numba's disk cache from handing a damaged kernel to every later job."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock


@contextmanager
def intact_cache(folder: Path, module: str) -> Iterator[None]:
    """Lock the cache files of `module` in `folder`, and delete them unless they are as the last user left them.

    Numba's index is not safe against two writers, and it loads machine code unchecked, so damage
    can crash the process where no exception could be caught.
    """

    def files() -> list[Path]:
        return sorted(folder.glob(f"{module}.*.nb[ic]"))

    def checksum() -> bytes:
        return hashlib.sha256(b"".join(file.name.encode() + file.read_bytes() for file in files())).digest()

    record = folder / f"{module}.sha256"
    with FileLock(folder / f"{module}.lock"):
        recorded = record.read_bytes() if record.exists() else None
        if recorded != checksum():
            for file in files():
                file.unlink()
        yield
        if recorded != (current := checksum()):
            record.write_bytes(current)
