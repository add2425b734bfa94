"""Running a stage on its device. Torch's numeric switches are set here, and so are part of such a job's digest."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from deqlab.seeding import seed_globals
from deqlab.stages.devices import claim_device, device_name
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage
from deqlab.training.checkpoint import Checkpoint


@dataclass(frozen=True)
class Worker:
    """A job's device, and a checkpoint for each named training run within it."""

    device: torch.device
    checkpoint: Callable[[str], Checkpoint]


def run_on_device(work: Callable[..., None]) -> None:
    """As `run_stage`, for `work(job, worker, *, a_path, ...)`."""
    run_stage(work, _with_worker)


def _with_worker(work: Callable[..., None], job: Job[Any], paths: dict[str, Path | None]) -> str:
    torch.set_num_threads(job.compute.threads)
    # Weight decay drives dead units' weights into the range where CPU arithmetic is very slow.
    torch.set_flush_denormal(True)
    # Left to itself, a GPU convolves in TF32, whose rounding can keep a solve above its tolerance.
    torch.backends.cudnn.allow_tf32 = False

    def checkpoint(name: str) -> Checkpoint:
        return Checkpoint(job.checkpoints / f"{name}.safetensors", job.compute.checkpoint_seconds)

    with claim_device(job.compute) as device:
        print(f"{job.name} on {device_name(device)}", flush=True)
        seed_globals("job", job.wildcards.get("seed", ""))
        work(job, Worker(device, checkpoint), **paths)
        return device_name(device)
