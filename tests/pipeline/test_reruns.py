"""Exactly which jobs an edit reruns: dry runs against the shared smoke run."""

import importlib.util
import re
import shutil
from pathlib import Path

import pytest

from tests.support.project import SMOKE, TINY, before_the_summaries, jobs_in, rules_of

VARIANTS = ("deq", "fixed", "stochastic")


def change(experiment, **settings):
    return {"experiments": {experiment: settings}}


def add_code(source):
    return source + "\nEDITED = True\n"


def test_a_second_run_starts_no_job_and_says_where_the_report_is(smoke):
    output = smoke.snakemake()
    assert "Nothing to be done" in output
    assert "deqlab run: smoke (overlays: workflow/presets/smoke.yaml)" in output
    assert "Report: results/smoke/report.html" in output


def test_a_new_seed(smoke):
    expected = {"pretrain/copy/7", *(f"{rule}/copy/{name}/7" for rule in ("train", "evaluate") for name in VARIANTS)}
    assert before_the_summaries(smoke.planned(change("copy", seeds=[0, 7]))) == expected


def test_a_new_test_level(smoke):
    expected = {"test_data/copy", *(f"evaluate/copy/{name}/0" for name in VARIANTS)}
    assert before_the_summaries(smoke.planned(change("copy", test_levels=[2, 3, 4, 9]))) == expected


def test_one_experiments_learning_rate_even_without_snakemakes_records(smoke):
    with smoke.without(".snakemake"):
        jobs = smoke.planned(change("copy", train={"lr": 0.02}))
    assert before_the_summaries(jobs) == {
        f"{rule}/copy/{name}/0" for rule in ("train", "evaluate") for name in VARIANTS
    }


def test_the_planner_answers_a_large_dry_run_as_snakemake_would(smoke):
    overlays = [SMOKE, smoke.overlay(change("copy", seeds=[0, 7], train={"lr": 0.02}))]
    with smoke.edited("workflow/deqlab/bridge/controller.py", lambda source: source.replace("5_000", "50")):
        by_planner, by_snakemake = (smoke.snakemake("-n", *targets, overlays=overlays) for targets in ([], ["all"]))
    assert not jobs_in(by_planner)
    assert set(re.findall(r"^(\w+/\S+|tables|report): ", by_planner, re.MULTILINE)) == jobs_in(by_snakemake)
    assert "3 finished models" in by_planner
    assert "train/copy/deq/0: train.lr changed" in by_planner


def test_a_notebook_edit(smoke):
    with smoke.edited("workflow/notebooks/liang_3.py", add_code):
        assert smoke.planned() == {"figure/liang_3", "report"}


def test_an_edit_to_the_rewrite_task(smoke):
    with smoke.edited("workflow/deqlab/tasks/rewrite.py", add_code):
        jobs = before_the_summaries(smoke.planned())
    assert {job.split("/")[1] for job in jobs} == {"rewrite"}
    assert "train_data/rewrite" in jobs


def test_a_solver_edit(smoke):
    with smoke.edited("workflow/deqlab/solvers/_loops/anderson_kernel.py", add_code):
        jobs = smoke.planned()
    assert {job for job in jobs if job.startswith("train/")} == {
        *("train/blurry_mnist/deq/0", "train/blurry_mnist/deq/1", "train/rewrite/deq/0"),
        *(f"train/copy/{name}/0" for name in VARIANTS),
    }
    assert not rules_of(jobs).keys() & {"pretrain", "train_data", "test_data", "bounds_data"}


def test_a_numeric_switch_retrains_and_the_run_says_so_first(smoke):
    with smoke.edited(
        "workflow/deqlab/stages/device.py", lambda source: source.replace("denormal(True)", "denormal(False)")
    ):
        output = smoke.snakemake("-n")
    counts = rules_of(jobs_in(output))
    assert (counts["pretrain"], counts["search_trial"], counts["train"], counts["train_data"]) == (2, 2, 10, 0)
    assert re.search(r"14 finished models.*\n  14: .*deqlab.stages.device", output)
    assert "reuse: [results/smoke]" in output


def test_a_new_metric_reruns_evaluations_and_no_trial_of_a_search(smoke):
    with smoke.edited("workflow/deqlab/tasks/sequences.py", lambda s: s.replace('"greedy_agreement"', '"agreement"')):
        jobs = before_the_summaries(smoke.planned())
    assert jobs == {"choose/rewrite/deq", "evaluate/rewrite/deq/0", *(f"evaluate/copy/{name}/0" for name in VARIANTS)}


def test_neither_torch_on_the_python_path_nor_losing_snakemakes_records_reruns_a_job(smoke, tmp_path):
    (tmp_path / "torch").symlink_to(Path(importlib.util.find_spec("torch").origin).parent)
    paths = f"{smoke.folder / 'workflow'}:{tmp_path}"
    with smoke.without(".snakemake"):
        assert "Nothing to be done" in smoke.snakemake("-n", PYTHONPATH=paths)


