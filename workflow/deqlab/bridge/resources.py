"""What a queued job asks Slurm for."""

from collections.abc import Callable, Mapping
from typing import Any

from deqlab.config.compute import Compute, Resources
from deqlab.config.run import BOUNDS, RunConfig

Wildcards = Mapping[str, str]


def _asked(config: RunConfig, wildcards: Wildcards) -> Resources:
    return config.experiment(wildcards.get("experiment", BOUNDS)).resources


def compute_for(config: RunConfig, wildcards: Wildcards) -> Compute:
    """Return where and how one job computes."""
    return config.compute.model_copy(update={"gpus": config.compute.gpus and _asked(config, wildcards).gpus})


def requests(config: RunConfig, has_local_gpu: Callable[[], bool], *, gpu: bool, trains: bool) -> dict[str, Any]:
    """Return a rule's resources. Time grows with each attempt, and memory up to double."""
    cluster = config.cluster

    def minutes(wildcards: Wildcards, attempt: int) -> int:
        asked = _asked(config, wildcards)
        return min((asked.train_minutes if trains else asked.other_minutes) * attempt, cluster.max_minutes)

    def memory(wildcards: Wildcards, attempt: int) -> int:
        return _asked(config, wildcards).memory_mb * min(attempt + 1, 4) // 2

    def by_device(on_gpu: Any, on_cpu: Any = None) -> Callable[[Wildcards], Any]:
        return lambda wildcards: on_gpu if gpu and compute_for(config, wildcards).gpus else on_cpu

    # Snakemake leaves out a resource whose function returns None.
    return {
        "runtime": minutes,
        "mem_mb": memory,
        "cpus_per_task": config.compute.threads,
        "slurm_account": lambda _: cluster.account,
        "slurm_partition": by_device(cluster.gpu_partition, cluster.cpu_partition),
        "gpu": by_device(1),
        "gpu_model": by_device(cluster.gpu_model),
        "local_gpu": lambda wildcards: by_device(1)(wildcards) if has_local_gpu() else None,
    }
