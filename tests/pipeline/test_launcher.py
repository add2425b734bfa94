"""`deqlab run`, `status` and `estimate` on one small run, which is estimated, hits a full disk, is killed, and ends."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest

from tests.support.project import TINY, Project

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
    # An estimate cuts evaluations short after their first batch, so these need several.
    experiment = "{eval_batch_size: 50, cell: {class: 'steered:Steered', width: 8}}"
    own = f"compute: {{checkpoint_seconds: 0}}\nexperiments: {{blurry_mnist: {experiment}}}"
    (project.folder / "utf16.yaml").write_text(own, encoding="utf-16")
    return project


@pytest.fixture
def steer(study):
    yield lambda name: (study.folder / name).touch()
    for name in ("full", "slow"):
        (study.folder / name).unlink(missing_ok=True)


def train(study, **options):
    return study.deqlab("run", "--until", "train", overlays=OVERLAYS, **options)


def status(study):
    return study.deqlab("status", overlays=OVERLAYS)


def files_of(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def test_a_full_disk_gets_one_line(study, steer):
    steer("full")
    output = train(study, succeeds=False)
    said = [line for line in output.splitlines() if not line.startswith(("[", "deqlab run:"))]
    assert said == [
        "deqlab: the disk or quota that holds results/tiny is full. "
        "Free some space and run the same command again: finished jobs and checkpoints are kept."
    ]


def test_an_estimate_counts_what_is_left_and_changes_nothing(study):
    before = files_of(study.folder / "results")
    output = study.deqlab("estimate", "--seconds", "1000", "--config", "results_dir=results", overlays=OVERLAYS)
    assert files_of(study.folder / "results") == before
    left = 4 - len(list(study.results("tiny").glob("jobs/*/**/*.json")))
    assert re.search(rf"^blurry_mnist +{left} +\d\.\d+ +\d+ MB +[\d.]+ MB$", output, re.MULTILINE)
    assert "the run needs about" in output
    assert not list(study.folder.glob(".snakemake/deqlab/estimate-*"))


def test_a_run_is_watched_then_killed_and_the_same_command_resumes_it(study, steer):
    steer("slow")
    command = [sys.executable, "-m", "deqlab", "run", "--until", "train", "--configfile", *OVERLAYS]
    environment = os.environ | {"PYTHONPATH": str(study.folder / "workflow")}
    log = study.results("tiny") / "logs" / f"{JOB}.log"
    with subprocess.Popen(command, cwd=study.folder, env=environment, start_new_session=True) as first:
        try:
            while not (log.exists() and "loss=" in log.read_text(errors="replace")):
                assert first.poll() is None
                time.sleep(0.2)
            running = status(study)
            refused = train(study, succeeds=False)
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    assert re.search(r"^results/tiny: running for .*, about .* left$", running, re.MULTILINE)
    assert re.search(rf"^  {JOB}: update \d+ of 80, loss \d\.\d+$", running, re.MULTILINE)
    assert f"results/tiny is in use by process {first.pid}" in refused
    assert "--unlock" not in refused

    (study.folder / "slow").unlink()
    before = files_of(study.folder / "results")
    assert "its controller was killed" in status(study)
    assert files_of(study.folder / "results") == before
    assert "the last run here was killed" in train(study)
    assert "Resuming after update" in log.read_text()
    assert (study.results("tiny") / "jobs" / f"{JOB}.json").exists()
