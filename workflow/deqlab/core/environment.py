"""The environment variables that every job gets."""

import os
import sys
from pathlib import Path

from deqlab.core.project import IMPORT_ROOT, SCRATCH

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# By default glibc hands freed tensors back to the kernel, and every update faults them in again.
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(256 << 20), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
# On a GPU, torch gives some products to Triton kernels, which it builds with a C compiler that a node may lack.
# It reads this when it is imported. `torch.compile` is not affected.
NO_COMPILER = {"TORCH_DISABLE_NATIVE_JIT": "1"}
# Snakemake, numba, matplotlib and IPython keep files there, each by default under the home folder.
_HOME_FOLDERS = {"XDG_CACHE_HOME": ".cache", "XDG_CONFIG_HOME": ".config", "IPYTHONDIR": ".ipython"}


def job_environment() -> dict[str, str]:
    """Return this process's environment, with what `python -m deqlab...` needs added."""
    environment = _KEEP_FREED_MEMORY | NO_COMPILER | dict(os.environ) | writable_caches(Path())
    for name, first in (("PATH", Path(sys.executable).parent), ("PYTHONPATH", IMPORT_ROOT)):
        environment[name] = os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))
    # Otherwise each process would order a set of strings in its own way.
    environment["PYTHONHASHSEED"] = "0"
    return environment


def writable_caches(working_folder: Path) -> dict[str, str]:
    """Return variables that move the libraries' own files into the working folder, where home is read-only."""
    moved = {}
    for name, default in _HOME_FOLDERS.items():
        if not can_write(Path(os.environ.get(name) or f"~/{default}").expanduser()):
            moved[name] = str((working_folder / SCRATCH / "home" / default).absolute())
    return moved


def can_write(folder: Path) -> bool:
    """Say whether files can be made in `folder`, which need not exist yet."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    return existing.is_dir() and os.access(existing, os.W_OK)
