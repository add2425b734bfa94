"""Running a stage on the GPU that its job was given, or on the CPU. As a program, this tries each GPU of the machine.

Torch's numeric switches are set here, and so are part of the digest of such a job.
"""

import itertools
import platform
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from llvmlite.binding import get_host_cpu_name

from deqlab.config.job import Compute
from deqlab.core.errors import InputError
from deqlab.core.gpus import OLDER_BUILD, torch_index, visible_gpus, was_asked_for
from deqlab.core.project import SCRATCH
from deqlab.models.arithmetic import turn_off_tf32
from deqlab.seeding import seed_globals
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage
from deqlab.training.checkpoint import Checkpoint

_REMEDY = f"Set compute.gpus: false to use the CPU. For an older GPU or driver, install {OLDER_BUILD}."


@dataclass(frozen=True)
class Worker:
    """A job's device, and a checkpoint for each named training run within it."""

    device: torch.device
    checkpoint: Callable[[str], Checkpoint]


def run_on_device(work: Callable[..., None]) -> None:
    """Run a function as `run_stage` does, and also give it a device.

    Args:
        work: A function `work(job, worker, *, a_path, ...)`. `worker.device` is the job's GPU, or the CPU.
    """
    run_stage(work, _with_worker)


def _with_worker(work: Callable[..., None], job: Job[Any], paths: dict[str, Path | None]) -> str:
    torch.set_num_threads(job.compute.threads)
    # Weight decay drives dead units' weights into the range where CPU arithmetic is very slow.
    torch.set_flush_denormal(True)
    turn_off_tf32()

    def checkpoint(name: str) -> Checkpoint:
        return Checkpoint(job.checkpoints / f"{name}.safetensors", job.compute.checkpoint_seconds)

    with claim_device(job.compute) as device:
        print(f"{job.name} on {device_name(device)}", flush=True)
        seed_globals("job", job.wildcards.get("seed", ""))
        work(job, Worker(device, checkpoint), **paths)
        return device_name(device)


@contextmanager
def claim_device(compute: Compute) -> Iterator[torch.device]:
    gpus = visible_gpus() if compute.gpus else []
    if not gpus and not (compute.gpus and was_asked_for()):
        yield torch.device("cpu")
        return
    with claim_gpu(gpus, compute.jobs_per_gpu) as position:
        try:
            device = _working_gpu(position)
        except InputError as error:
            given = f"was given GPU {gpus[position]}" if gpus else "asked for a GPU"
            problem = f"this job {given} on {socket.gethostname()}, but {error}"
            if not compute.allow_cpu:
                raise InputError(f"{problem}\n{_REMEDY} With compute.allow_cpu: true, such jobs use the CPU.") from None
            print(f"Using the CPU: {problem}")
            device = torch.device("cpu")
        yield device


def _working_gpu(position: int) -> torch.device:
    try:
        device = torch.device("cuda", torch_index(position, torch.cuda.device_count()))
        # Torch accepts a GPU for which it has no kernels, until it runs one.
        torch.ones(1, device=device).add(1).item()
        torch.cuda.set_device(device)
    # A build of torch without CUDA raises AssertionError.
    except (RuntimeError, AssertionError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"torch {torch.__version__} cannot use it: {reason}") from None
    return device


@contextmanager
def claim_gpu(gpus: list[str], jobs_per_gpu: int = 1) -> Iterator[int]:
    """Yield the position of a GPU that fewer than `jobs_per_gpu` jobs of this folder hold. An idle one comes first."""
    if len(gpus) <= 1:
        yield 0
        return
    SCRATCH.mkdir(parents=True, exist_ok=True)
    while True:
        for slot, (position, gpu) in itertools.product(range(jobs_per_gpu), enumerate(gpus)):
            lock = FileLock(SCRATCH / f"{socket.gethostname()}-gpu-{Path(gpu).name}-{slot}.lock", blocking=False)
            with suppress(Timeout), lock:
                yield position
                return
        time.sleep(1)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    processor = f"{platform.machine()} {get_host_cpu_name()}"
    return f"CPU ({processor}, {torch.backends.cpu.get_cpu_capability()}, threads: {torch.get_num_threads()})"


def _check_gpus() -> None:
    for position, gpu in enumerate(visible_gpus()):
        try:
            _working_gpu(position)
        except InputError as error:
            print(f"torch cannot use this machine's GPU. {_REMEDY}\nIt has GPU {gpu}, but {error}")
            sys.exit(1)


if __name__ == "__main__":
    _check_gpus()
