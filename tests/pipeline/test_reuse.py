"""`reuse`: finished jobs come from other run folders and from publications, of every release."""

import re
import shutil

import pandas as pd
import pytest

from deqlab import load_model
from deqlab.commands.status import status_of
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG, ROOT
from deqlab.planning.config_files import load_config
from deqlab.planning.sources import RunFolder, open_sources
from deqlab.planning.stamps import read_stamp
from tests.support.idx_files import write_idx_folder
from tests.support.project import SMOKE, before_the_summaries, jobs_in, rules_of
from tests.support.released import SECOND_RELEASE, THIRD_RELEASE, unpack

MEASURED = ("metrics", "gram", "detection", "curves", "search", "runs", "gaps", "constants", "certificates")


def assert_same_rows(rows, expected):
    def ordered(table):
        return table[expected.columns].sort_values(list(expected.columns)).reset_index(drop=True)

    assert len(expected)
    pd.testing.assert_frame_equal(ordered(rows), ordered(expected))


def make_tables(project, overlays, name):
    return project.snakemake(f"results/{name}/tables/claims.parquet", overlays=overlays)


def reusing(project, config, *sources, **settings):
    return [config, project.overlay({"name": "new", "results_dir": "results", "reuse": list(sources)} | settings)]


@pytest.mark.parametrize("source", ["run", "publication"])
def test_what_the_first_release_wrote_is_reused_whole(project, source):
    unpack(project, "publication")
    overlays = reusing(project, unpack(project, source), source)
    assert jobs_in(make_tables(project, overlays, "new")) == {"reuse", "tables"}

    for name in MEASURED:
        assert_same_rows(
            project.table(name, "new"), pd.read_parquet(project.folder / f"publication/tables/{name}.parquet")
        )
    assert set(project.table("sources", "new").source) == {source}
    assert project.table("sources", "new").commit.str.startswith("f69021c").all()
    if source == "run":
        assert rules_of(project.planned(overlays=overlays)).keys() == {"figure", "report"}


@pytest.mark.parametrize("source", ["run", "publication"])
def test_what_the_second_release_wrote_opens_and_is_reused_whole(project, source):
    unpack(project, "publication", SECOND_RELEASE)
    overlays = reusing(project, unpack(project, source, SECOND_RELEASE), source)
    assert jobs_in(make_tables(project, overlays, "new")) == {"reuse", "tables"}

    for name in (*MEASURED, "shifts", "budgets", "snapshots"):
        assert_same_rows(
            project.table(name, "new"), pd.read_parquet(project.folder / f"publication/tables/{name}.parquet")
        )
    assert project.table("sources", "new").commit.str.startswith("b328dca").all()
    if source == "run":
        assert "finished" in next(status_of(project.folder / "run"))
        for path in project.results("new").rglob("model.safetensors"):
            assert list(load_model(path).parameters())
        # Its stamps had no fingerprints, but its test sets are still there.
        assert read_stamp(project.results("new"), "evaluate/copy/deq/0").test_data.keys() == {"test_data/copy"}


@pytest.mark.parametrize("source", ["run", "publication"])
def test_what_the_third_release_wrote_keeps_the_defaults_that_it_was_made_with(project, source):
    """It has a table with patients, warm-ups, segments, Picard solvers and both surrogate gradients."""
    unpack(project, "publication", THIRD_RELEASE)
    overlays = reusing(project, unpack(project, source, THIRD_RELEASE), source)
    assert jobs_in(make_tables(project, overlays, "new")) == {"reuse", "tables"}

    for name in ("metrics", "gram", "detection", "runs", "budgets"):
        assert_same_rows(
            project.table(name, "new"), pd.read_parquet(project.folder / f"publication/tables/{name}.parquet")
        )
    if source == "run":
        # The config that this run saved is of today's format, and means the same.
        overlays = reusing(project, "results/new/config.yaml", source, name="again")
        assert before_the_summaries(project.planned(overlays=overlays)) == {"reuse"}


def test_models_made_with_an_old_default_do_not_pass_for_todays(project):
    todays = {
        "run": ["prefix_sums"],
        "variants": {"supervised": {"train": {"test_segments": None}}, "jfb": {"gradient": {"advance": True}}},
    }
    output = project.snakemake("-n", overlays=reusing(project, unpack(project, "run", THIRD_RELEASE), "run", **todays))
    trained = {job.split("/")[2] for job in jobs_in(output) if job.startswith("train/")}
    assert trained == {"supervised", "jfb"}
    assert all(cause in output for cause in ("train.test_segments", "policy.gradient.advance"))


