"""`snakemake --cores all --profile slurm`, literally, on a real Slurm."""

import json
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from safetensors.torch import load_file

from deqlab.commands.status import status_of
from deqlab.config.base import merge
from deqlab.config.yaml_file import read_yaml
from tests.support.idx_files import write_idx_folder
from tests.support.project import COLD, SMOKE, TINY, before_the_summaries
from tests.support.slurm import Slurm, wait_for, why_unavailable

MODEL = "models/blurry_mnist/deq/seed0/model.safetensors"
QUICK_POLLS = "--slurm-init-seconds-before-status-checks=1"
SITE = {
    "compute": {"allow_cpu": True},
    "cluster": {"cpu_partition": "cpu", "gpu_partition": "gpu", "gpu_model": "fake-80gb"},
}
# Each update waits until the test lets it go, so that the test decides when training can end.
GATED_CELL = """
import os
import time
from pathlib import Path
from deqlab.models.dense import DenseCell

class Gated(DenseCell):
    def project(self):
        if "SLURM_JOB_ID" in os.environ and not Path("go").exists():
            Path(f"training in {os.getpid()}").touch()
            time.sleep(2)
"""
GATED_CONFIG = {"cell": {"class": "gated:Gated", "width": 32}}
GATED = {"experiments": {"blurry_mnist": GATED_CONFIG}}


@pytest.fixture
def slurm(request):
    if reason := why_unavailable():
        (pytest.fail if os.environ.get("DEQLAB_REQUIRE_SLURM") else pytest.skip)(reason)
    # Short, because the paths of sockets are.
    cluster = Slurm(Path(tempfile.mkdtemp(prefix="slurm")))
    try:
        cluster.start(**getattr(request, "param", {}))
        yield cluster
    finally:
        cluster.stop()
        shutil.rmtree(cluster.folder, ignore_errors=True)


def configure(project, *changes, base=(SMOKE, TINY)):
    """Edit config.yaml, since the literal command names no overlay."""
    config = read_yaml(project.folder / "config.yaml")
    for change in (*base, SITE, *changes):
        config = merge(config, read_yaml(project.folder / change) if isinstance(change, str) else change, "run")
    project.overlay(config, "config.yaml")
    (project.folder / "gated.py").write_text(GATED_CELL)


def submit(slurm, project, *more):
    with (project.folder / "controller.log").open("w") as log:
        # A test run in the background would hand on that it ignores Ctrl-C.
        command = ("env", "--default-signal=INT", "snakemake", "--cores", "all", "--profile", "slurm", *more)
        slurm.environment["PYTHONPATH"] = str(project.folder / "workflow")
        return slurm.popen(*command, cwd=project.folder, stdout=log, stderr=log)


def console(project):
    return (project.folder / "controller.log").read_text()


def finish(controller, project, status=0):
    assert controller.wait(1500) == status, console(project)[-6000:]


def job_log(project, job="train/blurry_mnist/deq/0"):
    log = project.results("tiny") / f"logs/{job}.log"
    return log.read_text() if log.exists() else ""


def stamps(project):
    folder = project.results("tiny") / "jobs"
    return {str(path.relative_to(folder).with_suffix("")): path.read_text() for path in folder.rglob("*.json")}


def trainings(project):
    return len(list(project.folder.glob("training in *")))


def evaluations(*models):
    return [f"results/tiny/jobs/evaluate/blurry_mnist/{model}.json" for model in models]


def assert_weights_of_an_unbroken_run(project, model=MODEL):
    weights = load_file(project.results("tiny") / model)
    project.snakemake(f"results/unbroken/{model}", overlays=[project.overlay({"name": "unbroken"})])
    assert all(
        (weights[name] == tensor).all() for name, tensor in load_file(project.results("unbroken") / model).items()
    )