def test_a_copied_run_is_finished_and_its_damaged_files_are_named_and_made_again(smoke, project):
    shutil.copytree(smoke.results(), project.results(), copy_function=shutil.copyfile)
    assert project.planned() == set()

    damaged = [
        "models/blurry_mnist/deq/seed1/model.safetensors",
        "evaluations/copy/fixed/seed0/metrics.parquet",
        "jobs/certificate/learned.json",
        "tables/claims.parquet",
    ]
    for path in (project.results() / name for name in damaged):
        path.write_bytes(path.read_bytes()[:100])
    output = project.snakemake("results/smoke/tables/claims.parquet")
    assert all(f"results/smoke/{name} is damaged" in output for name in damaged)
    assert "Report:" not in output
    assert not (project.results() / "report.html").exists()
    assert jobs_in(output) == {
        *("train/blurry_mnist/deq/1", "evaluate/blurry_mnist/deq/1"),
        *("evaluate/copy/fixed/0", "certificate/learned", "tables"),
    }
    for name in ("metrics", "claims", "certificates"):
        assert project.table(name).equals(smoke.table(name))


HIDDEN_CELL = """
import sys
from pathlib import Path

from deqlab.models.dense import DenseCell

sys.path.insert(0, "elsewhere")
import helper


class Hidden(DenseCell):
    def readout(self, z):
        return super().readout(z) * helper.GAIN * float(Path("gain.txt").read_text())

    def files(self):
        return [Path("gain.txt")]
"""


@pytest.mark.slow
def test_what_a_cell_loads_by_a_changed_path_or_reads(project):
    project.write("hidden.py", HIDDEN_CELL)
    project.write("elsewhere/helper.py", "GAIN = 1\n")
    project.write("gain.txt", "1")
    cell = change("blurry_mnist", cell={"class": "hidden:Hidden", "width": 8}, train={"epochs": 1})
    overlays = [SMOKE, project.overlay(TINY, "tiny.yaml"), project.overlay(cell)]
    target = "results/tiny/models/blurry_mnist/deq/seed0/model.safetensors"
    project.snakemake(target, overlays=overlays)
    assert jobs_in(project.snakemake(target, "-n", overlays=overlays)) == set()
    for name in ("elsewhere/helper.py", "gain.txt"):
        with project.edited(name, lambda text: text.replace("1", "2")):
            assert jobs_in(project.snakemake(target, "-n", overlays=overlays)) == {"train/blurry_mnist/deq/0"}


def test_comments_touches_key_order_spelling_and_resources(smoke):
    def reorder(config):
        return config.replace("name: laptop", "# moved:", 1).replace("width: 90", "width: 90, ") + "\nname: laptop\n"

    settings = {
        "run": ["blurry_mnist", "copy", "rewrite", "bounds"],
        "compute": {"threads": 2, "gpus": False},
        "cluster": {"account": "other"},
        "experiments": {
            "copy": {"resources": {"train_minutes": 7, "memory_mb": 9000}, "cell": {"width": "16"}},
            "blurry_mnist": {"seeds": [1, 0], "train_levels": [3.0, "2"], "train": {"lr": "3e-3"}},
        },
    }
    for path in [
        *smoke.folder.glob("workflow/**/*.py"),
        *smoke.folder.glob("workflow/*/*.*"),
        smoke.folder / "Snakefile",
    ]:
        path.touch()
    with (
        smoke.edited("workflow/deqlab/solvers/methods.py", lambda s: "# New.\n" + s.replace("Walker", "H. Walker")),
        smoke.edited("workflow/notebooks/liang_3.py", lambda source: source + "# New.\n"),
        smoke.edited("config.yaml", reorder),
    ):
        assert smoke.planned(settings) == set()


@pytest.mark.slow
def test_the_paper_preset_resolves_with_its_search(project):
    settings = change("copy", search={"enabled": True})
    counts = rules_of(project.planned(settings, overlays=["workflow/presets/paper.yaml"]))
    assert (counts["train"], counts["pretrain"], counts["search_trial"]) == (3 * 15 + 2 * (5 + 5), 10, 2 * 24)
    assert not (project.folder / "data").exists()


@pytest.mark.slow
def test_a_partial_report_of_the_paper_preset_with_150_seeds(project):
    seeds = {name: {"seeds": list(range(150))} for name in ("blurry_mnist", "copy", "rewrite", "bounds")}
    overlays = ["workflow/presets/paper.yaml", project.overlay({"partial": True, "experiments": seeds})]
    project.snakemake(overlays=overlays)
    assert project.table("runs", "paper").status.tolist() == ["missing"] * ((3 + 2 + 2) * 150)
    assert (project.results("paper") / "report.html").exists()
