"""`deqlab run`, `status` and `estimate` on one small run, which is estimated, hits a full disk, is killed, and ends."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from deqlab.commands.status import status_of
from tests.support.project import TINY, Project, jobs_in
from tests.support.slurm import wait_for

pytestmark = pytest.mark.xdist_group("launcher")

JOB = "train/blurry_mnist/deq/0"
# Training does what the files beside it say.
CELL = """
import errno, os, pathlib, time
import torch
from deqlab.models.dense import DenseCell

class Steered(DenseCell):
    def embed(self, inputs):
        if torch.is_grad_enabled() and os.environ.get("DEQLAB_TICKETS"):
            if pathlib.Path("full").exists():
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            with open("updates", "a") as updates:
                print(os.getpid(), file=updates)
            time.sleep(pathlib.Path("slow").exists())
        return super().embed(inputs)
"""
OVERLAYS = ("smoke", "tiny.yaml", "utf16.yaml", "comments.yaml")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("launcher") / "project")
    project.write("steered.py", CELL)
    project.overlay(TINY, "tiny.yaml")
    project.write("comments.yaml", "# name: other\n")
    experiment = "{cell: {class: 'steered:Steered', width: 8}}"
    settings = f"compute: {{checkpoint_seconds: 0}}\nexperiments: {{blurry_mnist: {experiment}}}"
    (project.folder / "utf16.yaml").write_text(settings, encoding="utf-16")
    return project


@pytest.fixture
def steer(study):
    yield lambda name: (study.folder / name).touch()
    for name in ("full", "slow"):
        (study.folder / name).unlink(missing_ok=True)


def train(study, *arguments, **options):
    return study.deqlab("run", *arguments, "--until", "train", overlays=OVERLAYS, **options)


def planned(study):
    return jobs_in(train(study, "-n"))


def status(study):
    return study.deqlab("status", overlays=OVERLAYS)


def files_of(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def test_a_full_disk_gets_one_line(study, steer):
    steer("full")
    output = train(study, succeeds=False)
    said = [line for line in output.splitlines() if not line.startswith(("[", "deqlab run:"))]
    assert len(said) == 1
    assert "results/tiny is full" in said[0]


def test_an_estimate_counts_what_is_left_and_changes_nothing(study):
    before = files_of(study.folder / "results")
    output = study.deqlab("estimate", "--seconds", "1000", "--config", "results_dir=results", overlays=OVERLAYS)
    assert files_of(study.folder / "results") == before
    left = 4 - len(list(study.results("tiny").glob("jobs/*/**/*.json")))
    assert re.search(rf"^blurry_mnist +{left} +\d\.\d+ +\d+ MB +[\d.]+ MB$", output, re.MULTILINE)
    assert "the run needs about" in output
    assert not list(study.folder.glob(".snakemake/deqlab/estimate-*"))


@contextmanager
def training(study, *, again=False):
    """Yield the controller of a run, in a process group of its settings, once its training is under way."""
    if again:
        (study.results("tiny") / "jobs" / f"{JOB}.json").unlink(missing_ok=True)
    command = [sys.executable, "-m", "deqlab", "run", "--until", "train", "--configfile", *OVERLAYS]
    options = {"cwd": study.folder, "env": os.environ | {"PYTHONPATH": str(study.folder / "workflow")}}
    with subprocess.Popen(
        ["env", "--default-signal=HUP", *command], stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    ) as controller:
        try:
            wait_for(lambda: controller.poll() is not None or "loss" in "".join(status_of(study.results("tiny"))))
            assert controller.poll() is None, controller.stderr.read()
            yield controller
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(controller.pid, signal.SIGKILL)
            raise


def log_of(study):
    return (study.results("tiny") / "logs" / f"{JOB}.log").read_text(errors="replace")


def test_a_run_is_watched_then_killed_and_the_same_command_resumes_it(study, steer):
    steer("slow")
    with training(study) as first:
        running = status(study)
        refused = train(study, succeeds=False)
        os.killpg(first.pid, signal.SIGKILL)
    assert re.search(r"^results/tiny: running for .*, about .* left$", running, re.MULTILINE)
    assert re.search(rf"^  {JOB}: update \d+ of 80, loss \d\.\d+$", running, re.MULTILINE)
    assert f"in use by process {first.pid}" in refused
    assert "--unlock" not in refused

    (study.folder / "slow").unlink()
    before = files_of(study.folder / "results")
    assert "killed" in status(study)
    assert files_of(study.folder / "results") == before
    assert "killed" in train(study)
    assert "Resuming after update" in log_of(study)
    assert (study.results("tiny") / "jobs" / f"{JOB}.json").exists()


def test_a_closed_terminal_leaves_a_checkpoint_and_says_so(study, steer):
    steer("slow")
    with training(study, again=True) as controller:
        os.killpg(controller.pid, signal.SIGHUP)
        said = controller.stderr.read()
    assert "resumes" in said
    assert "failed" not in said
    stopped = re.search(r"stopped by a signal after update (\d+)", log_of(study))[1]
    (study.folder / "slow").unlink()
    train(study)
    assert f"Resuming after update {stopped} " in log_of(study)


@pytest.mark.parametrize(
    "finishes", ["before the next start", pytest.param("while its replacement waits", marks=pytest.mark.slow)]
)
def test_a_job_that_outlives_its_killed_controller_is_kept(study, steer, finishes):
    stamp = study.results("tiny") / "jobs" / f"{JOB}.json"
    steer("slow")
    with training(study, again=True) as controller:
        controller.kill()
    (study.folder / "updates").unlink()
    if finishes == "before the next start":
        (study.folder / "slow").unlink()
        wait_for(lambda: list(study.results("tiny").glob(f"spares/{JOB}/jobs/**/*.json")))
        train(study)
    else:
        with ThreadPoolExecutor() as pool:
            replacement = pool.submit(train, study)
            wait_for(lambda: "Waiting for another job" in log_of(study) or replacement.done())
            (study.folder / "slow").unlink()
            replacement.result()
    assert stamp.exists()
    assert not list(study.results("tiny").glob("spares/**/*.json"))
    assert len(set((study.folder / "updates").read_text().split())) == 1
    assert not planned(study)


def test_touch_is_refused_with_a_pointer_to_reuse(study):
    with study.edited("steered.py", lambda source: source + "EDITED = True\n"):
        before = files_of(study.results("tiny") / "jobs")
        assert "reuse: [results/tiny]" in train(study, "--touch", succeeds=False)
        assert files_of(study.results("tiny") / "jobs").keys() == before.keys()
