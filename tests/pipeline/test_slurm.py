"""`snakemake --cores all --profile slurm`, literally, on a real Slurm."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from safetensors.torch import load_file

from deqlab.config.loading import merge, read_yaml
from tests.support.project import SMOKE, TINY
from tests.support.slurm import Slurm, wait_for, why_unavailable

MODEL = "models/blurry_mnist/deq/seed0/model.safetensors"
SITE = {
    "compute": {"allow_cpu": True},
    "cluster": {"cpu_partition": "cpu", "gpu_partition": "gpu", "gpu_model": "fake"},
}
# Each update waits until the test lets it go, so that the test decides when training can end.
GATED_CELL = """
import time
from pathlib import Path
from deqlab.models.dense import DenseCell

class Gated(DenseCell):
    def project(self):
        if not Path("go").exists():
            time.sleep(3)
"""
GATED = {"experiments": {"blurry_mnist": {"cell": {"class": "gated:Gated", "width": 32}}}}


@pytest.fixture
def slurm():
    if reason := why_unavailable():
        (pytest.fail if os.environ.get("DEQLAB_REQUIRE_SLURM") else pytest.skip)(reason)
    # Short, because the paths of sockets are.
    cluster = Slurm(Path(tempfile.mkdtemp(prefix="slurm")))
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
        shutil.rmtree(cluster.folder, ignore_errors=True)


def configure(project, *changes):
    """Edit config.yaml, since the literal command names no overlay."""
    config = read_yaml(project.folder / "config.yaml")
    for change in (read_yaml(project.folder / SMOKE), TINY, SITE, *changes):
        config = merge(config, change)
    project.overlay(config, "config.yaml")
    (project.folder / "gated.py").write_text(GATED_CELL)


def submit(slurm, project, *more):
    with (project.folder / "controller.log").open("a") as log:
        command = ("snakemake", "--cores", "all", "--profile", "slurm", *more)
        return slurm.popen(*command, cwd=project.folder, stdout=log, stderr=log)


def finish(controller, project, status=0):
    assert controller.wait(900) == status, (project.folder / "controller.log").read_text()[-6000:]
    assert (project.results("tiny") / "report.html").exists() == (status == 0)


def train_log(project):
    log = project.results("tiny") / "logs/train/blurry_mnist/deq/0.log"
    return log.read_text() if log.exists() else ""


def assert_weights_of_an_unbroken_run(project):
    found = load_file(project.results("tiny") / MODEL)
    project.snakemake(f"results/unbroken/{MODEL}", overlays=[project.overlay({"name": "unbroken"})])
    assert all((found[name] == tensor).all() for name, tensor in load_file(project.results("unbroken") / MODEL).items())


def test_the_literal_command_reaches_the_report_and_only_heavy_jobs_hold_a_gpu(slurm, project):
    configure(project)
    finish(submit(slurm, project), project)
    held = {job["rule"]: (job["JobState"], job["Partition"], job["JOB_GRES"]) for job in slurm.jobs()}
    assert held == {
        "train_data": ("COMPLETED", "cpu", "(null)"),
        "train": ("COMPLETED", "gpu", "gpu:fake:1"),
        "evaluate": ("COMPLETED", "gpu", "gpu:fake:1"),
    }
    assert "this job was given GPU" in train_log(project)


@pytest.mark.slow
def test_one_setting_suits_a_cluster_without_gpus(slurm, project):
    configure(project, {"compute": {"gpus": False, "allow_cpu": False}})
    finish(submit(slurm, project), project)
    assert {(job["Partition"], job["JOB_GRES"]) for job in slurm.jobs()} == {("cpu", "(null)")}


@pytest.mark.slow
def test_training_resumes_after_scancel_and_a_time_limit(slurm, project):
    limits = {"cluster": {"max_minutes": 1}, "compute": {"checkpoint_seconds": 3600}}
    configure(project, GATED, limits)
    controller = submit(slurm, project)
    wait_for(lambda: "update/s" in train_log(project) or "s/update" in train_log(project))
    slurm.call("scancel", slurm.jobs("train")[0]["JobId"])
    wait_for(lambda: "TIMEOUT" in [job["JobState"] for job in slurm.jobs("train")])
    (project.folder / "go").touch()
    finish(controller, project)
    jobs = slurm.jobs("train")
    assert [job["JobState"] for job in jobs] == ["CANCELLED", "TIMEOUT", "COMPLETED"]
    assert [job["MinMemoryNode"] for job in jobs] == ["4000M", "6000M", "8000M"]
    assert "Resuming after update" in train_log(project)
    assert not list((project.results("tiny") / "checkpoints").rglob("*.safetensors"))
    assert_weights_of_an_unbroken_run(project)


@pytest.mark.slow
def test_edits_while_a_job_is_queued(slurm, project):
    def hold_training_and(edit, *more):
        slurm.call("scontrol", "update", "PartitionName=gpu", "State=DOWN")
        controller = submit(slurm, project, *more)
        wait_for(lambda: "PENDING" in [job["JobState"] for job in slurm.jobs("train")])
        edit()
        slurm.call("scontrol", "update", "PartitionName=gpu", "State=UP")
        return controller

    configure(project, GATED)
    (project.folder / "go").touch()
    finish(
        hold_training_and(lambda: configure(project, {"experiments": {"blurry_mnist": {"train": {"lr": 0.1}}}})),
        project,
    )
    stamp = json.loads((project.results("tiny") / "jobs/train/blurry_mnist/deq/0.json").read_text())
    assert stamp["settings"]["train"]["lr"] == 3e-3

    # The next run takes up the new rate. Its code then changes under it.
    controller = hold_training_and(
        lambda: (project.folder / "gated.py").write_text(GATED_CELL + "EDITED = 1"), "--retries=0"
    )
    finish(controller, project, status=1)
    assert "changed after the run started" in train_log(project)
    assert not (project.results("tiny") / MODEL).exists()


@pytest.mark.slow
def test_a_job_that_outlives_its_killed_controller_does_no_harm(slurm, project):
    configure(project, GATED)
    controller = submit(slurm, project)
    wait_for(lambda: "update" in train_log(project))
    controller.kill()
    controller.wait()
    assert submit(slurm, project, "--unlock").wait(120) == 0
    controller = submit(slurm, project)
    wait_for(lambda: [job["JobState"] for job in slurm.jobs("train")] == ["RUNNING", "RUNNING"])
    wait_for(lambda: "Waiting for another job" in train_log(project))
    (project.folder / "go").touch()
    finish(controller, project)
    assert_weights_of_an_unbroken_run(project)
