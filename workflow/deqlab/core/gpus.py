"""Which GPUs this process was given, found without torch."""

import os
import shutil
import subprocess

from deqlab.core.errors import InputError

# Set in a queued job that asked Slurm for a GPU.
ASKED_VARIABLE = "DEQLAB_GPU_ASKED"
# Each of these hides the other GPUs from torch.
_MASKS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
# These only say which of the node's GPUs Slurm granted. A site with `no_gpu_env` sets no others.
_GRANTS = ("SLURM_STEP_GPUS", "SLURM_JOB_GPUS")


def visible_gpus() -> list[str]:
    for name in (*_MASKS, *_GRANTS):
        listed = os.environ.get(name)
        if listed is not None:
            return [] if listed in ("", "-1", "NoDevFiles") else listed.split(",")
    # Slurm names the GPUs that it grants. The node's others belong to other jobs.
    if "SLURM_JOB_ID" in os.environ or not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return listing.stdout.split() if listing.returncode == 0 else []


def was_asked_for() -> bool:
    return bool(os.environ.get(ASKED_VARIABLE))


def torch_index(position: int, count: int) -> int:
    """Return the index of the GPU at `position` in `visible_gpus`, among the `count` that torch sees."""
    granted = visible_gpus()
    if not granted and count > 1:
        raise InputError(
            f"Slurm does not say which GPU it granted, and torch sees {count}. Ask the site to have Slurm set "
            "CUDA_VISIBLE_DEVICES, or set compute.gpus: false."
        )
    sees_others = count > len(granted) > 0 and not any(name in os.environ for name in _MASKS)
    return int(granted[position]) if sees_others and granted[position].isdecimal() else position
