"""Reading Slurm's queue: which jobs have ended, and which will never start."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from deqlab.bridge.cluster.commands import call

# The state of a job that Slurm no longer lists, which it does for `MinJobAge` seconds after the end.
FORGOTTEN = "FORGOTTEN"
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"),
    *("REVOKED", "SPECIAL_EXIT", "TIMEOUT", FORGOTTEN),
}
# Limits on one job, which no other job's end can lift.
_NEVER_STARTS = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|DependencyNeverSatisfied|MaxMemPerLimit|(QOS|Assoc)(Max\w*Per(Job|Node)|Min)\w*"
)
# Slurm holds a job that a node could not launch, until somebody releases it.
_FAILED_LAUNCH = re.compile(r"requeued[ _]held|JobHoldMaxRequeue")
_ORDINARY = {"None", "Priority", "Resources", "BeginTime", "Prolog", "Cleaning"}
_PASSING = re.compile(r"MaxSubmit|temporarily|timed out|Unable to contact|try again|Zero Bytes", re.IGNORECASE)
_MISTAKEN = re.compile(r"invalid|node configuration is not available|can ?not be satisfied|denied", re.IGNORECASE)


@dataclass(frozen=True)
class Status:
    state: str
    reason: str = "None"

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED

    @property
    def never_starts(self) -> bool:
        return self.state == "PENDING" and bool(_NEVER_STARTS.fullmatch(self.reason))

    @property
    def failed_to_launch(self) -> bool:
        return not self.has_ended and bool(_FAILED_LAUNCH.search(self.reason))

    @property
    def is_held_up(self) -> bool:
        return self.state == "PENDING" and self.reason not in _ORDINARY


def statuses(job_name: str, clusters: Iterable[str]) -> dict[str, Status]:
    """Return the status of each job of that name, by its number."""
    command = ["squeue", "--all", "--states=all", "--noheader", "--format=%i|%T|%r", f"--name={job_name}"]
    listing = "\n".join(call(*command, *flags) for flags in cluster_flags(clusters))
    rows = (line.strip().split("|", 2) for line in listing.splitlines())
    return {row[0]: Status(row[1], row[2]) for row in rows if len(row) == 3}


def cluster_flags(clusters: Iterable[str]) -> list[list[str]]:
    """Return the flags that reach this cluster, and each other one that jobs went to."""
    return [[], *([f"--clusters={name}"] for name in sorted(clusters))]


def may_pass(refusal: str) -> bool:
    """Say whether sbatch may take the same job later: the queue was full, or Slurm was busy."""
    return bool(_PASSING.search(refusal))


def is_mistaken(refusal: str) -> bool:
    """Say whether sbatch objects to the request itself. A trial submission also fails while nodes are down."""
    return bool(_MISTAKEN.search(refusal)) and not may_pass(refusal)
