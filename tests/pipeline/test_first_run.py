"""A run on a machine unlike ours works, or says at once what to do."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
import torch

from deqlab.bridge.resources import shell_prefix
from tests.support.project import COLD, SMOKE, TINY

ON_GPU = {"experiments": {"blurry_mnist": {"resources": {"gpus": True}}}}
BARE_EYE = """
import torch
from deqlab.models.dense import DenseCell

class Bare(DenseCell):
    def forward(self, z, drive):
        return super().forward(z @ torch.eye(z.shape[1]), drive)
"""


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path.parent)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that torch cannot use")
def test_a_gpu_that_torch_cannot_use_is_found_once_before_any_job(project, tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    path = os.pathsep.join([script(tmp_path / "bin/nvidia-smi", "echo GPU-1080"), os.environ["PATH"]])
    overlays = [SMOKE, project.overlay(TINY), project.overlay(ON_GPU, "on_gpu.yaml")]
    output = project.deqlab("run", overlays=overlays, succeeds=False, PATH=path)
    assert "on the GPU, with compute.jobs_per_gpu at 1: blurry_mnist" in output
    assert output.count("GPU-1080") == 1
    assert "compute.allow_cpu" in output
    assert not (project.results("tiny") / "jobs").exists()


@pytest.mark.slow
def test_small_models_leave_a_workstations_gpu_alone_and_wait_for_nothing(project):
    overlays = [SMOKE, project.overlay(TINY | COLD)]
    output = project.snakemake("--until=train", overlays=overlays, CUDA_VISIBLE_DEVICES="0")
    assert "on the CPU, being too small to gain from a GPU here: blurry_mnist" in output
    assert "local_gpu" not in output
    assert '"device": "CPU' in (project.results("tiny") / "jobs/train/blurry_mnist/deq/0.json").read_text()


@pytest.mark.slow
def test_a_cell_that_cannot_run_on_a_gpu_is_refused_on_a_login_node_and_not_on_a_laptop(project):
    project.write("bare.py", BARE_EYE)
    cell = {"experiments": {"blurry_mnist": {"cell": {"class": "bare:Bare", "width": 8}}}}
    overlays = [SMOKE, project.overlay(TINY), project.overlay(cell, "cell.yaml")]
    project.snakemake("-n", overlays=overlays, CUDA_VISIBLE_DEVICES="")
    output = project.snakemake("-n", "--profile=slurm", overlays=overlays, succeeds=False, CUDA_VISIBLE_DEVICES="")
    assert all(part in output for part in ("line 7 of", "bare.py", "experiments.blurry_mnist.resources.gpus: false"))


@pytest.mark.parametrize("on_path", ["nothing", "another python"])
@pytest.mark.parametrize("brought_by", ["nobody", "conda", "a module"])
def test_which_python_a_rule_gets(tmp_path, monkeypatch, on_path, brought_by):
    bash, interpreter = shutil.which("bash"), tmp_path / "it's {ours}/python3.11"
    script(interpreter, "echo ours")
    base = script(tmp_path / "base/bin/python", "echo base") if on_path == "another python" else ""
    monkeypatch.setattr(sys, "executable", str(interpreter))
    for name, value in {"PATH": base, "PYTHONPATH": "x", "CONDA_PREFIX": str(tmp_path / "base")}.items():
        monkeypatch.setenv(name, value)
    environment = shlex.quote(script(tmp_path / "env/bin/python", "echo theirs"))
    activation = {
        "nobody": "",
        # conda puts an environment where its base was on PATH, and not first.
        "conda": f"CONDA_PREFIX={shlex.quote(str(tmp_path / 'env'))}; PATH=$PATH:{environment};",
        "a module": f"PATH={environment}:$PATH;",
    }[brought_by]
    said = subprocess.check_output([bash, "-c", f"{activation} {shell_prefix().format()} python"], text=True)
    assert said.strip() == ("ours" if brought_by == "nobody" else "theirs")


def test_a_run_works_without_a_home_to_write_to(project, monkeypatch):
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "IPYTHONDIR"):
        monkeypatch.delenv(name, raising=False)
    # Root may write anywhere, but not below a file.
    overlays = [SMOKE, project.overlay(TINY | COLD)]
    output = project.deqlab("run", "--until=train_data", overlays=overlays, HOME=os.devnull)
    assert "Traceback" not in output
    assert (project.results("tiny") / "jobs/train_data/blurry_mnist.json").exists()


def test_a_working_folder_that_cannot_be_written_gets_one_line(project):
    (line,) = project.deqlab("run", "--directory", f"{os.devnull}/study", succeeds=False).splitlines()
    assert "--directory" in line