def test_the_literal_command_reaches_the_report_with_two_seeds_on_one_gpu(slurm, project):
    project.folder = project.folder.rename(project.folder.with_name("it's a project"))
    on_cpu = {"like": "blurry_mnist", "seeds": [0], "cell": {"class": "deqlab.models.dense:DenseCell", "width": 8}}
    experiments = {
        "blurry_mnist": GATED_CONFIG | {"seeds": [0, 1], "gram": None},
        "small": on_cpu | {"resources": {"gpus": False}},
    }
    configure(project, {"run": list(experiments), "experiments": experiments, "compute": {"jobs_per_gpu": 2}})
    controller = submit(slurm, project)
    wait_for(lambda: trainings(project) == 2 or controller.poll() is not None)
    (project.folder / "go").touch()
    finish(controller, project)
    assert (project.results("tiny") / "report.html").exists()
    fields = ("JobState", "Partition", "JOB_GRES", "CPUs/Task", "MinMemoryNode", "TimeLimit")
    assert {job["pack"]: tuple(job[field] for field in fields) for job in slurm.jobs()} == {
        "train_data.blurry_mnist": ("COMPLETED", "cpu", "(null)", "1", "4000M", "00:10:00"),
        "train.blurry_mnist.deq.0+3": ("COMPLETED", "gpu", "gpu:fake-80gb:1", "2", "8000M", "00:25:00"),
        "train_data.small+2": ("COMPLETED", "cpu", "(null)", "1", "4000M", "00:35:00"),
    }
    assert re.search(r"Using the CPU.*GPU \d on", job_log(project))
    assert "GPU" not in job_log(project, "train/small/deq/0")

    # Where a job ran is no part of its result.
    moved = {"blurry_mnist": {"seeds": [0, 1, 2], "resources": {"gpus": False}}, "small": {"resources": {"gpus": True}}}
    planned = project.planned({"experiments": moved, "compute": {"jobs_per_gpu": 3}}, overlays=())
    assert before_the_summaries(planned) == {"train/blurry_mnist/deq/2", "evaluate/blurry_mnist/deq/2"}


