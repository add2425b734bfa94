"""Calling Slurm's commands, none of which may wait for ever, and interpreting what sbatch and squeue answer."""

import os
import re
import shlex
import subprocess
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from snakemake_executor_plugin_slurm.submit_string import get_submit_command

_TIMEOUT_SECONDS = 120
# These variables filter a listing, and would hide jobs and partitions.
_FILTERS = ("SQUEUE_", "SINFO_", "SCANCEL_")
_TEMPORARY = re.compile(r"(Max|Grp)Submit|temporarily|timed out|Unable to contact|try again|Zero Bytes", re.IGNORECASE)
_INVALID = re.compile(
    r"invalid|node configuration is not available|can ?not be satisfied|denied"
    r"|\b(QOS|Assoc)(Max|Min|Grp)|MaxMemPerLimit",
    re.IGNORECASE,
)
# The state of a job that Slurm no longer lists, which it does for `MinJobAge` seconds after the end.
FORGOTTEN = "FORGOTTEN"
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"),
    *("REVOKED", "SPECIAL_EXIT", "TIMEOUT", FORGOTTEN),
}
# Limits on one job, which neither another job's end nor a node's return can lift.
_LIMIT_ON_ONE_JOB = re.compile(r"DependencyNeverSatisfied|MaxMemPerLimit|(QOS|Assoc)(Max\w*Per(Job|Node)|Min)\w*")
# Slurm holds a job that a node could not launch, until somebody releases it.
_FAILED_LAUNCH = re.compile(r"requeued[ _]held|JobHoldMaxRequeue")
_ORDINARY = {"None", "Priority", "Resources", "BeginTime", "Prolog", "Cleaning"}
# These sound final, and often are not.
_EXPLANATIONS = {
    "InvalidAccount": "Without accounting, Slurm says so of any job until it starts. Otherwise check cluster.account.",
    "PartitionTimeLimit": "If no other partition takes them, lower cluster.max_minutes.",
    "PartitionNodeLimit": "Its nodes may be drained for now.",
}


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


def sbatch_command(job: Any, fields: Mapping[str, Any], settings: Any, excluded_nodes: Collection[str] = ()) -> str:
    """Return the shell command that submits the script on its standard input. `fields` are the plugin's."""
    command: str = get_submit_command(job, fields, settings, failed_nodes=set(map(shlex.quote, excluded_nodes)))
    # The plugin would refuse a model with a hyphen, such as a100-80gb.
    asked = job.resources
    if asked.get("gres"):
        command += f" --gres={shlex.quote(asked.gres)}"
    if asked.get("gpu_model"):
        command += f" --gpus={shlex.quote(asked.gpu_model)}:{asked.get('gpu', 1)}"
    elif asked.get("gpu"):
        command += f" --gpus={asked.gpu}"
    return command


def submit(command: str, script: str) -> str:
    """Return the job's number."""
    # Through a shell, since a rule's `slurm_extra` is written for one.
    answer = call("sh", "-c", f"exec {command}", stdin=f"#!/bin/sh\n{script}\n")
    # Some sites print a notice first. The cluster's name may follow the number.
    match = re.search(r"^(\d+)(;\S+)?\s*\Z", answer, re.MULTILINE)
    if match:
        return match[1]
    raise SlurmError(f"sbatch gave no job number, but said: {answer}")


def try_submission(command: str) -> str | None:
    """Return why sbatch would refuse the request, or None. A failure because nodes are down does not count."""
    try:
        call("sh", "-c", f"exec {command} --test-only --wrap=true")
    except SlurmError as error:
        if is_invalid_request(str(error)):
            return " ".join(str(error).split())
    return None


def is_temporary(refusal: str) -> bool:
    """Say whether sbatch may take the same job later: the queue was full, or Slurm was busy."""
    return bool(_TEMPORARY.search(refusal))


def is_invalid_request(refusal: str) -> bool:
    """Say whether sbatch objects to the request itself."""
    return bool(_INVALID.search(refusal)) and not is_temporary(refusal)


@dataclass(frozen=True)
class QueueStatus:
    """`partitions` has commas if the job may run in several. `nodes` is in Slurm's notation."""

    state: str
    reason: str = "None"
    partitions: str = ""
    nodes: str = ""
    comment: str = ""

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED

    @property
    def exceeds_a_limit(self) -> bool:
        """With several partitions, the reason is that of one of them, and the job may run in another."""
        is_hopeless = bool(_LIMIT_ON_ONE_JOB.fullmatch(self.reason)) and "," not in self.partitions
        return self.state == "PENDING" and is_hopeless

    @property
    def failed_to_launch(self) -> bool:
        return not self.has_ended and bool(_FAILED_LAUNCH.search(self.reason))

    def why_it_waits(self) -> str | None:
        """Return None for a job that runs, or only waits for its turn."""
        if self.state != "PENDING" or self.reason in _ORDINARY:
            return None
        advice = _EXPLANATIONS.get(self.reason, "Ctrl-C cancels them.")
        return f"Slurm holds jobs back, for the reason {self.reason}. {advice}"


def statuses(job_name: str, clusters: Iterable[str]) -> dict[str, QueueStatus]:
    """Return the status of each of this user's jobs of that name, by its number."""
    # Without --me, squeue fetches every job of the cluster, and filters them afterwards.
    command = ["squeue", "--me", "--all", "--states=all", "--noheader", f"--name={job_name}"]
    listing = "\n".join(call(*command, "--format=%i|%T|%r|%P|%N|%k", *flags) for flags in cluster_flags(clusters))
    rows = (line.strip().split("|", 5) for line in listing.splitlines())
    return {number: QueueStatus(*fields) for number, *fields in rows if fields}


def ended_by_accounting(numbers: Collection[str], clusters: Iterable[str]) -> dict[str, QueueStatus]:
    """Return the status of those jobs that the accounts know to have ended."""
    command = ["sacct", "--allocations", "--parsable2", "--noheader", f"--jobs={','.join(sorted(numbers))}"]
    listed = {}
    for flags in cluster_flags(clusters):
        for line in call(*command, "--format=JobIDRaw,State,NodeList", *flags).splitlines():
            if line.count("|") == 2:
                number, state, nodes = line.strip().split("|")
                # As in "CANCELLED by 1000".
                listed[number] = QueueStatus(state.partition(" ")[0], nodes=nodes)
    return {number: status for number, status in listed.items() if status.has_ended}


def cluster_flags(clusters: Iterable[str]) -> list[list[str]]:
    """Return the flags that reach this cluster, and each other one that jobs went to."""
    return [[], *([f"--clusters={name}"] for name in sorted(clusters))]
