"""The command's side of `deqlab.run`: what it knows of the Python program that started it, if one did."""

import os
import signal
import threading
from pathlib import Path

from pydantic import BaseModel

# It is empty in the processes that the command starts.
VARIABLE = "DEQLAB_CALLER"


class Caller(BaseModel):
    """A program that waits for the run.

    Attributes:
        lifeline: The end of a pipe that the caller closes to stop the run. It also closes if the caller dies.
        failure_file: Where the caller looks for the message of its exception.
        is_watched: Whether its output goes to a terminal or a notebook.
    """

    lifeline: int
    failure_file: Path
    is_watched: bool

    def stop_when_it_leaves(self) -> None:
        os.read(self.lifeline, 1)
        # As Ctrl-C does in a terminal. The command leads a process group of its own.
        os.killpg(os.getpid(), signal.SIGINT)


def connect() -> Caller | None:
    """Return the caller, and from now on stop the run when it asks."""
    if not os.environ.get(VARIABLE):
        return None
    caller = Caller.model_validate_json(os.environ[VARIABLE])
    os.environ[VARIABLE] = ""
    # A script that was started in the background passes on that it ignores this signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=caller.stop_when_it_leaves, daemon=True).start()
    return caller
