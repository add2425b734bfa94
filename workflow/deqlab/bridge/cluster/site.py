"""What the login node can know about the partitions and their GPUs.

Requests are checked against that, so that a mistake is reported once, and before anything waits in the queue.
"""

import importlib.util
import os
import re
import runpy
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deqlab.bridge.cluster.slurm import SlurmError, call
from deqlab.core.errors import InputError

_SHOWN_RESOURCES = ("slurm_account", "slurm_partition", "gpu", "gpu_model", "cpus_per_task", "mem_mb", "runtime")
# By CUDA's major version: the oldest driver that runs it.
_DRIVERS = {12: 525, 13: 580}


@dataclass(frozen=True)
class Limits:
    """The longest job and the largest node of a partition, and the models of its GPUs."""

    minutes: int
    memory_mb: int
    gpu_models: frozenset[str]


class Partitions:
    def __init__(self, max_minutes: int) -> None:
        self.max_minutes = max_minutes
        try:
            listing = call("sinfo", "--all", "--exact", "--noheader", "--format=%P|%l|%m|%G")
        except SlurmError as error:
            raise InputError(
                f"Slurm does not answer: {error}\n"
                "Start the run on a login node, with SLURM_CONF set if the site needs it."
            ) from error
        self.rows = [line.strip().split("|") for line in listing.splitlines() if line.count("|") == 3]

    def limits(self, names: str | None) -> Limits:
        """`names` is one partition, several with commas, or None for the one that sbatch takes by itself."""
        names = names or os.environ.get("SBATCH_PARTITION")
        wanted = str(names or "").split(",")
        rows = [row for row in self.rows if (row[0].rstrip("*") in wanted if names else row[0].endswith("*"))]
        longest = max((_minutes(row[1]) for row in rows), default=sys.maxsize)
        memory = max((int(row[2].rstrip("+")) for row in rows), default=sys.maxsize)
        models = frozenset(model for row in rows for model in re.findall(r"gpu:([^:,(]+):\d", row[3]))
        return Limits(min(longest, self.max_minutes), memory, models)


def _minutes(limit: str) -> int:
    """Read `days-hours:minutes:seconds`, whose first parts may be missing. Anything else is no limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)
    if not match:
        return sys.maxsize
    days, hours, minutes = (int(part or 0) for part in match.groups())
    return max(1, (days * 24 + hours) * 60 + minutes)


@dataclass(frozen=True)
class TorchBuild:
    version: str
    cuda: str | None
    hip: str | None

    @classmethod
    def installed(cls) -> "TorchBuild":
        """Read it without importing torch, which takes seconds."""
        spec = importlib.util.find_spec("torch")
        assert spec
        assert spec.origin
        facts = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
        return cls(facts["__version__"], facts["cuda"], facts["hip"])

    @property
    def cuda_major(self) -> int:
        return int(self.cuda.partition(".")[0]) if self.cuda else 0

    def needs(self) -> str | None:
        driver = _DRIVERS.get(self.cuda_major)
        return f"torch {self.version} needs NVIDIA driver {driver} or later on the GPU nodes" if driver else None

    def mistakes(self) -> Iterator[str]:
        """Yield why no GPU would work. Whether a given one does, only a job on its node can find out."""
        if not self.cuda and not self.hip:
            yield (
                f"torch {self.version} is built without GPU support. Install a build for the site's GPUs, or set "
                "compute.gpus: false."
            )


def explain_refusal(name: str, asked: Mapping[str, Any], refusal: str, partitions: Partitions) -> str:
    shown = ", ".join(f"{key}={asked.get(key)}" for key in _SHOWN_RESOURCES if asked.get(key))
    advice = "Check the config's `cluster` and `compute`, and the experiment's `resources`."
    models = partitions.limits(asked.get("slurm_partition")).gpu_models
    if models and asked.get("gpu_model") not in (None, *models):
        advice = f"Set cluster.gpu_model to one of the partition's, in full: {', '.join(sorted(models))}."
    return f"Slurm refuses {name} ({shown}): {refusal}\n{advice}"
