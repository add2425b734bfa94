"""The process that local jobs are forked from. `warm_start` is its client."""

import atexit
import functools
import gc
import importlib
import json
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

from deqlab.core.environment import THREAD_VARIABLES
from deqlab.stages.support.warm_start import VARIABLE

# Each is loaded when a job first needs it. A job fails if any of deqlab's own modules is edited during the run.
_TORCH = (
    *("torch", "safetensors.torch", "numba", "scipy.linalg", "scipy.sparse", "tqdm"),
    # The first optimiser of a process imports the one, which takes a second, and that imports the other at its exit.
    *("torch._dynamo", "tabulate"),
)
_LIBRARIES_FOR_ANY_JOB = ("pyarrow.parquet", "pandas", "scipy.special")
_FOR_ANY_JOB = (*_LIBRARIES_FOR_ANY_JOB, "deqlab.stages.runner")
FOR_MODELS = (
    *(*_TORCH, *_FOR_ANY_JOB, "deqlab.stages.device", "deqlab.training.loop"),
    *("deqlab.experiments.shift.jobs", "deqlab.experiments.bounds.jobs", "deqlab.models.storage"),
    *("deqlab.models.equilibrium", "deqlab.analysis.scoring"),
)
_FOR_SUMMARIES = (*_FOR_ANY_JOB, "deqlab.experiments.summaries", "deqlab.reporting.comparisons")
_FOR_FIGURES = (
    *(*_FOR_SUMMARIES, "jupytext", "papermill", "IPython.core.interactiveshell", "deqlab.reporting.plots"),
    *(f"matplotlib.backends.backend_{name}" for name in ("agg", "pdf", "svg")),
)
# The preflight comes before the plan, and so before deqlab's modules have their digests.
_NEEDS = {"preflight": _TORCH, "figure": _FOR_FIGURES} | dict.fromkeys(["tables", "report", "publish"], _FOR_SUMMARIES)
_MAX_ADDRESS_BYTES = 100


def start(threads: int) -> None:
    """Start a server for this process's jobs. It ends when this process does."""
    # Forking a process with these libraries is safe only on Linux.
    if sys.platform != "linux":
        return
    # Only this user can enter the folder, and so reach the socket.
    address = Path(tempfile.mkdtemp(prefix="deqlab")) / "socket"
    atexit.register(shutil.rmtree, address.parent, ignore_errors=True)
    if len(os.fsencode(address)) > _MAX_ADDRESS_BYTES:
        return
    lifeline, _kept_open = os.pipe()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen(socket.SOMAXCONN)
        subprocess.Popen(
            [sys.executable, "-m", __name__, str(listener.fileno()), str(lifeline)],
            env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)) | {"MPLBACKEND": "agg"},
            pass_fds=(listener.fileno(), lifeline),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # A signal to the terminal's processes reaches a job once, through its client.
            start_new_session=True,
        )
    os.close(lifeline)
    os.environ[VARIABLE] = json.dumps({"address": str(address), "python": sys.executable, "threads": str(threads)})


def _serve(listener: socket.socket, lifeline: int) -> None:
    # Slurm signals every process of a job. A worker that is saving its checkpoint needs its supervisor.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    gc.disable()
    # The controller is still planning.
    _load(_LIBRARIES_FOR_ANY_JOB)
    while lifeline not in select.select([listener.fileno(), lifeline], [], [])[0]:
        # A client may have been killed. One that gets no answer runs its job itself.
        with listener.accept()[0] as connection, ExitStack() as cleanup, suppress(OSError, ValueError):
            streams = socket.recv_fds(connection, 1, 3)[1]
            for stream in streams:
                cleanup.callback(os.close, stream)
            with connection.makefile("rb") as lines:
                request = json.loads(lines.readline())
            stage = request["command"][0].rpartition(".")[2]
            _load(_NEEDS.get(stage, FOR_MODELS))
            if os.fork() == 0:
                try:
                    listener.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    _supervise(connection, request, streams)
                finally:
                    os._exit(0)
            if stage == "tables":
                # The figures come next, and until then the other cores are idle.
                cleanup.close()
                _load(_FOR_FIGURES)
    # A controller that ends abruptly does not clean up.
    shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)


@functools.cache
def _load(modules: tuple[str, ...]) -> None:
    # Some libraries wait for a subprocess as they load, and get no exit status while its signal is ignored.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for module in modules:
        importlib.import_module(module)
    # These load much of themselves at their first use: numba even if the kernel comes from its cache.
    if "numba" in modules:
        sys.modules["numba"].njit(lambda: 0)()
    if "papermill" in modules:
        sys.modules["nbformat"].v4.new_code_cell(sys.modules["papermill.translators"].PythonTranslator.codify({}))
    # Every job asks for these, and the answers are cached.
    if "deqlab.stages.runner" in modules:
        sys.modules["deqlab.stages.support.attempt"].software()
        sys.modules["deqlab.experiments.shift.claim_names"].claim_names()
    # Otherwise each job, as it exits, would unregister thousands of torch's operators one by one.
    for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
        finalizer.atexit = False
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)


def _supervise(connection: socket.socket, request: dict[str, Any], streams: list[int]) -> None:
    """Run one job in a process of its own, pass it its client's signals, and send back its exit status."""
    connection.sendall(b"\0")
    worker = os.fork()
    if worker == 0:
        connection.close()
        _work(request, streams)

    def forward() -> None:
        with suppress(OSError):
            while number := connection.recv(1):
                os.kill(worker, number[0])
        # The client was killed.
        os.kill(worker, signal.SIGKILL)

    threading.Thread(target=forward, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    connection.sendall(bytes([status if status >= 0 else 128 - status]))


def _work(request: dict[str, Any], streams: list[int]) -> NoReturn:
    status = 0
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.chdir(request["folder"])
        os.environ.clear()
        os.environ.update(request["environment"])
        importlib.invalidate_caches()
        sys.argv = request["command"]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException:
        traceback.print_exc()
        status = 1
    finally:
        with suppress(Exception):
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
