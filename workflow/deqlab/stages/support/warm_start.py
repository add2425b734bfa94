"""Importing torch takes seconds, which is longer than many jobs. So local jobs are forked from a process that has.

A stage's command stays what it is: `python -m deqlab.stages.train ...` hands itself over, and waits.
"""

import json
import os
import signal
import socket
import sys

from deqlab.core.signals import EARLY_WARNING, stop_signals

# A JSON object: the server's `address`, and the `python` and `threads` for which it can stand in.
VARIABLE = "DEQLAB_WARM_START"


def hand_over() -> None:
    """Have the server run this process's command, and exit as it does. Return if there is no fitting server."""
    server = json.loads(os.environ.get(VARIABLE, "null"))
    needed = {"python": sys.executable, "threads": os.environ.get("OMP_NUM_THREADS")}
    # Options for the interpreter, as for a profiler, would be lost.
    if not server or needed.items() - server.items() or sys.orig_argv[1] != "-m":
        return
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(server["address"])
        request = json.dumps({"command": sys.orig_argv[2:], "folder": os.getcwd(), "environment": dict(os.environ)})  # noqa: PTH109
        socket.send_fds(connection, [b"\0"], [0, 1, 2])
        connection.sendall(request.encode() + b"\n")
        if not connection.recv(1):
            return
    except OSError:
        return
    for number in (*stop_signals(), EARLY_WARNING):
        signal.signal(number, lambda number, _: connection.send(bytes([number])))
    status = connection.recv(1)
    os._exit(status[0] if status else 1)
