"""Which jobs start first, and that the controller stays idle while they run."""

import os
import re

import pytest

from tests.support.mock_slurm import MockSlurm
from tests.support.project import COLD, SMOKE, TINY, Project

RULES = """
rule threads_of_the_controller:
    output: "threads/{number}"
    shell: "ls /proc/$PPID/task | wc -l > {output}"
"""


def test_finished_jobs_leave_no_timers_behind(tmp_path):
    project, targets = Project(tmp_path / "project"), [f"threads/{number}" for number in range(30)]
    overlay = project.overlay(TINY | COLD | {"rules": [project.write("own.smk", RULES)]})
    project.run("snakemake", *targets, "--cores", "1", "--configfile", SMOKE, overlay)
    counts = [int((project.folder / target).read_text()) for target in targets]
    assert min(counts) > 1
    assert max(counts) - min(counts) < 10


def with_a_primary_claim(project):
    """`fixed` takes its depth from `deq`, which the claim does not name."""
    claim = {"variant": "fixed", "baseline": "shallow", "above": 0, "primary": True}
    settings = {"variants": ["deq", "stochastic", "fixed", "shallow"], "depth": "auto", "gram": None, "probes": []}
    experiments = {"blurry_mnist": settings | {"hypotheses": {"mine": claim}}}
    return [SMOKE, project.overlay(TINY | {"experiments": experiments})]


@pytest.mark.slow
def test_the_jobs_that_a_primary_claim_needs_run_first(project):
    overlays = with_a_primary_claim(project)
    output = project.run("snakemake", "results/tiny/jobs/tables.json", "--cores", "1", "--configfile", *overlays)
    order = re.findall(r"^ +log: .*/logs/(\w+)/blurry_mnist/(\w+)/\d.log$", output, re.MULTILINE)
    assert len(order) == 16
    assert set(order[10:]) == {("train", "stochastic"), ("evaluate", "stochastic"), ("evaluate", "deq")}
    assert not set(order[:10]) & set(order[10:])


@pytest.mark.slow
def test_slurm_gets_those_jobs_first_and_in_packs_of_their_own(project, tmp_path):
    overlays = with_a_primary_claim(project)
    data = [f"results/tiny/jobs/{name}_data/blurry_mnist.json" for name in ("train", "test")]
    project.snakemake(
        *data, *(f"results/tiny/jobs/train/blurry_mnist/deq/{seed}.json" for seed in "01"), overlays=overlays
    )
    slurm = MockSlurm(tmp_path / "bin", sbatch=["error: Invalid account"])
    path = f"{slurm.folder}{os.pathsep}{os.environ['PATH']}"
    # With one job in the queue, the order is not left to the submitting threads.
    project.snakemake("--profile=slurm", "--jobs=1", overlays=overlays, succeeds=False, PATH=path)
    packs = [re.search(r"rule_(\S+?)/", call)[1] for call in slurm.calls("sbatch")]
    assert packs == ["train.blurry_mnist.fixed.0+7", "train.blurry_mnist.stochastic.0+5"]
