"""Verdicts on data unlike ours, through the whole pipeline. The tests follow one study, in order."""

import shutil

import pytest

from tests.support.project import Project, before_the_summaries, rules_of

pytestmark = pytest.mark.xdist_group("verdicts")

TASK = '''
import torch
from deqlab.problem import Problem
from deqlab.seeding import torch_stream
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

class Signs(Task):
    """The label is the first input's sign. At shifted levels it is a coin flip, and with `rare` it always is."""

    rare: bool = False

    def problem(self):
        return Problem("classification", (2,), 2)

    def examples(self, split, level):
        random = torch_stream("signs", split, level)
        inputs, coins = torch.randn(100, 2, generator=random), torch.rand(100, generator=random)
        labels = coins < 0.04 if self.rare else coins < 0.5 if level else inputs[:, 0] > 0
        return Examples(inputs, labels.long())
'''
METRICS = """
import torch

def recall(outputs, batch):
    return torch.where(batch.targets == 1, outputs.argmax(-1).float(), torch.nan)
"""
# The example of docs/reference/architecture.md.
CLAIM = """
from deqlab.experiments.claims import BuiltIn

CLAIMS = [
    BuiltIn(
        name="random_depth_fits",
        statement="Training at random depths costs less than a point in distribution.",
        question="Is training at random depths free?",
        effect="stochastic − fixed accuracy over the training levels, in points",
        evidence=lambda measured: measured.accuracy_gains(["stochastic"], "fixed", levels="training"),
        above=-0.01,
        percent=True,
    )
]
"""
PAIR = {"variant": "fixed", "baseline": "shallow"}
SIGNS = {
    "task": {"class": "signs:Signs"},
    "cell": {"class": "deqlab.models.dense:DenseCell", "width": 8},
    "variants": ["fixed", "shallow"],
    "depth": 2,
    "train_levels": [0],
    "test_levels": [0, 1],
    "train": {"steps": 60, "lr": 0.03},
}
HYPOTHESES = {
    "slower": PAIR | {"metric": "iterations", "above": 0, "primary": True},
    "by_chance": PAIR | {"above": 0},
    "twice": PAIR | {"minus": {"variant": "shallow", "baseline": "fixed"}, "metric": "iterations", "above": 1},
}
STUDY = {
    "name": "study",
    "run": ["signs", "rare"],
    "experiments": {
        "signs": SIGNS | {"hypotheses": HYPOTHESES, "seeds": list(range(15))},
        "rare": SIGNS
        | {"task": {"class": "signs:Signs", "rare": True}, "seeds": [0], "train": {"steps": 20, "lr": 0.03}}
        | {"hypotheses": {"same": PAIR | {"above": -0.1, "below": 0.1}}},
    },
}
TABLES_ONLY = "results/study/tables/claims.parquet"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("verdicts") / "project")
    project.write("signs.py", TASK)
    project.write("my_metrics.py", METRICS)
    project.overlays = [project.overlay(STUDY, "study.yaml")]
    project.snakemake("publish", overlays=project.overlays)
    return project


def claims(project, name="study"):
    return project.table("claims", name).set_index("claim")


def changed(study, more=(), **signs):
    return [*study.overlays, study.overlay({"experiments": {"signs": signs}, **dict(more)})]


def test_the_verdicts(study):
    rows = claims(study)
    assert (rows.established["slower"], rows.covers["slower"]) == (True, "seeds and examples")
    assert (rows.effect["slower"], rows.effect["twice"]) == (1, 2)
    assert rows.ci_high["by_chance"] - rows.effect["by_chance"] > 0.039
    assert rows.verdict["same"] == "untestable"
    assert "no better than a constant" in rows.reason["same"]
    assert "(fixed depth − depth 1) − (depth 1 − fixed depth)" in (study.results("study") / "report.html").read_text(
        "utf-8"
    )


