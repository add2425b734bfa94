"""Checks on the login node, so that a mistake is reported once, and before anything waits in the queue."""

from collections.abc import Iterator, Mapping, Sequence

from deqlab.bridge.cluster import sbatch
from deqlab.bridge.cluster.packs import Pack
from deqlab.bridge.cluster.site import Partitions, TorchBuild

_SHOWN = ("slurm_account", "slurm_partition", "gpu", "gpu_model", "cpus_per_task", "mem_mb", "runtime")


def gpu_mistakes(packs: Sequence[Pack], partitions: Partitions, build: TorchBuild) -> Iterator[str]:
    for asked in (pack.resources for pack in packs if pack.resources.get("gpu")):
        model = asked.get("gpu_model")
        models = frozenset([model]) if model else partitions.limits(asked.get("slurm_partition")).gpu_models
        yield from (f"{mistake}, or set compute.gpus: false." for mistake in build.mistakes(models))


def request_mistakes(requests: Mapping[str, Pack], partitions: Partitions) -> Iterator[str]:
    """Try each distinct sbatch command, and yield each distinct objection."""
    objections = {sbatch.objection_to(command): pack for command, pack in requests.items()}
    for objection, pack in objections.items():
        if objection is None:
            continue
        asked = pack.resources
        shown = ", ".join(f"{name}={asked.get(name)}" for name in _SHOWN if asked.get(name))
        advice = "Check the config's `cluster` and `compute`, and the experiment's `resources`."
        models = partitions.limits(asked.get("slurm_partition")).gpu_models
        if models and asked.get("gpu_model") not in (None, *models):
            advice = f"Set cluster.gpu_model to one of the partition's, in full: {', '.join(sorted(models))}."
        yield f"Slurm refuses {pack.name} ({shown}): {objection}\n{advice}"
