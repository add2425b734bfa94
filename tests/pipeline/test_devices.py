import os
import re
from contextlib import ExitStack
from itertools import accumulate

import pytest
import torch

from deqlab.config.job import Compute
from deqlab.core.errors import GpuFault, InputError
from deqlab.core.gpus import ASKED_VARIABLE, torch_index, visible_gpus
from deqlab.stages.device import claim_device, claim_gpu
from tests.support.project import SMOKE, TINY

WITHOUT_A_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that torch cannot use")


@pytest.fixture(autouse=True)
def no_gpu_is_named(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SLURM_") or name.endswith("_VISIBLE_DEVICES")]:
        monkeypatch.delenv(name)


def test_gpus_are_those_that_the_job_was_given(monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert visible_gpus() == ["GPU-a", "GPU-b"]
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    assert visible_gpus() == []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert visible_gpus() == ["3"]


def test_where_slurm_hides_no_gpu_a_job_takes_the_one_it_was_granted(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    assert torch_index(0, count=1) == 0
    with pytest.raises(InputError, match="does not say which"):
        torch_index(0, count=4)
    monkeypatch.setenv("SLURM_JOB_GPUS", "2")
    assert [torch_index(0, count) for count in (1, 4)] == [0, 2]
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "2")
    assert torch_index(0, count=1) == 0


@WITHOUT_A_GPU
@pytest.mark.parametrize("variable", ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "SLURM_JOB_GPUS", ASKED_VARIABLE])
def test_an_unusable_gpu_fails_unless_the_cpu_is_allowed(monkeypatch, variable):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setenv(variable, "1")
    with pytest.raises((InputError, GpuFault), match=r"GPU.* on "), claim_device(Compute()):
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


def test_local_jobs_share_a_gpu_only_when_none_is_idle(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as jobs:
        assert [jobs.enter_context(claim_gpu(["4", "5"], jobs_per_gpu=2)) for _ in range(4)] == [0, 1, 0, 1]


@WITHOUT_A_GPU
@pytest.mark.slow
def test_a_local_gpu_serves_as_many_jobs_at_once_as_it_may(project):
    counting = """
import os
import time
from pathlib import Path
from deqlab.models.dense import DenseCell

class Counting(DenseCell):
    def project(self):
        if "DEQLAB_TICKETS" in os.environ:
            Path(f"running {os.getpid()}").touch()
            while len(list(Path().glob("running *"))) < 2:
                time.sleep(0.1)
"""
    project.write("counting.py", counting)
    experiment = {"seeds": [0, 1, 2], "cell": {"class": "counting:Counting", "width": 8}, "train": {"epochs": 1}}
    experiment["resources"] = {"gpus": True}
    compute = {"jobs_per_gpu": 2, "allow_cpu": True}
    overlay = project.overlay({"compute": compute, "experiments": {"blurry_mnist": experiment}})
    overlays = [SMOKE, project.overlay(TINY, "tiny.yaml"), overlay]
    output = project.run("snakemake", "--until=train", "--cores=8", "--configfile", *overlays, CUDA_VISIBLE_DEVICES="0")
    events = re.findall(r"^localrule train:|\(Rule: train\)", output, re.MULTILINE)
    assert max(accumulate(1 if event.startswith("localrule") else -1 for event in events)) == 2


def test_a_job_convolves_in_float32(project):
    stage = """
import torch, types
from deqlab.config.job import Compute
from deqlab.stages import device

job = types.SimpleNamespace(name="job", wildcards={}, compute=Compute())
device.run_stage = lambda work, wrap: wrap(work, job, {})
device.run_on_device(lambda *_: print("TF32:", torch.backends.cudnn.allow_tf32))
"""
    project.write("report_tf32.py", stage)
    assert "TF32: False" in project.run("report_tf32")
