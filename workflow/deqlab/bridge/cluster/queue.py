"""Reading Slurm's queue: which jobs have ended, and why the others wait."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from deqlab.bridge.cluster.commands import call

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


@dataclass(frozen=True)
class Status:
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


def statuses(job_name: str, clusters: Iterable[str]) -> dict[str, Status]:
    """Return the status of each of this user's jobs of that name, by its number."""
    # Without --me, squeue fetches every job of the cluster, and filters them afterwards.
    command = ["squeue", "--me", "--all", "--states=all", "--noheader", f"--name={job_name}"]
    listing = "\n".join(call(*command, "--format=%i|%T|%r|%P|%N|%k", *flags) for flags in cluster_flags(clusters))
    rows = (line.strip().split("|", 5) for line in listing.splitlines())
    return {number: Status(*fields) for number, *fields in rows if fields}


def ended_by_accounting(numbers: Collection[str], clusters: Iterable[str]) -> dict[str, Status]:
    """Return the status of those jobs that the accounts know to have ended."""
    command = ["sacct", "--allocations", "--parsable2", "--noheader", f"--jobs={','.join(sorted(numbers))}"]
    found = {}
    for flags in cluster_flags(clusters):
        for line in call(*command, "--format=JobIDRaw,State,NodeList", *flags).splitlines():
            if line.count("|") == 2:
                number, state, nodes = line.strip().split("|")
                # As in "CANCELLED by 1000".
                found[number] = Status(state.partition(" ")[0], nodes=nodes)
    return {number: status for number, status in found.items() if status.has_ended}


def cluster_flags(clusters: Iterable[str]) -> list[list[str]]:
    """Return the flags that reach this cluster, and each other one that jobs went to."""
    return [[], *([f"--clusters={name}"] for name in sorted(clusters))]
