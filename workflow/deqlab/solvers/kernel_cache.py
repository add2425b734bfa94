"""Compiling numba kernels once per machine, with a disk cache that is checked for damage and for outdated code."""

import hashlib
import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock


def compile_kernels(signatures: Mapping[Any, tuple[Any, ...]]) -> None:
    """Compile each kernel of one module for its signature, or load it from the disk cache."""
    first = next(iter(signatures))
    with ExitStack() as cache:
        try:
            for kernel in signatures:
                kernel.enable_caching()
        except RuntimeError:
            # Numba found no folder that it may write to, so this process compiles for itself.
            pass
        else:
            cache.enter_context(_intact_cache(Path(first.stats.cache_path), first.py_func))
        for kernel, signature in signatures.items():
            kernel.compile(signature)


@contextmanager
def _intact_cache(folder: Path, function: Any) -> Iterator[None]:
    """Lock the cache of `function`'s module, and delete it unless it is as it was left, for the same code.

    Numba's index is not safe against two writers, and it loads machine code unchecked, so damage can crash the
    process where no exception could be caught. It knows code only by its file's size and time, and does not
    notice a change to an imported constant.
    """
    source = Path(inspect.getfile(function))
    constants = {
        name: value
        for name, value in function.__globals__.items()
        if isinstance(value, int | float | tuple | np.generic)
    }
    code = source.read_bytes() + repr(sorted(constants.items())).encode()

    def files() -> list[Path]:
        return sorted(folder.glob(f"{source.stem}.*.nb[ic]"))

    def checksum() -> bytes:
        return hashlib.sha256(code + b"".join(file.name.encode() + file.read_bytes() for file in files())).digest()

    record = folder / f"{source.stem}.sha256"
    # Under the lock, one compilation serves all jobs that start together.
    with FileLock(folder / f"{source.stem}.lock"):
        recorded = record.read_bytes() if record.exists() else None
        if recorded != checksum():
            for file in files():
                file.unlink()
        yield
        current = checksum()
        if recorded != current:
            record.write_bytes(current)
