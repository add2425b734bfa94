"""Ending a run with one message, from code that Snakemake calls."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from deqlab.core.errors import InputError
from deqlab.io.full_disk import about_failed_write
from deqlab.planning.progress.console import CONSOLE


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit on bad input, or a folder that cannot be written. Snakemake would add a traceback to anything raised."""
    try:
        yield
    except Exception as error:
        # Snakemake wraps what an input function raises.
        cause = error if isinstance(error, InputError | OSError) else error.__context__
        if isinstance(cause, InputError):
            CONSOLE.say(str(cause))
        elif isinstance(cause, OSError) and (message := about_failed_write(cause)):
            CONSOLE.say(message)
        else:
            raise
        os._exit(2)
