"""Crashes, divergence and edits in mid-run end in the right results or a clear failure."""

import json
import re
import shlex
import shutil

import pytest

from tests.support.project import SMOKE, SUMMARIES, TINY, jobs_in, rules_of

TRAIN, MODEL = "train/blurry_mnist/deq/0", "models/blurry_mnist/deq/seed0/model.safetensors"
CRASHING_CELL = """
import os
import torch
from deqlab.models.dense import DenseCell

class Crashing(DenseCell):
    def embed(self, inputs):
        # Only in a job, since the preflight would find it at start-up.
        if torch.is_grad_enabled() and os.environ.get("DEQLAB_TICKETS"):
            raise RuntimeError("the cell broke in training")
        return super().embed(inputs)
"""


def test_a_mistake_in_the_config_is_one_line(project):
    overlay = project.overlay({"experiments": {"copy": {"train": {"lr": -1}}}})
    output = project.snakemake(overlays=[overlay], succeeds=False)
    assert output.splitlines()[-1].startswith("deqlab: experiments.copy.train.lr: ")
    assert "-1" in output.splitlines()[-1]
    assert "Traceback" not in output
    assert not (project.folder / "results").exists()


@pytest.mark.slow
def test_stages_run_without_snakemake_and_repeat_the_smoke_run_exactly(smoke, project):
    def stage(name, job, *overlays, **options):
        return project.run(
            f"deqlab.stages.{name}", job, "--configfile", SMOKE, project.overlay(TINY, "t.yaml"), *overlays, **options
        )

    assert "python -m deqlab.stages.train_data train_data/blurry_mnist" in stage("train", TRAIN, succeeds=False)
    stage("train_data", "train_data/blurry_mnist")
    stage("train", TRAIN)
    assert (project.results("tiny") / MODEL).read_bytes() == (smoke.results() / MODEL).read_bytes()
    other_data = project.overlay({"experiments": {"blurry_mnist": {"train_levels": [1]}}})
    assert "needs train_data/blurry_mnist" in stage("train", TRAIN, other_data, succeeds=False)


@pytest.fixture
def troubled(smoke, project):
    """A finished run, to which the overlay adds an experiment that diverges and one that crashes."""
    shutil.copytree(smoke.results(), project.results())
    (project.folder / "crashing.py").write_text(CRASHING_CELL)
    small = {"seeds": [0], "probes": [], "title": "<script>$x^$</script>"}
    experiments = {
        "diverges": {
            "like": "blurry_mnist",
            **small,
            "variants": ["deq", "fixed"],
            "depth": "auto",
            "train": {"lr": 1e30},
        },
        "crashes": {"like": "blurry_mnist", **small, "variants": ["fixed"], "cell": {"class": "crashing:Crashing"}},
    }
    return project, [SMOKE, project.overlay({"run": ["copy", "crashes", "diverges"], "experiments": experiments})]


def test_a_crash_stops_no_other_job_and_a_partial_report_lists_what_is_missing(troubled):
    project, overlays = troubled
    output = project.deqlab("run", overlays=overlays, succeeds=False)
    *_, diverged, _, failed, log, _, partial = output.splitlines()
    assert re.match(r"  train/diverges/fixed/0: .*depth", diverged)
    assert failed == "  train/crashes/fixed/0: RuntimeError: the cell broke in training"
    assert log == "    log: results/smoke/logs/train/crashes/fixed/0.log"
    assert len(output.splitlines()) < 30
    assert "Error in rule train" in max(project.folder.glob(".snakemake/log/*.log")).read_text()
    assert "the cell broke in training" in (project.results() / "logs/train/crashes/fixed/0.log").read_text()
    assert not (project.results() / "report.html").exists()
    assert "Report:" not in output
    assert json.loads((project.results() / "jobs/evaluate/diverges/fixed/0.json").read_text())["digest"]

    partial_output = project.run(*shlex.split(partial)[2:], "--snakemake-output")
    assert rules_of(jobs_in(partial_output)).keys() == SUMMARIES
    assert (project.results() / "command.txt").read_text() == f"{partial.strip()} --snakemake-output\n"
    status = project.deqlab("status", overlays=overlays)
    assert "incomplete" in status
    assert failed in status
    assert diverged in status
    runs = project.table("runs").set_index(["experiment", "variant"])
    assert runs.status.tolist() == ["ok"] * 3 + ["missing", "diverged", "diverged"]
    assert "depth" in runs.reason["diverges", "fixed"]
    assert set(project.table("claims").query("experiment != 'copy'").verdict) == {"untestable"}
    report = (project.results() / "report.html").read_text(encoding="utf-8")
    assert all(text in report for text in ("partial report", "train/crashes/fixed/0", "not finite", "&lt;script&gt;"))
    assert "<script>$" not in report
    assert {"train/crashes/fixed/0", "report"} <= project.planned(overlays=overlays)