@pytest.mark.slow
def test_after_an_upgrade_the_run_warns_and_its_own_folder_can_be_reused(project):
    config = unpack(project, "run")
    in_place = {"name": "run", "results_dir": "."}
    warning = project.snakemake("-n", overlays=[config, project.overlay(in_place)])
    assert "12 finished models" in warning
    assert re.search(r"12: .*code", warning)
    assert "reuse: [run]" in warning

    more = {"reuse": ["run"], "experiments": {"blurry_mnist": {"budgets": [2]}}}
    output = project.snakemake("run/tables/claims.parquet", overlays=[config, project.overlay(in_place | more)])
    assert "trained again" not in output
    assert rules_of(jobs_in(output)).keys() - {"reuse"} == {"test_data", "sweep_budgets", "tables"}
    assert set(pd.read_parquet(project.folder / "run/tables/budgets.parquet").seed) == {0, 1}


@pytest.mark.parametrize("source", ["run", "publication"])
def test_other_settings_or_data_are_never_mixed_in(project, source):
    changed = {"experiments": {"blurry_mnist": {"train": {"lr": 0.5}}, "copy": {"test_levels": [2, 7]}}}
    overlays = reusing(project, unpack(project, source), source, **changed)
    write_idx_folder(project.folder / "digits", counts=(110, 40))
    output = project.snakemake("-n", overlays=overlays)
    trained = {job.split("/")[1] for job in jobs_in(output) if job.startswith("train/")}
    # A publication has no weights to evaluate at the new level.
    assert trained == {"blurry_mnist", "own", *["copy"] * (source == "publication")}
    assert "evaluate/copy/deq/0" in jobs_in(output)
    assert not rules_of(jobs_in(output)).keys() & {"gaps", "constants", "certificate"}
    assert all(cause in output for cause in ("train.lr", "the data", "test_levels"))


@pytest.mark.slow
def test_a_publication_is_extended_by_a_seed_and_then_stands_alone(project):
    more = {"run": ["blurry_mnist"], "experiments": {"blurry_mnist": {"seeds": [0, 1, 2]}}}
    config = unpack(project, "publication")
    unpack(project, "run")
    jobs = jobs_in(project.snakemake("publish", overlays=reusing(project, config, "publication", "run", **more)))
    assert {job for job in jobs if job.startswith("train/")} == {f"train/blurry_mnist/{v}/2" for v in ("deq", "fixed")}
    metrics = project.table("metrics", "new")
    assert not metrics.duplicated(["variant", "seed", "probe", "level", "metric"]).any()
    assert set(project.table("claims", "new").query("claim == 'deq_better_ood'").n_seeds) == {3}

    # A publication has only some of the examples' scores, so no other table may be computed from the rest of them.
    names = {path.stem for path in project.results("new").glob("tables/*.parquet")} - {"sources", "metrics_by_example"}
    tables = {name: table for name in names if len(table := project.table(name, "new"))}
    assert {"metrics", "claims", "commonest"} <= tables.keys()
    for folder in ("publication", "run", "results/new"):
        shutil.rmtree(project.folder / folder)
    overlays = reusing(project, "results/published/config.yaml", "results/published")
    assert jobs_in(make_tables(project, overlays, "new")) == {"reuse", "tables"}
    for name, table in tables.items():
        pd.testing.assert_frame_equal(project.table(name, "new"), table, obj=name)
    sources = project.table("sources", "new").set_index("job").source
    assert sources["train/blurry_mnist/deq/2"] == "results/published"


def test_seeds_from_another_machine_are_taken_whichever_code_made_them(smoke, project):
    shutil.copytree(smoke.results(), project.folder / "theirs")
    (project.folder / "theirs/models/blurry_mnist/deq/seed1/model.safetensors").write_bytes(b"cut short")
    with project.edited("workflow/deqlab/training/loop.py", lambda source: source + "\nEDITED = True\n"):
        output = project.snakemake("-n", overlays=reusing(project, SMOKE, "theirs"))
    assert "theirs/models/blurry_mnist/deq/seed1/model.safetensors is damaged" in output
    assert {job for job in before_the_summaries(jobs_in(output)) if "_data/" not in job} == {
        "reuse",
        "train/blurry_mnist/deq/1",
        "evaluate/blurry_mnist/deq/1",
    }


def test_the_published_study_is_redrawn_without_its_run_folder(project):
    shutil.copytree(ROOT / "results/published", project.results("published"))
    settings = {"reuse": ["results/published"], "mnist": {"source": "download"}}
    overlays = ["results/published/config.yaml", project.overlay(settings)]
    # Without a target, a run this large gets a brief account that does not come from Snakemake.
    assert before_the_summaries(jobs_in(project.snakemake("-n", "all", overlays=overlays))) == {"reuse"}


def test_a_folder_that_holds_no_run_is_refused(tmp_path):
    config = load_config([DEFAULT_CONFIG], {"reuse": [str(tmp_path)]})
    with pytest.raises(InputError, match=re.escape(f"reuse: {tmp_path} ")):
        open_sources(config, RunFolder(tmp_path / "run", checksums=None, converter=None))
