"""Calling Slurm's commands, none of which may wait for ever."""

import os
import subprocess

_TIMEOUT_SECONDS = 120
# These variables filter a listing, and would hide jobs and partitions.
_FILTERS = ("SQUEUE_", "SINFO_", "SCANCEL_")


class SlurmError(Exception):
    """A command failed. The message is what it said."""


def call(*command: str, stdin: str = "") -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_FILTERS)}
    try:
        process = subprocess.run(
            command,
            env=environment,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise SlurmError(f"Slurm's command timed out after {_TIMEOUT_SECONDS} seconds") from error
    except OSError as error:
        raise SlurmError(f"{command[0]}: {error}") from error
    if process.returncode:
        raise SlurmError(process.stderr.strip() or f"{command[0]} ended with status {process.returncode}")
    return process.stdout
