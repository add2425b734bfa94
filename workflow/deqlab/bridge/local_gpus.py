"""Finding out once, before any job starts, whether torch can use this machine's GPUs."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from snakemake.settings.types import DeploymentMethod

from deqlab.core.errors import InputError


def check_local_gpus(dag: Any) -> None:
    job = next((job for job in dag.needrun_jobs() if job.resources.get("local_gpu")), None)
    if job is None:
        return
    python = sys.executable
    if DeploymentMethod.CONDA in dag.workflow.deployment_settings.deployment_method and job.conda_env:
        python = str(Path(job.conda_env.address) / "bin" / "python")
    trial = subprocess.run([python, "-m", "deqlab.stages.devices"], capture_output=True, text=True, check=False)
    if trial.returncode:
        raise InputError(trial.stdout.strip() or f"trying the GPUs failed:\n{trial.stderr}")
