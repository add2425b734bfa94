"""What a job makes of CUDA's errors. The messages are those of torch and of the CUDA runtime, raised by a mock."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from deqlab.config.job import Compute
from deqlab.core.environment import NO_COMPILER, job_environment
from deqlab.core.errors import GpuFault, InputError
from deqlab.stages import device

GB = 2**30
ECC = "CUDA error: uncorrectable ECC error encountered\nCUDA kernel errors might be asynchronously reported"


def caused_by(cause, error):
    error.__cause__ = cause
    return error


@pytest.fixture(autouse=True)
def one_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    card = SimpleNamespace(name="Quadro P5000", major=6, minor=1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90"])


@pytest.mark.parametrize(
    ("message", "kind", "said"),
    [
        ("CUDA error: no kernel image is available for execution on the device", InputError, r"P5000.* 6\.1.*sm_75"),
        ("The NVIDIA driver on your system is too old (found version 12040).", InputError, "(?s)too old.*cu126"),
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", GpuFault, "GPU 3 on .* is in use"),
        ("CUDA error: out of memory", GpuFault, "is in use"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", GpuFault, "is in use"),
        (ECC, GpuFault, "is not working: .*ECC error encountered$"),
        ("No CUDA GPUs are available", GpuFault, "is not working"),
    ],
)
def test_only_a_wrong_build_is_blamed_on_torch(monkeypatch, message, kind, said):
    def fail(*_, **__):
        raise RuntimeError(message)

    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(kind, match=said), device.claim_device(Compute()):
        pass


@pytest.mark.parametrize(
    ("error", "own", "jobs_per_gpu", "kind", "said"),
    [
        (RuntimeError(ECC), 1, 1, GpuFault, "is not working"),
        (caused_by(RuntimeError(ECC), InputError("the optimizer cannot step")), 1, 1, GpuFault, "is not working"),
        (torch.OutOfMemoryError("CUDA out of memory."), 39, 1, torch.OutOfMemoryError, "40 GB .* Lower the batch size"),
        (torch.OutOfMemoryError("CUDA out of memory."), 5, 1, GpuFault, "another process, which holds 35 of its 40"),
        (torch.OutOfMemoryError("CUDA out of memory."), 5, 4, torch.OutOfMemoryError, "Lower compute.jobs_per_gpu"),
        (RuntimeError("CUDA error: device-side assert triggered"), 1, 1, RuntimeError, "^CUDA error: device-side"),
    ],
)
def test_an_error_in_the_middle_of_a_job_is_the_gpus_or_the_jobs(monkeypatch, error, own, jobs_per_gpu, kind, said):
    monkeypatch.setattr(device, "_working_gpu", lambda *_: torch.device("cuda", 0))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (0, 40 * GB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda: own * GB)
    with pytest.raises(kind, match=said), device.claim_device(Compute(jobs_per_gpu=jobs_per_gpu)):
        raise error


def test_a_jobs_torch_has_no_kernel_that_it_would_have_to_compile(monkeypatch):
    for name in NO_COMPILER:
        monkeypatch.delenv(name, raising=False)
    script = (
        "import torch; print(*{node.dsl_name for nodes in torch._native.registry._graphs.values() for node in nodes})"
    )
    backends = subprocess.check_output([sys.executable, "-c", script], env=job_environment(), text=True)
    assert set(backends.split()) <= {"native"}
