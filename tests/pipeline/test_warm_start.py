"""A job that is forked from the warm server ends as one in a process of its own would."""

import os
import subprocess
import sys

import pytest

from deqlab.core.project import IMPORT_ROOT

CONTROLLER = """
import subprocess, sys
from deqlab.stages.support import warm_server
warm_server.start(threads=1)
subprocess.run([sys.executable, "-m", "mine.tables"], check=True)
"""
JOB = """
import atexit, sys, weakref
print("forked" if "pandas" in sys.modules else "cold")
atexit.register(print, "exit handler")
weakref.finalize(sys, print, "finalizer")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux")
def test_a_forked_job_runs_its_own_exit_handlers_and_finalizers(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "__init__.py").write_text("import deqlab.stages\n", encoding="utf-8")
    (tmp_path / "mine" / "tables.py").write_text(JOB, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(IMPORT_ROOT), "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", CONTROLLER], cwd=tmp_path, env=environment, text=True)
    assert sorted(printed.splitlines()) == ["exit handler", "finalizer", "forked"]
