"""Running a stage on the GPU that its job was given, or on the CPU. As a program, this tries each GPU of the machine.

Torch's numeric switches are set here, and so are part of the digest of such a job.
"""

import itertools
import platform
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from llvmlite.binding import get_host_cpu_name

from deqlab.config.job import Compute
from deqlab.core.errors import GpuFault, InputError
from deqlab.core.gpus import torch_index, visible_gpus, was_asked_for
from deqlab.core.project import SCRATCH
from deqlab.models.arithmetic import turn_off_tf32
from deqlab.seeding import seed_globals
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage
from deqlab.stages.support import gpu_errors
from deqlab.training.checkpoint import Checkpoint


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
        gpu = _describe(gpus[position] if gpus else None)
        try:
            device = _working_gpu(position, gpu)
        except (InputError, GpuFault) as error:
            if not compute.allow_cpu:
                raise
            print(f"Using the CPU, as compute.allow_cpu permits: {error}")
            device = torch.device("cpu")
        with gpu_errors.explained(gpu, compute.jobs_per_gpu) if device.type == "cuda" else nullcontext():
            yield device


def _describe(gpu: str | None) -> str:
    return f"{f'GPU {gpu}' if gpu else 'the GPU'} on {socket.gethostname()}"


def _working_gpu(position: int, description: str) -> torch.device:
    device = torch.device("cuda", torch_index(position, torch.cuda.device_count()))
    try:
        # Torch accepts a GPU for which it has no kernels, until it runs one. The product tries cuBLAS too.
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
        torch.cuda.set_device(device)
    # A build of torch without CUDA raises AssertionError.
    except (RuntimeError, AssertionError) as error:
        raise gpu_errors.at_start(error, description, device.index) from None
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
            _working_gpu(position, _describe(gpu))
        except (InputError, GpuFault) as error:
            print(f"{error}\nWith compute.allow_cpu: true, the run goes on with the CPU.")
            sys.exit(1)


if __name__ == "__main__":
    _check_gpus()
