"""Snakemake's own options are honoured or refused, and another workflow can use this one as a module."""

import fcntl
import os

import pandas as pd
import pytest
from snakemake.cli import parse_args

from deqlab.bridge.command_line import SnakemakeOptions
from deqlab.core.errors import InputError
from tests.support.project import COLD, SMOKE, TINY, code_blocks, jobs_in

MODEL = "results/tiny/models/blurry_mnist/deq/seed0/model.safetensors"


def refuse(tmp_path, *arguments):
    SnakemakeOptions(parse_args(list(arguments))[1]).refuse_misleading(["train"], 2, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("--list-changes code", "-n"),
        ("--list-input-changes", "-n"),
        ("--list-params-changes", "-n"),
        ("--summary", "-n"),
        ("--detailed-summary", "-n"),
        ("--set-threads train=4", "compute.threads"),
        ("--max-threads 1", "compute.threads"),
        ("--rerun-triggers mtime", "reuse"),
        ("--consider-ancient train=data", "reuse"),
        ("--no-hooks", "plan"),
    ],
)
def test_an_option_that_would_mislead_is_refused_with_what_to_do(tmp_path, arguments, advice):
    with pytest.raises(InputError, match=f"^{arguments.split()[0]} .*{advice}"):
        refuse(tmp_path, *arguments.split())


def test_the_threads_of_a_users_plain_rule_may_be_set(tmp_path):
    assert refuse(tmp_path, "--set-threads", "mine=4", "--max-threads", "4") is None


@pytest.mark.slow
def test_deleting_all_output_waits_for_a_live_run_and_then_leaves_no_model(project):
    overlays = [SMOKE, project.overlay(TINY | COLD)]
    project.snakemake(MODEL, overlays=overlays)
    assert "--summary" in project.snakemake("--summary", overlays=overlays, succeeds=False)
    # Without its data, Snakemake is told to leave the model's job alone.
    (project.results("tiny") / "data/blurry_mnist/train.safetensors").unlink()
    lock = os.open(project.results("tiny") / "logs/controller.lock", os.O_RDWR)
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert "is in use" in project.snakemake("--delete-all-output", overlays=overlays, succeeds=False)
    assert (project.folder / MODEL).exists()
    os.close(lock)
    project.snakemake("--delete-all-output", overlays=overlays)
    assert not (project.folder / MODEL).exists()


@pytest.fixture
def outer(project):
    """The manual's workflow, in a folder whose config.yaml is that workflow's own."""
    (snakefile,) = [block for block in code_blocks("architecture.md", "snakemake") if "module deqlab" in block]
    project.write("outer/Snakefile", snakefile.replace("path/to/deqlab", str(project.folder)))
    tiny = {"seeds": [0], "variants": ["shallow"], "task": {"max_train": 200, "max_test": 50}, "train": {"epochs": 1}}
    settings = {
        "name": "mine",
        "run": ["blurry_mnist"],
        "experiments": {"blurry_mnist": tiny | {"gram": None, "probes": []}},
    }
    project.overlay({"samples": ["a"], "deqlab": settings}, "outer/config.yaml")
    project.folder /= "outer"
    return project


def test_as_a_module_it_runs_the_given_config_and_only_once(outer):
    outer.run("snakemake", "--cores", "2")
    assert pd.read_csv(outer.folder / "runs.csv")[["variant", "status"]].values.tolist() == [["shallow", "ok"]]
    assert [path.name for path in (outer.folder / "results").iterdir()] == ["mine"]
    assert not jobs_in(outer.run("snakemake", "-n"))


def test_a_module_with_a_prefix_is_refused(outer):
    with outer.edited(
        "Snakefile", lambda text: text.replace("    config:", '    prefix:\n        "other"\n    config:')
    ):
        assert "`results_dir`" in outer.run("snakemake", "-n", succeeds=False)
