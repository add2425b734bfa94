"""Checks on the login node, so that a mistake is reported once, and before anything waits in the queue."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import set_gres_string

from deqlab.bridge.cluster.commands import SlurmError, call
from deqlab.bridge.cluster.packs import Pack
from deqlab.bridge.cluster.queue import is_mistaken
from deqlab.bridge.cluster.site import Partitions, TorchBuild

_SHOWN = ("slurm_account", "slurm_partition", "gpu", "gpu_model", "cpus_per_task", "mem_mb", "runtime")


def gpu_mistakes(packs: Sequence[Pack], partitions: Partitions, build: TorchBuild) -> Iterator[str]:
    for asked in (pack.resources for pack in packs if pack.resources.get("gpu")):
        model = asked.get("gpu_model")
        models = frozenset([model]) if model else partitions.limits(asked.get("slurm_partition")).gpu_models
        yield from (f"{mistake}, or set compute.gpus: false." for mistake in build.mistakes(models))


def request_mistakes(packs: Sequence[Pack], executor: Any) -> Iterator[str]:
    """Put each distinct request to `sbatch --test-only`, and yield each distinct objection."""
    requests = {}
    for pack in packs:
        options = {
            "run_uuid": executor.run_uuid,
            "slurm_logfile": "/dev/null",
            "comment_str": "trial",
            "account": next(executor.get_account_arg(pack)),
            "partition": executor.get_partition_arg(pack),
            "workdir": None,
        }
        requests[get_submit_command(pack, options, executor.executor_settings) + set_gres_string(pack)] = pack
    objections = {}
    for command, pack in requests.items():
        try:
            call(*shlex.split(command), "--test-only", "--wrap=true")
        except SlurmError as error:
            objections[str(error)] = pack
    for objection, pack in objections.items():
        if is_mistaken(objection):
            asked = ", ".join(f"{name}={value}" for name in _SHOWN if (value := pack.resources.get(name)))
            yield (
                f"Slurm refuses {pack.name} ({asked}): {' '.join(objection.split())}\n"
                "Check the config's `cluster` and `compute`, and the experiment's `resources`."
            )