@pytest.mark.parametrize("slurm", [{"min_job_age": 2, "gpu_flags": "no_gpu_env"}], indirect=True)
@pytest.mark.slow
def test_a_preempted_pack_resumes_where_slurm_forgets_jobs_and_names_no_gpu(slurm, project):
    variants = {"variants": {"slow": {"policy": "fixed"} | GATED_CONFIG}}
    configure(project, variants, {"experiments": {"blurry_mnist": {"variants": ["deq", "slow"]}}})
    controller = submit(slurm, project, *evaluations("deq/0", "slow/0"), "--config", "compute={jobs_per_gpu: 2}")
    wait_for(lambda: trainings(project) and "evaluate/blurry_mnist/deq/0" in stamps(project))
    # Snakemake has not yet heard that two of the pack's jobs are done.
    wait_for(
        lambda: ["blurry_mnist", "4", "1", "1", "0", "0", "0"] in map(str.split, status_of(project.results("tiny")))
    )
    finished = stamps(project)
    slurm.call("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
    wait_for(lambda: "stopped by a signal" in job_log(project, "train/blurry_mnist/slow/0"))
    (project.folder / "go").touch()
    finish(controller, project)
    assert re.search("ended as (PREEMPTED|FORGOTTEN)", console(project))
    assert stamps(project).items() > finished.items()
    log = job_log(project, "train/blurry_mnist/slow/0")
    assert "Resuming after update" in log
    assert re.search(r"Using the CPU.*GPU \d on", log)


def test_the_default_run_makes_at_most_25_submissions_and_ctrl_c_cancels_them(slurm, project):
    configure(project, COLD, base=())
    slurm.call("scontrol", "update", "PartitionName=cpu", "State=DOWN")
    controller = submit(slurm, project, "--local-cores=1", QUICK_POLLS)
    wait_for(lambda: "PartitionDown" in console(project) or controller.poll() is not None)
    controller.send_signal(signal.SIGINT)
    finish(controller, project, status=1)
    jobs, submissions = map(int, re.search(r"jobs to queue: (\d+), in submissions: (\d+)", console(project)).groups())
    assert submissions <= 25 < 100 < jobs
    assert {job["JobState"] for job in slurm.jobs()} == {"CANCELLED"}
    assert not list(project.folder.glob(".snakemake/locks/*"))


@pytest.mark.slow
def test_what_slurm_refuses_is_said_once_before_any_submission(slurm, project):
    configure(
        project, {"cluster": {"gpu_partition": "gpus"}, "experiments": {"blurry_mnist": {"seeds": list(range(9))}}}
    )
    finish(submit(slurm, project), project, status=1)
    assert console(project).count("Slurm refuses") == 1
    assert re.search("slurm_partition=gpus.*nvalid partition", console(project))
    assert not slurm.jobs()


@pytest.mark.slow
def test_the_default_runs_jobs_all_finish_in_at_most_25_submissions(slurm, project):
    default, sizes = read_yaml(project.folder / "config.yaml"), read_yaml(project.folder / SMOKE)["experiments"]
    kept = {
        name: {key: settings[key] for key in ("seeds", "variants") if key in settings}
        for name, settings in default["experiments"].items()
    }
    kept["rewrite"]["search"] = {"enabled": False}
    kept["bounds"]["reconstruction"] = {"radii": default["experiments"]["bounds"]["reconstruction"]["radii"]}
    kept["prefix_sums"] |= {"pretrain": {"train": {"steps": 40}}, "train": {"steps": 10}, "test_levels": [8, 16]}
    configure(project, {"experiments": sizes}, {"experiments": kept}, base=())
    finish(submit(slurm, project, "tables"), project)
    assert len(slurm.jobs()) <= 25
    assert {job["JobState"] for job in slurm.jobs()} == {"COMPLETED"}
    assert f"in submissions: {len(slurm.jobs())}\n" in console(project)


def test_failures_are_retried_only_if_that_can_help_and_cost_no_finished_job(slurm, project):
    failing = """
import os
from deqlab.core.errors import InputError
from deqlab.models.dense import DenseCell

class Crashes(DenseCell):
    error = ZeroDivisionError

    def project(self):
        if "SLURM_JOB_ID" in os.environ and self.training and self.weights_are_trained():
            with open(type(self).__name__, "a") as attempts:
                attempts.write("x")
            raise self.error("on purpose")

    def weights_are_trained(self):
        return any(weight.grad is not None for weight in self.parameters())

class Refuses(Crashes):
    error = InputError
"""
    project.write("failing.py", failing)
    variants = {
        name: {"policy": "fixed", "cell": {"class": f"failing:{name.title()}", "width": 8}}
        for name in ("crashes", "refuses")
    }
    configure(project, {"variants": variants, "experiments": {"blurry_mnist": {"variants": ["deq", *variants]}}})
    finish(submit(slurm, project, QUICK_POLLS), project, status=1)
    assert [(project.folder / name).read_text() for name in ("Crashes", "Refuses")] == ["xx", "x"]
    assert len([job for job in slurm.jobs() if job["Partition"] == "gpu"]) == 2
    assert before_the_summaries(project.planned({"name": "tiny"}, overlays=())) == {
        f"{rule}/blurry_mnist/{variant}/0" for rule in ("train", "evaluate") for variant in variants
    }


@pytest.mark.slow
def test_a_job_whose_gpu_does_not_work_is_retried_although_no_other_node_fits(slurm, project):
    configure(project, COLD, {"compute": {"allow_cpu": False}})
    finish(submit(slurm, project, f"results/tiny/{MODEL}", QUICK_POLLS, "--retries=2"), project, status=1)
    assert f"{slurm.host} has a busy or broken GPU" in console(project)
    # A crash would get two attempts.
    assert console(project).count("Submitted train.blurry_mnist") == 3


@pytest.mark.slow
def test_one_setting_suits_a_cluster_without_gpus(slurm, project):
    configure(project, {"compute": {"gpus": False, "allow_cpu": False}})
    finish(submit(slurm, project, *evaluations("deq/0")), project)
    assert {(job["Partition"], job["JOB_GRES"]) for job in slurm.jobs()} == {("cpu", "(null)")}


@pytest.mark.slow
def test_training_resumes_after_scancel_and_the_partitions_time_limit(slurm, project):
    configure(project, GATED, {"cluster": {"gpu_partition": "short"}, "compute": {"checkpoint_seconds": 3600}})
    controller = submit(slurm, project, *evaluations("deq/0"))
    wait_for(lambda: trainings(project))
    slurm.call("scancel", slurm.jobs("train")[0]["JobId"])
    (checkpoint,) = wait_for(lambda: list((project.results("tiny") / "checkpoints").rglob("train.safetensors")))
    saved = checkpoint.stat().st_mtime_ns
    wait_for(lambda: trainings(project) == 2)
    # Slurm may send its warning up to a minute early, and so while this one-minute job is still starting.
    slurm.call("scancel", "--batch", "--signal=URG", slurm.jobs("train")[1]["JobId"])
    wait_for(lambda: checkpoint.stat().st_mtime_ns > saved)
    assert slurm.jobs("train")[1]["JobState"] == "RUNNING", "the early warning brought no checkpoint"
    wait_for(lambda: "TIMEOUT" in [job["JobState"] for job in slurm.jobs("train")])
    (project.folder / "go").touch()
    finish(controller, project)
    jobs = slurm.jobs("train")
    assert [job["JobState"] for job in jobs] == ["CANCELLED", "TIMEOUT", "COMPLETED"]
    assert [job["MinMemoryNode"] for job in jobs] == ["4000M", "6000M", "8000M"]
    assert "Resuming after update" in job_log(project)
    assert not list((project.results("tiny") / "checkpoints").rglob("*.safetensors"))
    assert_weights_of_an_unbroken_run(project)


@pytest.mark.slow
def test_a_pack_goes_on_after_its_only_node_has_failed(slurm, project):
    configure(project, GATED)
    controller = submit(slurm, project, *evaluations("deq/0"))
    wait_for(lambda: trainings(project))
    slurm.call("scontrol", "update", f"NodeName={slurm.host}", "State=DOWN", "Reason=test")
    wait_for(lambda: "PENDING" in [job["JobState"] for job in slurm.jobs("train")] or controller.poll() is not None)
    (project.folder / "go").touch()
    slurm.call("scontrol", "update", f"NodeName={slurm.host}", "State=RESUME")
    finish(controller, project)
    # Between them, some versions list the submission that they refused for excluding the node.
    first, *_, last = slurm.jobs("train")
    assert (first["JobState"], last["JobState"]) == ("NODE_FAIL", "COMPLETED")
    assert f"{slurm.host} failed" in console(project)


@pytest.mark.slow
def test_the_smoke_preset_reaches_its_report_on_the_partitions_that_the_site_chooses(slurm, project):
    configure(project, {"cluster": {"cpu_partition": None, "gpu_partition": "short,gpu"}}, base=(SMOKE,))
    slurm.environment["SBATCH_PARTITION"] = "urgent"
    finish(submit(slurm, project), project)
    assert (project.results() / "report.html").exists()
    assert {(job["JobState"], job["Partition"]) for job in slurm.jobs()} == {
        ("COMPLETED", "urgent"),
        ("COMPLETED", "gpu"),
    }


@pytest.mark.slow
def test_edits_while_a_job_is_queued(slurm, project):
    def hold_training_and(edit):
        slurm.call("scontrol", "update", "PartitionName=gpu", "State=DOWN")
        controller = submit(slurm, project, *evaluations("deq/0"))
        wait_for(lambda: "PENDING" in [job["JobState"] for job in slurm.jobs("train")])
        edit()
        slurm.call("scontrol", "update", "PartitionName=gpu", "State=UP")
        return controller

    configure(project, GATED)
    (project.folder / "go").touch()
    faster = {"experiments": {"blurry_mnist": {"train": {"lr": 0.1}}}}
    finish(hold_training_and(lambda: configure(project, faster, base=())), project)
    assert json.loads(stamps(project)["train/blurry_mnist/deq/0"])["settings"]["train"]["lr"] == 3e-3
    finished = (project.results("tiny") / MODEL).read_bytes()

    # The next run takes up the new rate. Its code then changes under it.
    finish(hold_training_and(lambda: project.write("gated.py", GATED_CELL + "EDITED = 1")), project, status=1)
    assert re.search("code .* changed", job_log(project))
    assert (project.results("tiny") / MODEL).read_bytes() == finished
    assert [job["JobState"] for job in slurm.jobs("train")] == ["COMPLETED", "FAILED"]


@pytest.mark.slow
def test_a_job_that_outlives_its_killed_controller_does_no_harm(slurm, project):
    configure(project, GATED)
    controller = submit(slurm, project, *evaluations("deq/0"))
    wait_for(lambda: trainings(project))
    controller.kill()
    controller.wait()
    controller = submit(slurm, project, *evaluations("deq/0"))
    wait_for(lambda: "Waiting for another job" in job_log(project))
    (project.folder / "go").touch()
    finish(controller, project)
    assert "outlived its controller" in job_log(project)
    assert_weights_of_an_unbroken_run(project)


@pytest.mark.slow
def test_the_rehearsal_of_the_paper_preset_reaches_its_report(slurm, project):
    """It takes 8 GB of memory."""
    write_idx_folder(project.folder / "digits", counts=(300, 100))
    for split in ("train", "test"):
        with h5py.File(project.folder / f"digits/ground_truth_{split}_000.hdf5", "w") as file:
            file["data"] = np.random.default_rng(len(split)).random((2, 362, 362), np.float32)
    data = {"mnist": {"source": "digits"}, "lodopab": {"source": "digits"}}
    presets = [f"workflow/presets/{name}.yaml" for name in ("paper", "rehearsal")]
    finish(submit(slurm, project, "--configfile", *presets, project.overlay(SITE | data)), project)

    runs, constants = project.table("runs", "rehearsal"), project.table("constants", "rehearsal")
    assert runs.status.tolist() == ["ok"] * 7
    assert (runs[runs.experiment != "blurry_mnist"].n_params > 12 * 384**2).all()
    assert set(constants[constants.dataset == "lodopab"].n_params // 10**6) == {268, 358, 626}
    assert (project.results("rehearsal") / "report.html").exists()
