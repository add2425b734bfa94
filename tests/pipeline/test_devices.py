import pytest
import torch

from deqlab.config.compute import Compute
from deqlab.core.errors import InputError
from deqlab.engine.devices import claim_device, claim_gpu
from deqlab.engine.gpus import visible_gpus


def test_gpus_are_those_that_the_job_was_given(monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID"):
        monkeypatch.delenv(name, raising=False)
    assert visible_gpus() == ["GPU-a", "GPU-b"]
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    assert visible_gpus() == []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert visible_gpus() == ["3"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that torch cannot use")
def test_an_unusable_gpu_fails_unless_the_cpu_is_allowed(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(InputError, match=r"(?s)given GPU 0.*cannot use it.*allow_cpu"), claim_device(Compute()):
        pass
    for compute in (Compute(allow_cpu=True), Compute(gpus=False)):
        with claim_device(compute) as device:
            assert device.type == "cpu"


def test_local_jobs_take_different_gpus_and_give_them_back(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with claim_gpu(["4", "5"]) as first, claim_gpu(["4", "5"]) as second:
        assert (first, second) == (0, 1)
    with claim_gpu(["4", "5"]) as again:
        assert again == 0
