"""A user's own questions: the examples, and the code and configs in the manual."""

import pytest
import torch

from deqlab.core.project import ROOT
from deqlab.tasks.mnist import Mnist
from examples import torchdeq_model
from tests.support.project import Project, before_the_summaries, code_blocks, rules_of

pytestmark = pytest.mark.xdist_group("questions")

EXAMPLES = ("gradients", "cells", "corruptions", "sites", "torchdeq")
SMALL = {"task": {"max_train": 600, "max_test": 100}, "seeds": [0], "probes": [], "train": {"epochs": 10}}
SIZES = {
    "noisy_digits": SMALL | {"seeds": [0, 1, 2]},
    "two_cells": SMALL,
    "corrupted_digits": SMALL,
    "sites": {"seeds": [0, 1, 2], "train": {"steps": 60}},
    "diagnosis": {"seeds": [0], "test_levels": [0, 2]},
    "digits": SMALL | {"gram": None},
    "distance": {
        "task": {"class": "distance:Distance"},
        "variants": ["deq", "shallow"],
        "seeds": [0],
        "train_levels": [1],
        "test_levels": [1, 3],
        "train": {"steps": 60},
        "hypotheses": {"closer": {"variant": "deq", "baseline": "shallow", "below": 0}},
    },
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One run of them all, with less data and fewer seeds."""
    project = Project(tmp_path_factory.mktemp("questions") / "project")
    project.foreign = torchdeq_model.train(0, project.folder / "data/torchdeq", steps=40)
    *_, policy, loss_term, metric = code_blocks("extending.md", "python")
    project.write("mine.py", f"{policy}\n\n{loss_term}")
    project.write("my_metrics.py", metric)
    project.write("distance.py", code_blocks("data.md", "python")[-1])
    project.overlays = [
        *(f"examples/{name}.yaml" for name in EXAMPLES),
        project.write("mine.yaml", code_blocks("extending.md", "yaml")[-1]),
        project.overlay({"name": "all", "run": list(SIZES), "experiments": SIZES}, "sizes.yaml"),
    ]
    project.snakemake(overlays=project.overlays)
    return project


def values(study, experiment, metric, table="metrics", by=("variant", "level")):
    rows = study.table(table, "all").query("experiment == @experiment and metric == @metric and probe == 'native'")
    return rows.groupby(list(by)).value.mean()


def claims(study, experiment):
    return study.table("claims", "all").query("experiment == @experiment").set_index("claim")


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_short(name):
    assert len((ROOT / "examples" / f"{name}.yaml").read_text(encoding="utf-8").splitlines()) < 30


def test_four_gradient_methods_and_a_hypothesis(study):
    accuracy = values(study, "noisy_digits", "accuracy", by=("variant", "level", "seed"))
    assert set(accuracy.index.get_level_values("variant")) == {"deq", "jfb", "phantom", "truncated"}
    assert (accuracy[:, 0.0].groupby("variant").mean() > 0.6).all()
    assert values(study, "noisy_digits", "loss")[:, 0.0].nunique() == 4
    (row,) = claims(study, "noisy_digits").itertuples()
    assert row.effect == pytest.approx((accuracy["jfb"] - accuracy["deq"]).loc[[0.3, 0.5]].mean())
    assert (row.Index, row.baseline, row.n_seeds, row.primary) == ("jfb_beats_implicit", "deq", 3, True)
    assert "noisy_digits" not in set(study.table("gram", "all").experiment)


def test_two_cells_and_an_untied_baseline_differ_in_size_and_it_is_said(study):
    sizes = study.table("runs", "all").query("experiment == 'two_cells'").set_index("variant").n_params
    assert sizes["untied"] - sizes["deq"] == 3 * 90 * 90
    assert f"gated has {sizes['gated']:,} weights" in claims(study, "two_cells").reason["gating_helps"]
    along = values(study, "two_cells", "loss", "snapshots", by=("variant", "level", "update"))["gated", 2.0]
    assert len(along) == 4
    assert along.iloc[0] > along.iloc[-1] == pytest.approx(values(study, "two_cells", "loss")["gated", 2.0])


def test_one_set_of_models_under_three_corruptions(study):
    loss = values(study, "corrupted_digits", "loss", "shifts", by=("shift", "variant", "level"))
    clean = values(study, "corrupted_digits", "loss")["deq", 0.0]
    assert all(loss[shift, "deq"].iloc[-1] > clean for shift in ("noisy", "turned", "faded"))
    assert claims(study, "corrupted_digits").primary.tolist() == [True] * 3


def test_a_csv_with_named_sites(study):
    accuracy = values(study, "sites", "accuracy", by=("variant", "domain"))
    assert accuracy["deq", "oslo"] > max(0.7, accuracy["deq", "lima"])
    effect = claims(study, "sites").effect["recurrence_helps_in_lima"]
    assert effect == pytest.approx(accuracy["deq", "lima"] - accuracy["shallow", "lima"])


def test_a_torchdeq_model_is_diagnosed_and_tracked_by_content(study):
    cell, digits = study.foreign, Mnist().examples("test", 0)
    with torch.no_grad():
        z = u = cell.embed(digits.inputs)
        for _ in range(100):
            z = cell(z, u)
        expected = (cell.readout(z).argmax(-1) == digits.targets).double().mean().item()
    assert values(study, "diagnosis", "accuracy")["from_torchdeq", 0.0] == pytest.approx(expected, abs=0.003)
    assert 0 < values(study, "diagnosis", "spectral_radius")["from_torchdeq", 0.0] < 1
    assert not (study.results("all") / "jobs/train/diagnosis").exists()

    with study.without("data/torchdeq"):
        torchdeq_model.train(0, study.folder / "data/torchdeq", steps=1)
        jobs = before_the_summaries(study.planned(overlays=study.overlays))
    assert jobs == {f"{rule}/diagnosis/from_torchdeq/0" for rule in ("import_weights", "evaluate", "sweep_budgets")}


def test_a_users_policy_loss_term_and_metric(study):
    assert values(study, "digits", "iterations")["damped", 2.0] == 8
    norms = values(study, "digits", "state_norm")
    assert norms["sparse", 2.0] < norms["deq", 2.0]
    assert 0.1 < values(study, "digits", "confidence")["deq", 2.0] < 1
    assert claims(study, "digits").effect.notna().tolist() == [True]
    assert "confidence" in (study.results("all") / "report.html").read_text(encoding="utf-8")


def test_a_regression_needs_no_accuracy(study):
    assert values(study, "distance", "accuracy").empty
    error = values(study, "distance", "squared_error")
    assert error["deq", 1.0] < 0.2
    assert claims(study, "distance").effect["closer"] == pytest.approx(error["deq", 3.0] - error["shallow", 3.0])


def test_adding_a_shift_a_budget_a_metric_or_a_hypothesis_trains_nothing(study):
    more = {
        "shifts": {"turned": {"task": {"shift": "rotation"}, "levels": [20]}},
        "budgets": [2],
        "metrics": {"again": "my_metrics:confidence"},
        "hypotheses": {"quick": {"variant": "sparse", "baseline": "deq", "budget": 2, "above": 0}},
    }
    jobs = before_the_summaries(study.planned({"experiments": {"digits": more}}, overlays=study.overlays))
    assert rules_of(jobs) == {"shift_data": 1, "evaluate": 3, "evaluate_shift": 3, "sweep_budgets": 3}


def test_the_manuals_first_question_is_planned(project):
    jobs = project.planned(overlays=[project.write("mine.yaml", code_blocks("questions.md", "yaml")[0])])
    assert rules_of(jobs)["train"] == 3 * 15