def test_under_a_new_name_the_same_models_have_still_been_seen(study):
    chosen_afterwards = changed(study, {"name": "real", "run": ["signs"]}, hypotheses={"twice": {"primary": True}})
    output = study.snakemake("-n", overlays=chosen_afterwards)
    assert "signs: twice will not be established, as it became primary after" in output


def test_each_examples_score_and_prediction_is_kept_and_the_publication_has_those_of_the_claims(study):
    kept, published = (study.table("metrics_by_example", name) for name in ("study", "published"))
    accuracy = kept.query("metric == 'accuracy'")
    assert len(accuracy) == len(study.table("metrics", "study").query("metric == 'accuracy'"))
    for row in accuracy.itertuples():
        assert (row.predictions == row.targets).tolist() == row.values.tolist()
        assert (row.values.mean(), len(row.values)) == (pytest.approx(row.value), 100)
    assert len(published) == kept.in_claim.sum() < len(kept)
    assert published.predictions.isna().all()


@pytest.mark.slow
def test_the_publication_alone_gives_the_same_verdicts_and_no_second_test(study):
    again = {"name": "again", "reuse": ["results/published"]}
    study.snakemake("results/again/tables/claims.parquet", overlays=changed(study, again))
    assert claims(study, "again").equals(claims(study))
    assert study.table("sources", "again").query("rule == 'train'").source.notna().all()

    shutil.rmtree(study.results("again"))
    moved = changed(study, again, hypotheses={"slower": {"above": 0.5}})
    study.snakemake("results/again/tables/claims.parquet", overlays=moved)
    row = claims(study, "again").loc["slower"]
    assert (row.verdict, row.established) == ("supported", False)
    assert "definition changed" in row.reason


@pytest.mark.slow
def test_a_new_claim_is_one_file_and_reruns_only_the_summaries(study):
    path = study.folder / study.write("workflow/deqlab/experiments/shift/claims/random_depth_fits.py", CLAIM)
    try:
        assert before_the_summaries(study.planned(overlays=study.overlays)) == set()
        more = {"name": "claimed", "reuse": ["results/study"], "run": ["signs"]}
        with_random_depth = {"variants": ["fixed", "shallow", "stochastic"], "gram": None, "probes": []}
        study.snakemake(overlays=changed(study, more, primary=["random_depth_fits"], **with_random_depth))
    finally:
        path.unlink()
    assert claims(study, "claimed").primary["random_depth_fits"]
    page = (study.results("claimed") / "report.html").read_text("utf-8")
    assert 'href="#about-signs">Is training at random depths free?' in page
    assert "Training at random depths costs less" in page.partition('id="signs-verdicts"')[2].partition("</table>")[0]


def test_a_metric_from_the_config_reruns_only_evaluations(study):
    finds = {"finds": PAIR | {"metric": "recall", "levels": "training", "above": -0.5}}
    overlays = changed(study, metrics={"recall": "my_metrics:recall"}, hypotheses=finds)
    assert rules_of(before_the_summaries(study.planned(overlays=overlays))) == {"evaluate": 30}
    study.snakemake(TABLES_ONLY, overlays=overlays)
    recall = study.table("metrics", "study").query("metric == 'recall' and level == 0")
    assert recall.value.min() > 0.8
    assert recall.n.between(30, 70).all()
    rows = claims(study)
    assert (rows.verdict["finds"], rows.covers["finds"], rows.established["slower"]) == (
        "supported",
        "seeds and examples",
        True,
    )
    with study.edited("my_metrics.py", lambda source: source.replace("== 1", "== 0")):
        assert rules_of(before_the_summaries(study.planned(overlays=overlays))) == {"evaluate": 30}


@pytest.mark.slow
def test_a_folder_that_predates_the_record_keeps_its_primary_test(study):
    (study.results("study") / "looks.json").unlink()
    study.snakemake(
        TABLES_ONLY, overlays=changed(study, metrics={"recall": "my_metrics:recall"}, seeds=list(range(16)))
    )
    row = claims(study).loc["slower"]
    assert (row.n_seeds, row.established) == (16, False)
    assert "seeds changed" in row.reason
