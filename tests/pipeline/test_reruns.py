"""Exactly which jobs an edit reruns: dry runs against the shared smoke run."""

import pytest

from tests.support.project import before_the_summaries, rules_of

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


@pytest.mark.parametrize("forget", [False, True])
def test_one_experiments_learning_rate_even_without_snakemakes_records(smoke, forget):
    with smoke.without(".snakemake" if forget else "examples"):
        jobs = smoke.planned(change("copy", train={"lr": 0.02}))
    assert before_the_summaries(jobs) == {
        f"{rule}/copy/{name}/0" for rule in ("train", "evaluate") for name in VARIANTS
    }


def test_losing_snakemakes_records_alone(smoke):
    with smoke.without(".snakemake"):
        assert smoke.planned() == set()


def test_a_notebook_edit(smoke):
    with smoke.edited("workflow/notebooks/gram.py", add_code):
        assert smoke.planned() == {"figure/gram", "report"}


def test_an_edit_to_the_rewrite_task(smoke):
    with smoke.edited("workflow/deqlab/tasks/rewrite.py", add_code):
        jobs = before_the_summaries(smoke.planned())
    assert {job.split("/")[1] for job in jobs} == {"rewrite"}
    assert "train_data/rewrite" in jobs


def test_a_solver_edit(smoke):
    with smoke.edited("workflow/deqlab/solvers/fused_kernel.py", add_code):
        jobs = smoke.planned()
    assert {job for job in jobs if job.startswith("train/")} == {
        *("train/blurry_mnist/deq/0", "train/blurry_mnist/deq/1", "train/rewrite/deq/0"),
        *(f"train/copy/{name}/0" for name in VARIANTS),
    }
    assert not rules_of(jobs).keys() & {"pretrain", "train_data", "test_data", "bounds_data"}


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
        smoke.edited("workflow/deqlab/solvers/anderson.py", lambda s: "# New.\n" + s.replace("Walker", "H. Walker")),
        smoke.edited("workflow/notebooks/gram.py", lambda source: source + "# New.\n"),
        smoke.edited("config.yaml", reorder),
    ):
        assert smoke.planned(settings) == set()


def test_the_paper_preset_resolves_with_its_search(project):
    settings = change("copy", search={"enabled": True})
    counts = rules_of(project.planned(settings, overlays=["workflow/presets/paper.yaml"]))
    assert (counts["train"], counts["pretrain"], counts["search_trial"]) == (3 * (10 + 5 + 5), 10, 3 * 24)
    assert not (project.folder / "data").exists()
