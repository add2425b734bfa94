"""What a queued job asks Slurm for."""

from collections.abc import Callable
from typing import Any

from deqlab.bridge.graph import Wildcards
from deqlab.config.run import RunConfig


def requests(config: RunConfig, has_local_gpu: Callable[[], bool], *, gpu: bool, trains: bool) -> dict[str, Any]:
    """Return a rule's resources. Time grows with each attempt, and memory up to double."""
    cluster = config.cluster

    def minutes(wildcards: Wildcards, attempt: int) -> int:
        asked = config.resources_for(wildcards)
        return min((asked.train_minutes if trains else asked.other_minutes) * attempt, cluster.max_minutes)

    def memory(wildcards: Wildcards, attempt: int) -> int:
        return config.resources_for(wildcards).memory_mb * min(attempt + 1, 4) // 2

    def uses_gpu(wildcards: Wildcards) -> bool:
        return gpu and config.compute.gpus and config.resources_for(wildcards).gpus

    # Snakemake leaves out a resource whose function returns None.
    return {
        "runtime": minutes,
        "mem_mb": memory,
        "cpus_per_task": config.compute.threads,
        "slurm_account": lambda _: cluster.account,
        "slurm_partition": lambda wildcards: cluster.gpu_partition if uses_gpu(wildcards) else cluster.cpu_partition,
        "gpu": lambda wildcards: 1 if uses_gpu(wildcards) else None,
        "gpu_model": lambda wildcards: cluster.gpu_model if uses_gpu(wildcards) else None,
        "local_gpu": lambda wildcards: 1 if uses_gpu(wildcards) and has_local_gpu() else None,
    }
