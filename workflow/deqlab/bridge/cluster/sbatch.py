"""Calling sbatch, and telling its refusals apart."""

import re
import shlex
from collections.abc import Collection, Mapping
from typing import Any

from snakemake_executor_plugin_slurm.submit_string import get_submit_command

from deqlab.bridge.cluster.commands import SlurmError, call

_PASSING = re.compile(r"(Max|Grp)Submit|temporarily|timed out|Unable to contact|try again|Zero Bytes", re.IGNORECASE)
_MISTAKEN = re.compile(
    r"invalid|node configuration is not available|can ?not be satisfied|denied"
    r"|\b(QOS|Assoc)(Max|Min|Grp)|MaxMemPerLimit",
    re.IGNORECASE,
)


def command_for(job: Any, fields: Mapping[str, Any], settings: Any, excluded_nodes: Collection[str] = ()) -> str:
    """Return the shell command that submits the script on its standard input. `fields` are the plugin's."""
    command: str = get_submit_command(job, fields, settings, failed_nodes=set(map(shlex.quote, excluded_nodes)))
    # The plugin would refuse a model with a hyphen, such as a100-80gb.
    asked = job.resources
    if gres := asked.get("gres"):
        command += f" --gres={shlex.quote(gres)}"
    if model := asked.get("gpu_model"):
        command += f" --gpus={shlex.quote(model)}:{asked.get('gpu', 1)}"
    elif count := asked.get("gpu"):
        command += f" --gpus={count}"
    return command


def submit(command: str, script: str) -> str:
    """Return the job's number."""
    # Through a shell, since a rule's `slurm_extra` is written for one.
    answer = call("sh", "-c", f"exec {command}", stdin=f"#!/bin/sh\n{script}\n")
    # Some sites print a notice first. The cluster's name may follow the number.
    if found := re.search(r"^(\d+)(;\S+)?\s*\Z", answer, re.MULTILINE):
        return found[1]
    raise SlurmError(f"sbatch gave no job number, but said: {answer}")


def objection_to(command: str) -> str | None:
    """Try a submission without making it. A trial also fails while nodes are down, which is no objection."""
    try:
        call("sh", "-c", f"exec {command} --test-only --wrap=true")
    except SlurmError as error:
        if is_mistaken(str(error)):
            return " ".join(str(error).split())
    return None


def may_pass(refusal: str) -> bool:
    """Say whether sbatch may take the same job later: the queue was full, or Slurm was busy."""
    return bool(_PASSING.search(refusal))


def is_mistaken(refusal: str) -> bool:
    """Say whether sbatch objects to the request itself."""
    return bool(_MISTAKEN.search(refusal)) and not may_pass(refusal)
