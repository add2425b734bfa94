"""The rule `batch`: a study whose run's folder is lost after every batch."""

import shutil

import pandas as pd
import pytest

from deqlab.analysis.primary_tests import RECORD
from deqlab.io.files import read_json
from deqlab.planning.publication import read_manifest
from tests.support.project import SMOKE, Project

pytestmark = pytest.mark.xdist_group("saved batches")

TABLES = ("runs", "metrics", "curves", "search", "examples", "costs")
SMALL = {"variants": ["deq", "fixed"], "seeds": [7, 5, 6], "probes": [], "gram": None, "primary": ["deq_better_ood"]}
STUDY = {"name": "study", "reuse": ["results/batches"], "experiments": {"rewrite": SMALL, "blurry_mnist": SMALL}}
BATCHES = [{"rewrite": 1, "blurry_mnist": 1}, {"rewrite": 3}]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The project after its `BATCHES` and a run that joins them, with each batch's own tables as `made`."""
    project = Project(tmp_path_factory.mktemp("saved") / "project")

    def run(target, counts):
        shutil.rmtree(project.results("study"), ignore_errors=True)
        so_far = {"run": list(counts), "experiments": {name: {"seeds_so_far": count} for name, count in counts.items()}}
        return project.snakemake(
            target, overlays=[SMOKE, project.overlay(STUDY), project.overlay(so_far, "batch.yaml")]
        )

    project.made = []
    for counts in BATCHES:
        assert "jobs in results/batches/" in run("batch", counts)
        assert not (project.results("study") / "figures").exists()
        project.made.append({name: project.table(name, "study") for name in (*TABLES, "claims")})
    project.last_words = run("batch", BATCHES[0] | BATCHES[1])
    project.batches = sorted(project.results("batches").glob("[!.]*"))
    return project


def test_a_batch_has_only_its_own_jobs_rows_and_the_record_of_primary_tests(study):
    first, second = study.batches
    runs = pd.read_parquet(second / "tables/runs.parquet")
    assert (set(runs.experiment), sorted(runs.seed)) == ({"rewrite"}, [5, 5, 6, 6])
    assert [(folder / "tables/search.parquet").exists() for folder in (first, second)] == [True, False]
    assert "choose/rewrite/deq" in read_manifest(second)["withheld"]
    assert {path.name for path in second.iterdir()} == {
        "tables",
        RECORD,
        "config.yaml",
        "provenance.json",
        "jobs.json.gz",
    }
    recorded = [test for test in read_json(second / RECORD)["looks"] if test["experiment"] == "rewrite"]
    assert [len(test["effects"]) for test in recorded] == [1, 3]


def test_together_the_batches_give_every_row_and_nothing_runs_again(study):
    assert "Every finished job is in a batch" in study.last_words
    assert study.table("sources", "study").query("source.isna() and rule != 'test_data'").empty
    for name in TABLES:
        joined, (first, second) = study.table(name, "study"), (made[name] for made in study.made)
        for experiment, made in (("blurry_mnist", first), ("rewrite", second)):
            ours, theirs = (rows[rows.experiment == experiment].reset_index(drop=True) for rows in (joined, made))
            pd.testing.assert_frame_equal(ours, theirs, check_dtype=False)


def test_the_batches_count_as_one_primary_test_with_each_examples_score(study):
    (joined,) = study.table("claims", "study").query("primary and experiment == 'rewrite'").itertuples()
    assert (joined.covers, joined.interim, joined.n_seeds) == ("seeds and examples", False, 3)
    assert "15 seeds" in joined.withheld
    assert {test["experiment"] for test in read_json(study.results("study") / RECORD)["looks"]} == set(BATCHES[0])
