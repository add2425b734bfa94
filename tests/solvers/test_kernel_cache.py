"""numba's disk cache, in new processes, with a kernel that compiles at once."""

import os
import subprocess
import sys

import pytest

from deqlab.solvers import kernel_cache

# Loaded by its path, since its package would import torch.
KERNEL = f"""
import numba, runpy
from constants import FLOOR

@numba.njit
def kernel(x):
    return max(x, FLOOR) + 10

runpy.run_path({kernel_cache.__file__!r})["compile_kernels"]({{kernel: (numba.int64,)}})
print(kernel(0), "loaded" if kernel.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "constants.py").write_text("FLOOR = 1")

    def run(**environment):
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | environment
        return subprocess.check_output([sys.executable, "-B", "kernel.py"], cwd=tmp_path, env=environment, text=True)

    return lambda **environment: run(**environment).strip()


def test_a_kernel_is_compiled_again_after_damage_or_any_edit_and_only_then(run, tmp_path):
    assert [run(), run()] == ["11 compiled", "11 loaded"]
    (code,) = tmp_path.glob("__pycache__/kernel.*.nbc")
    code.write_bytes(code.read_bytes()[:-9])
    assert run() == "11 compiled"
    (tmp_path / "constants.py").write_text("FLOOR = 2")
    assert run() == "12 compiled"
    before = (tmp_path / "kernel.py").stat()
    (tmp_path / "kernel.py").write_text(KERNEL.replace("+ 10", "+ 20"))
    os.utime(tmp_path / "kernel.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run() == "22 compiled"


def test_a_kernel_works_with_nowhere_to_keep_it(run, tmp_path):
    # Root may write anywhere, but not below a file.
    (tmp_path / "__pycache__").touch()
    assert run(HOME=os.devnull, XDG_CACHE_HOME=os.devnull) == "11 compiled"
