"""Whatever changes a result reruns its job. All on one small run, with a task and a cell unlike ours."""

import os
import re

import pytest
import torch
from safetensors.torch import save_file

from tests.support.project import Project, jobs_in

pytestmark = pytest.mark.xdist_group("stale results")

CODE = """
import json, os, sys
from pathlib import Path

import torch
from safetensors.torch import load_file

from deqlab.models.dense import DenseCell
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

sys.path.insert(0, "elsewhere")
import hidden

GAIN = json.loads(Path("gain.json").read_text())
TEST_SIGN = +1


class Signs(Task):
    def problem(self):
        return Problem("classification", (2,), 2)

    def files(self):
        return [Path("listed.txt")]

    def examples(self, split, level):
        if Path("sabotage").exists() and "DEQLAB_TICKETS" in os.environ and "train_data" in sys.argv[0]:
            Path("listed.txt").write_text(Path("listed.txt").read_text())
        sign = float(Path("listed.txt").read_text()) * (TEST_SIGN if split == "test" else 1)
        sign *= load_file("unlisted.safetensors")[split].item()
        inputs = torch.randn(200, 2, generator=torch.Generator().manual_seed(len(split))) * level
        return Examples(inputs, (sign * inputs[:, 0] > 0).long())


class Cell(DenseCell):
    def readout(self, z):
        if Path("crash").exists() and "DEQLAB_TICKETS" in os.environ:
            raise RuntimeError("the edit broke training")
        Path("seen").write_text(f"{GAIN} {hidden.SHIFT} {TEST_SIGN}")
        return super().readout(z) * GAIN + hidden.SHIFT
"""
EXPERIMENT = {
    "task": {"class": "mine:Signs"},
    "cell": {"class": "mine:Cell", "width": 8},
    "variants": ["first"],
    "seeds": [0],
    "train_levels": [1],
    "test_levels": [1, 2],
    "train": {"steps": 60, "lr": 0.03, "batch_size": 50},
    "gram": None,
    "probes": [],
    "paper_claims": False,
}
VARIANTS = {name: {"policy": "fixed", "depth": 1} for name in ("first", "second")}
CONFIG = {"name": "mine", "run": ["signs"], "variants": VARIANTS, "experiments": {"signs": EXPERIMENT}}
TRAIN = "train/signs/first/0"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("stale") / "project")
    for name, text in {
        "mine.py": CODE,
        "elsewhere/hidden.py": "SHIFT = 0",
        "gain.json": "1",
        "listed.txt": "1",
    }.items():
        project.write(name, text)
    write_signs(project)
    project.overlay(CONFIG, "mine.yaml")
    run(project)
    return project


def write_signs(project, **flipped):
    signs = {"train": 1.0, "validation": 1.0, "test": 1.0} | flipped
    save_file({split: torch.tensor(sign) for split, sign in signs.items()}, project.folder / "unlisted.safetensors")


def run(project, *arguments, more=None, **options):
    overlays = ["mine.yaml", *([project.overlay(more)] if more else [])]
    return project.snakemake("results/mine/tables/claims.parquet", *arguments, overlays=overlays, **options)


def swap(path, old, new):
    """Replace a file with one of equal size and time."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_training_depends_on_a_file_that_is_read_on_import(project):
    with project.edited("gain.json", lambda _: "2"):
        assert TRAIN in jobs_in(run(project, "-n"))


@pytest.mark.parametrize(("split", "trains"), [("train", True), ("test", False)])
def test_an_unlisted_file_that_a_compiled_library_reads(project, split, trains):
    write_signs(project, **{split: -1.0})
    output = run(project, "-n")
    write_signs(project)
    assert (TRAIN in jobs_in(output), "evaluate/signs/first/0" in jobs_in(output)) == (trains, True)
    assert "reason: the data changed" in output


def test_a_dry_run_gives_the_true_reasons(project):
    output = run(project, "-n", more={"experiments": {"signs": {"train": {"lr": 0.02}, "seeds": [0, 1]}}})
    reasons = dict(re.findall(r"/logs/(\S+)\.log$.*?reason: (.*?)$", output, re.MULTILINE | re.DOTALL))
    assert (reasons[TRAIN], reasons["train/signs/first/1"]) == ("train.lr changed", "it has not finished before")
    assert "train.lr changed:\n        evaluate, train" in output
    assert "pdated input files" not in output


def test_a_model_outlasts_an_edit_that_crashes(project):
    model = project.results("mine") / "models/signs/first/seed0/model.safetensors"
    before = model.read_bytes()
    project.write("crash", "")
    assert "the edit broke training" in run(
        project, more={"experiments": {"signs": {"train": {"lr": 0.02}}}}, succeeds=False
    )
    (project.folder / "crash").unlink()
    assert model.read_bytes() == before
    assert not (project.results("mine") / "spares").exists()
    # With the edit undone, the old model is the right one again.
    assert not jobs_in(run(project)) - {"tables"}


@pytest.mark.parametrize("force", [["--forceall"], ["-R", "train"]])
def test_forcing_trains_again_although_the_training_data_was_deleted_and_reuse_has_the_model(project, force):
    model = project.results("mine") / "models/signs/first/seed0/model.safetensors"
    earlier_file = model.with_name("earlier")
    earlier_file.hardlink_to(model)
    (project.results("mine") / "data/signs/train.safetensors").unlink()
    jobs = jobs_in(run(project, *force, more={"reuse": ["results/mine"]}))
    assert jobs >= {"train_data/signs", TRAIN, "evaluate/signs/first/0", "tables"}
    assert not model.samefile(earlier_file)
    earlier_file.unlink()


def test_a_file_that_is_saved_as_it_was_reruns_nothing(project):
    for name in ("gain.json", "listed.txt"):
        project.write(name, "1")
    assert not jobs_in(run(project, "-n"))


def test_a_listed_file_that_is_saved_during_a_run_is_noticed(project):
    edit = 'rule edit:\n    output: touch("edited")\n    priority: 9\n    shell: "echo -1 > listed.txt"\n'
    other = {"name": "other", "rules": [project.write("edit.smk", edit)]}
    data = "results/other/jobs/train_data/signs.json"

    def fails(*targets):
        command = ("snakemake", *targets, "--cores=1", "--configfile", "mine.yaml", project.overlay(other))
        output = project.run(*command, succeeds=False)
        assert "listed.txt changed" in output
        assert "to retry" not in output
        assert not (project.folder / data).exists()

    fails("edited", data)
    project.write("listed.txt", "1")
    project.write("sabotage", "")
    fails(data)
    (project.folder / "sabotage").unlink()


def test_swapped_modules_run_and_reuse_never_mixes_test_sets(project):
    project.run("compileall", "-q", "-f", "--invalidation-mode=timestamp", "mine.py", "elsewhere")
    swap(project.folder / "elsewhere/hidden.py", "0", "1")
    swap(project.folder / "mine.py", "TEST_SIGN = +1", "TEST_SIGN = -1")
    more = {"reuse": ["results/mine"], "experiments": {"signs": {"variants": list(VARIANTS)}}}
    jobs = jobs_in(run(project, more=more))
    assert (project.folder / "seen").read_text() == "1 1 -1"
    assert (TRAIN in jobs, "evaluate/signs/first/0" in jobs) == (False, True)
    accuracy = project.table("metrics", "mine").query("metric == 'accuracy'").groupby("variant").value.mean()
    assert accuracy["first"] == pytest.approx(accuracy["second"], abs=0.02)
    assert accuracy["first"] < 0.2
