"""Which GPUs this process was given, found without torch."""

import os
import shutil
import subprocess


def visible_gpus() -> list[str]:
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [] if listed in ("", "-1", "NoDevFiles") else listed.split(",")
    # Slurm names the GPUs that it grants. The node's others are not ours.
    if "SLURM_JOB_ID" in os.environ or not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return listing.stdout.split() if listing.returncode == 0 else []
