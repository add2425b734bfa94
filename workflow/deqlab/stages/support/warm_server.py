"""The process that local jobs are forked from. `warm_start` is its client."""

import atexit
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
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from deqlab.core.environment import THREAD_VARIABLES
from deqlab.stages.support.warm_start import VARIABLE

# Libraries, and the code that every job needs. A job fails if any of that is edited during the run.
PRELOADED = (
    *("torch", "safetensors.torch", "numba", "scipy.linalg", "scipy.sparse", "tqdm", "pyarrow.parquet"),
    # The first optimiser of a process imports this, which takes a second.
    "torch._dynamo",
    *("pandas", "matplotlib.backends.backend_agg", "matplotlib.backends.backend_pdf", "seaborn"),
    *("jupytext", "papermill", "IPython.core.interactiveshell"),
    *("deqlab.stages.runner", "deqlab.experiments.shift.jobs", "deqlab.experiments.bounds.jobs"),
)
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
    for module in PRELOADED:
        importlib.import_module(module)
    # Numba loads most of itself at its first use, even if the kernel comes from its cache.
    importlib.import_module("numba").njit(lambda: 0)()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while lifeline not in select.select([listener.fileno(), lifeline], [], [])[0]:
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                listener.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                try:
                    _supervise(connection)
                finally:
                    os._exit(0)


def _supervise(connection: socket.socket) -> None:
    """Run one job in a process of its own, pass it its client's signals, and send back its exit status."""
    streams = socket.recv_fds(connection, 1, 3)[1]
    with connection.makefile("rb") as lines:
        request = json.loads(lines.readline())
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
