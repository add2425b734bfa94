"""What a queued job asks Slurm for."""

from typing import Any

from deqlab.bridge.graph import Wildcards
from deqlab.bridge.speed import remember_signature
from deqlab.config.run import RunConfig


def requests(config: RunConfig, workflow: Any, local_gpus: int, *, gpu: bool, trains: bool) -> dict[str, Any]:
    """Return a rule's resources. Time grows with each attempt, and memory up to double."""
    cluster = config.cluster

    def minutes(wildcards: Wildcards, attempt: int) -> int:
        asked = config.resources_for(wildcards)
        return min((asked.train_minutes if trains else asked.other_minutes) * attempt, cluster.max_minutes)

    def memory(wildcards: Wildcards, attempt: int) -> int:
        return config.resources_for(wildcards).memory_mb * min(attempt + 1, 4) // 2

    def uses_gpu(wildcards: Wildcards) -> bool:
        return gpu and config.compute.gpus and config.resources_for(wildcards).gpus

    def by_device(on_gpu: Any, on_cpu: Any = None) -> Any:
        """Return a plain value where all experiments agree, since Snakemake calls a function for every job."""
        values = {on_gpu if uses_gpu({"experiment": name}) else on_cpu for name in config.run}
        if len(values) == 1:
            return values.pop()
        return lambda wildcards: on_gpu if uses_gpu(wildcards) else on_cpu

    def local_gpu(wildcards: Wildcards) -> int | None:
        return 1 if uses_gpu(wildcards) and workflow.local_exec else None

    asked = {
        "runtime": minutes,
        "mem_mb": memory,
        "cpus_per_task": config.compute.threads,
        "slurm_account": cluster.account,
        "slurm_partition": by_device(cluster.gpu_partition, cluster.cpu_partition),
        "gpu": by_device(1),
        "gpu_model": by_device(cluster.gpu_model),
        "local_gpu": local_gpu if local_gpus else None,
    }
    for function in filter(callable, asked.values()):
        remember_signature(function)
    # Snakemake also leaves out a resource whose function returns None.
    return {name: value for name, value in asked.items() if value is not None}
