"""Whatever Slurm answers, the controller goes on or ends, and says why."""

import os
import re
import shutil

import pytest

from tests.support.mock_slurm import MockSlurm
from tests.support.project import COLD, SMOKE, TINY, Project

pytestmark = pytest.mark.xdist_group("mock Slurm")

DATA = "results/tiny/jobs/train_data/blurry_mnist.json"
OWN_RULE = """
rule note:
    output: RUN / "note.txt"
    resources: runtime=1, mem_mb=100
    shell: "echo made > {output:q}"
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("answers") / "project")


@pytest.fixture
def run(project, tmp_path):
    def run(target=DATA, *options, succeeds=False, settings=None, environment=None, **answers):
        shutil.rmtree(project.results("tiny"), ignore_errors=True)
        slurm = MockSlurm(tmp_path / "bin", **answers)
        output = project.snakemake(
            *(target, "--profile=slurm", "--retries=1", "--slurm-init-seconds-before-status-checks=1", *options),
            overlays=[SMOKE, project.overlay(TINY | COLD | (settings or {}))],
            succeeds=succeeds,
            PATH=f"{slurm.folder}{os.pathsep}{os.environ['PATH']}",
            **environment or {},
        )
        return slurm, output

    return run


def test_preemption_uses_up_no_retry_and_a_failed_launch_is_not_awaited(run):
    states = ["PREEMPTED|None", "PREEMPTED|None", "PENDING|launch failed requeued held", "NODE_FAIL|NodeDown"]
    slurm, output = run(squeue=[f"1|{state}" for state in states])
    assert len(slurm.calls("sbatch")) == 4
    assert len(slurm.calls("scancel")) == 1
    assert "ended as NODE_FAIL" in output


def test_a_job_that_can_never_start_is_cancelled_and_not_retried(run):
    inside_an_allocation = {"SLURM_JOB_ID": "7", "SLURM_CONF": "site.conf"}
    slurm, output = run(squeue=["1|PENDING|QOSMaxWallDurationPerJobLimit"], environment=inside_an_allocation)
    assert "cannot start: QOSMaxWallDurationPerJobLimit" in output
    assert slurm.calls("scancel") == ["1 SLURM_CONF=site.conf"]
    assert len(slurm.calls("sbatch")) == 1
    assert len(slurm.calls("squeue")) > 2


def test_a_job_that_waits_for_a_reason_which_sounds_final_runs(run):
    reasons = ["InvalidAccount", "PartitionTimeLimit|gpu,short", "QOSMaxGRESPerJob"]
    squeue = [*(f"1|PENDING|{reason}" for reason in reasons), "1|COMPLETED|None"]
    slurm, output = run(sbatch=["run"], squeue=squeue, succeeds=True, environment={"SBATCH_PARTITION": "main"})
    assert all(reason.partition("|")[0] in output for reason in reasons)
    assert not slurm.calls("scancel")
    (submission,) = slurm.calls("sbatch")
    assert " -p " not in submission
    assert "--signal=B:URG@30" in submission
    assert all("--me" in call.split() for call in slurm.calls("squeue"))


def test_a_submission_that_timed_out_is_adopted_and_a_second_copy_is_cancelled(run):
    pack = "None|main||rule_train_data.blurry_mnist"
    squeue = [f"5|RUNNING|{pack}", f"5|RUNNING|{pack};;6|PENDING|{pack}", f"5|OUT_OF_MEMORY|{pack}"]
    slurm, output = run(DATA, "--retries=0", sbatch=["error: Socket timed out on send/recv operation"], squeue=squeue)
    assert len(slurm.calls("sbatch")) == 1
    assert "job 5 ended as OUT_OF_MEMORY" in output
    assert [call.split()[0].partition("=")[0] for call in slurm.calls("scancel")] == ["6", "--name"]


def test_a_dead_node_is_avoided_unless_it_is_the_only_one_and_the_status_options_apply(run):
    slurm, output = run(
        *(DATA, "--slurm-status-command=sacct", "--slurm-status-attempts=2", "--slurm-exclude-failed-nodes=old"),
        sbatch=["take", "error: Requested node configuration is not available", "take"],
        squeue=["error: Socket timed out", "1|RUNNING|None", "", "1|TIMEOUT|None"],
        sacct=["1|NODE_FAIL|node7"],
    )
    excluded = [set(re.search(r"--exclude=(\S+)", call)[1].split(",")) for call in slurm.calls("sbatch")]
    assert excluded == [{"old"}, {"old", "node7"}, {"old"}]
    assert "squeue failed" not in output


def test_a_limit_of_the_qos_stops_the_run_at_the_trial_and_a_gpu_model_may_have_a_hyphen(run):
    settings = {"cluster": {"gpu_model": "a100-80gb"}}
    slurm, output = run("all", settings=settings, trial=["error: QOSMaxMemoryPerJob"])
    assert output.count("QOSMaxMemoryPerJob") == 1
    assert any("--gpus=a100-80gb:1" in call for call in slurm.calls("trial"))
    assert not slurm.calls("sbatch")


def test_a_full_queue_is_waited_for_and_a_refusal_is_not(run):
    slurm, output = run(
        sbatch=[*["error: QOSMaxSubmitJobPerUserLimit"] * 3, "error: your budget is spent"], squeue=[""]
    )
    assert len(slurm.calls("sbatch")) == 4
    assert output.count("QOSMaxSubmitJobPerUserLimit") == 1
    assert "your budget is spent" in output


def test_a_users_plain_rule_succeeds_although_squeue_fails_and_then_forgets_it(run, project):
    slurm, output = run(
        *("results/tiny/note.txt", "--slurm-status-attempts=1"),
        succeeds=True,
        settings={"rules": [project.write("own.smk", OWN_RULE)]},
        sbatch=["run"],
        squeue=["error: Socket timed out", "1|RUNNING|None", ""],
    )
    assert (project.results("tiny") / "note.txt").read_text() == "made\n"
    assert len(slurm.calls("sbatch")) == 1
    assert "squeue failed" in output


@pytest.mark.slow
def test_a_job_whose_gpu_does_not_work_goes_to_another_node_more_often_than_a_crash_would(run):
    slurm, output = run(
        *("results/tiny/jobs/train/blurry_mnist/deq/0.json", "--retries=2"),
        sbatch=["run"],
        squeue=["1|COMPLETED|None", "1|FAILED|None"],
        environment={"SLURMD_NODENAME": "node7", "CUDA_VISIBLE_DEVICES": ""},
    )
    assert ["--exclude=node7" in call for call in slurm.calls("sbatch")] == [False, False, True, True]
    assert "node7 has a busy or broken GPU" in output
