"""What a queued job asks Slurm for."""

from collections.abc import Callable, Mapping
from typing import Any

from deqlab.config.compute import Compute, Resources
from deqlab.config.run import BOUNDS, RunConfig

# SIGURG asks training for a checkpoint shortly before the time limit.
_EARLY_WARNING = "--signal=URG@30"

Wildcards = Mapping[str, str]


def compute_for(config: RunConfig, wildcards: Wildcards) -> Compute:
    """Return where and how one job computes."""
    return config.compute


def requests(config: RunConfig, has_local_gpu: Callable[[], bool], *, gpu: bool, trains: bool) -> dict[str, Any]:
    """Return a rule's resources. Time grows with each attempt, and memory up to double."""
    cluster, gpu = config.cluster, gpu and config.compute.gpus

    def asked(wildcards: Wildcards) -> Resources:
        return config.experiment(wildcards.get("experiment", BOUNDS)).resources

    def minutes(wildcards: Wildcards, attempt: int) -> int:
        first = asked(wildcards).train_minutes if trains else asked(wildcards).other_minutes
        return min(first * attempt, cluster.max_minutes)

    def memory(wildcards: Wildcards, attempt: int) -> int:
        return asked(wildcards).memory_mb * min(attempt + 1, 4) // 2

    wanted = {
        "runtime": minutes,
        "mem_mb": memory,
        "cpus_per_task": config.compute.threads,
        "slurm_account": cluster.account,
        "slurm_partition": cluster.gpu_partition if gpu else cluster.cpu_partition,
        "slurm_extra": _EARLY_WARNING if trains else None,
    }
    if gpu:
        wanted |= {"gpu": 1, "gpu_model": cluster.gpu_model, "local_gpu": lambda _: int(has_local_gpu())}
    return {name: value for name, value in wanted.items() if value is not None}
