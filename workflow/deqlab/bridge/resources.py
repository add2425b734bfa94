"""What a rule's jobs run with: their resources, the prefix of their shell, and GPUs that work."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from snakemake.settings.types import DeploymentMethod

from deqlab.bridge.graph import Wildcards
from deqlab.bridge.workarounds import remember_signature
from deqlab.core.errors import InputError
from deqlab.experiments.run_config import BOUNDS, Resolved


def requests(run: Resolved, workflow: Any, local_gpus: int, *, gpu: bool, trains: bool) -> dict[str, Any]:
    """Return a rule's resources. Time grows with each attempt, and memory up to double."""
    config, cluster = run.config, run.config.cluster

    def minutes(wildcards: Wildcards, attempt: int) -> int:
        asked = config.resources_for(wildcards)
        return min((asked.train_minutes if trains else asked.other_minutes) * attempt, cluster.max_minutes)

    def memory(wildcards: Wildcards, attempt: int) -> int:
        return config.resources_for(wildcards).memory_mb * min(attempt + 1, 4) // 2

    def uses_gpu(wildcards: Wildcards) -> bool:
        return gpu and run.uses_gpu(wildcards.get("experiment", BOUNDS))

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


def check_local_gpus(dag: Any) -> None:
    """Find out once, before any job starts, whether torch can use this machine's GPUs."""
    job = next((job for job in dag.needrun_jobs() if job.resources.get("local_gpu")), None)
    if job is None:
        return
    python = sys.executable
    if DeploymentMethod.CONDA in dag.workflow.deployment_settings.deployment_method and job.conda_env:
        python = str(Path(job.conda_env.address) / "bin" / "python")
    trial = subprocess.run([python, "-m", "deqlab.stages.device"], capture_output=True, text=True, check=False)
    if trial.returncode:
        raise InputError(trial.stdout.strip() or f"trying the GPUs failed:\n{trial.stderr}")


def shell_prefix() -> str:
    """Return commands that make `python` this process's interpreter, unless the rule's environment has another."""
    active_conda, on_path = os.environ.get("CONDA_PREFIX", ""), shutil.which("python") or ""
    commands = [
        "set -euo pipefail",
        # These reach every process of a job. The shell must outlast a stage that is saving its checkpoint.
        "trap : TERM HUP",
        # Snakemake drops this before it activates a conda environment, which has no deqlab of its own.
        f"export PYTHONPATH={shlex.quote(os.environ['PYTHONPATH'])}",
        # Where conda's base is active, an environment takes its place on PATH, which is behind our own interpreter.
        f'case "${{CONDA_PREFIX:-}}" in "" | {shlex.quote(active_conda)}) ;; *) PATH="$CONDA_PREFIX/bin:$PATH" ;; esac',
        # Outside a venv, `python` may be missing, or be another version.
        f'if [ "$(command -v python)" = {shlex.quote(on_path)} ]; '
        f'then python() {{ {shlex.quote(sys.executable)} "$@"; }}; fi',
    ]
    # Snakemake fills in the braces.
    return "; ".join([*commands, ""]).replace("{", "{{").replace("}", "}}")
