"""What the smoke run leaves behind."""

import json
import tarfile
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import deqlab
from deqlab.core.project import ROOT
from deqlab.experiments.bounds import claims as bounds
from deqlab.experiments.shift.claims import built_in
from deqlab.planning.config_files import load_config
from deqlab.tasks.examples import read_examples

RULES = {
    *("train_data", "test_data", "pretrain", "search_trial", "choose", "train", "evaluate", "bounds_data"),
    *("constants", "gaps", "reconstruct", "ct_controls", "certificate", "tables", "figure", "report"),
}
FIGURES = {
    *("liang_1", "liang_2", "liang_3", "liang_4", "wu_fung_1", "wu_fung_2"),
    *("samples", "detection", "equilibria", "probes", "training", "bound", "gaps", "reconstructions", "effects"),
}
with tarfile.open(ROOT / "tests/stored/v1/publication.tar.xz") as stored:
    RELEASED = {
        Path(member.name).stem: pq.read_schema(stored.extractfile(member))
        for member in stored
        if member.name.endswith(".parquet")
    }
# Only a depth-1 control, domains, primary claims, a third seed, a task's second experiment and `keep` fill these.
UNUSED_COLUMNS = {"depth_one", "domain", "p_adjusted", "p_value", "withheld", "same_data_as", "kept_update"}
# Only a pilot of at least three seeds plans a study.
UNUSED_COLUMNS |= {"seeds_to_establish", "examples_factor", "family_size"}


def test_every_rule_ran_with_a_log_and_a_benchmark(smoke):
    for folder in ("logs", "benchmarks"):
        assert {path.stem for path in (smoke.results() / folder).iterdir()} >= RULES
    for pattern in ("figures/*.png", "figures/*.pdf", "notebooks/*.ipynb"):
        assert {path.stem for path in smoke.results().glob(pattern)} == FIGURES
    assert {path.stem for path in smoke.results().glob("figures/scores/*.png")} == {"blurry_mnist", "copy", "rewrite"}


@pytest.mark.parametrize("name", sorted(RELEASED))
def test_a_table_is_versioned_and_has_its_released_columns_and_no_empty_one(smoke, name):
    table = smoke.table(name)
    released, schema = RELEASED[name], pq.read_schema(smoke.results() / "tables" / f"{name}.parquet")
    assert list(schema)[: len(released)] == list(released)
    assert set(table.columns[table.isna().all()]) <= UNUSED_COLUMNS
    metadata = schema.metadata[b"deqlab"]
    assert json.loads(metadata).keys() >= {"format_version", "config_digest", "code_digest"}


def test_metrics_cover_every_level_probe_and_claim(smoke):
    metrics = smoke.table("metrics")
    assert not metrics.duplicated(["experiment", "variant", "seed", "probe", "level", "metric"]).any()
    copy = metrics.query("experiment == 'copy' and variant == 'deq'")
    assert set(zip(copy.level, copy.in_distribution, strict=True)) == {(2, True), (3, True), (4, False)}
    assert set(copy.probe) == {"native", "long", "relative_stop", "swapped"}
    assert set(copy.metric) >= {
        "accuracy",
        "token_accuracy",
        "iterations",
        "converged",
        "greedy_accuracy",
        "alignment",
        "spectral_radius",
    }
    # Row sums are the main definition here, and these controls need a depth-1 variant and budgets.
    absent = {name for name in built_in() if name.endswith("row_sums")} | {
        "beats_depth_one",
        "deq_better_at_equal_budget",
    }
    assert set(smoke.table("claims").claim) == {*bounds.CLAIMS, *built_in()} - absent
    assert set(smoke.table("runs").status) == {"ok"}


def test_a_loaded_model_has_the_accuracy_in_the_table(smoke):
    model = deqlab.load_model(smoke.results() / "models/blurry_mnist/deq/seed1/model.safetensors")
    test = read_examples(smoke.results() / "data/blurry_mnist/test.safetensors")["3.0"]
    query = "experiment == 'blurry_mnist' and variant == 'deq' and seed == 1 and probe == 'native' and level == 3"
    (expected,) = smoke.table("metrics").query(f"{query} and metric == 'accuracy'").value
    assert (model(test.inputs).argmax(1) == test.targets).double().mean() == pytest.approx(expected, abs=0.006)
    assert expected > 0.6


def test_auto_depth_is_the_deqs_mean_iteration_count_on_validation_data(smoke):
    outcome = json.loads((smoke.results() / "models/copy/deq/seed0/outcome.json").read_text())
    for variant in ("fixed", "stochastic"):
        model = deqlab.load_model(smoke.results() / f"models/copy/{variant}/seed0/model.safetensors")
        assert model.policy.depth == round(outcome["validation"]["iterations"])


def test_the_search_trains_with_its_best_point(smoke):
    search = smoke.table("search").sort_values(["validation_accuracy", "validation_loss"], ascending=[False, True])
    assert search.chosen.tolist() == [True, False]
    outcome = json.loads((smoke.results() / "models/rewrite/deq/seed0/outcome.json").read_text())
    assert outcome["validation"]["loss"] == pytest.approx(search.validation_loss.iloc[0], rel=1e-4)


def test_a_deqs_curves_show_its_backward_solves(smoke):
    curves = smoke.table("curves").query("experiment == 'blurry_mnist'").groupby("variant")
    assert (curves.backward_iterations.min() > 1).to_dict() == {"deq": True, "fixed": False, "stochastic": False}
    assert 0 < curves.backward_converged.mean()["deq"] <= 1


def test_papermill_executed_each_notebook_and_its_plain_command_repeats_one(smoke, tmp_path):
    for path in smoke.results().glob("notebooks/*.ipynb"):
        notebook = json.loads(path.read_text(encoding="utf-8"))
        record = notebook["metadata"]["papermill"]
        assert record["parameters"] == {
            "tables": "results/smoke/tables",
            "output": f"results/smoke/figures/{path.stem}.png",
        }
        assert record["duration"] > 0
        assert {cell["metadata"]["papermill"]["status"] for cell in notebook["cells"]} == {"completed"}
    again = tmp_path / "again.png"
    parameters = ("-p", "tables", "results/smoke/tables", "-p", "output", again)
    # A kernel's own backend would smooth the letters a little differently.
    notebooks = ("results/smoke/notebooks/effects.ipynb", tmp_path / "again.ipynb")
    output = smoke.run("papermill", *notebooks, *parameters, MPLBACKEND="agg")
    assert "unknown parameter" not in output
    assert again.read_bytes() == (smoke.results() / "figures/effects.png").read_bytes()


def test_a_benchmark_has_the_memory_of_the_job_and_not_of_its_launcher(smoke):
    (row,) = pd.read_csv(smoke.results() / "benchmarks/train/copy/deq/0.tsv", sep="\t").itertuples()
    assert row.max_rss > 100


def test_the_saved_config_describes_the_same_run(smoke):
    assert load_config([smoke.results() / "config.yaml"]).name == "smoke"
    assert smoke.planned(overlays=["results/smoke/config.yaml"]) == set()


def test_snakemakes_own_report_lists_the_figures_with_captions(smoke):
    smoke.snakemake("--report", "listing.zip")
    with zipfile.ZipFile(smoke.folder / "listing.zip") as archive:
        assert {f"{name}.png" for name in FIGURES} <= {name.rpartition("/")[2] for name in archive.namelist()}
        assert b"Test accuracy of the DEQ and the fixed depth" in archive.read("listing/report.html")
