"""A primary claim is tested once: in a run's folder, in the sources of `reuse`, and in those without a record."""

import json
import re
import shutil

import numpy as np
import pytest

from deqlab.analysis.primary_tests import RECORD, PlannedModels, read_record
from deqlab.core.errors import InputError
from deqlab.experiments.claims import TABLES
from deqlab.experiments.shift.primary_checks import record_so_far
from deqlab.io.tables import write_table
from deqlab.migrations.primary_tests import adopt
from tests.support.judging import hypothesis, judged, plan_of, rows_of

MINE = {"mine": hypothesis(primary=True)}


@pytest.fixture
def run(tmp_path):
    """Judge as the stage does, in a folder. `a` is far better than the others, whatever the seeds."""

    def run(
        hypotheses=MINE,
        seeds=range(15),
        so_far=None,
        folder="run",
        reuse=(),
        partial=False,
        edit=lambda rows: rows,
        training=0,
        variants="ab",
        **planned,
    ):
        folder, running = tmp_path / folder, list(seeds)[:so_far]
        draws = np.random.default_rng(training).random((3, 2, 35, 50))
        rows = rows_of({name: draws[index] < (0.9 if name == "a" else 0.5) for index, name in enumerate(variants)})
        rows = {name: [row for row in own if row["seed"] in running] for name, own in rows.items()}
        plan = plan_of(variants, running, planned_seeds=sorted(seeds), hypotheses=hypotheses, **planned)
        (folder / "jobs").mkdir(parents=True, exist_ok=True)
        adopt(folder)
        record = record_so_far(folder, [tmp_path / name for name in reuse], [plan])
        tables = judged([plan], edit(rows), record=record, is_partial=partial)
        record.write(folder)
        for name in ("claims", "experiments", "hypotheses", "runs"):
            write_table(folder / f"tables/{name}.parquet", TABLES[name].of(tables[name]), {})
        return tables["claims"][0]

    return run


CHANGES = [
    ({"seeds": range(18)}, "seeds changed"),
    ({"seeds": range(14)}, "seeds changed"),
    ({"seeds": range(20, 35)}, "seeds changed"),
    ({"hypotheses": {"mine": hypothesis(primary=True, above=-0.1)}}, "definition changed .* above"),
    ({"hypotheses": {"mine": hypothesis(primary=True, levels=[1])}}, "changed after it was judged"),
    ({"hypotheses": {"mine": hypothesis(primary=True, baseline="c")}, "variants": "abc"}, "definition .* baseline"),
    ({"hypotheses": {"renamed": hypothesis(primary=True, above=-0.1)}}, "became primary after"),
    ({"training": 1}, "models, test data or metric changed"),
]


@pytest.mark.parametrize(("place", "has_record"), [({}, True), ({"folder": "other", "reuse": ["run"]}, False)])
@pytest.mark.parametrize(("change", "cause"), CHANGES)
def test_a_second_test_establishes_nothing_and_says_why(run, tmp_path, change, cause, place, has_record):
    assert run()["established"]
    if not has_record:
        (tmp_path / "run" / RECORD).unlink()
    row = run(**change, **place)
    assert (row["verdict"], row["established"], row.get("p_adjusted")) == ("supported", False, None)
    assert re.search(cause, row["withheld"])
    assert row["withheld"] in row["reason"]


def test_the_first_test_stands_and_a_second_stays_withheld(run):
    first = run()
    assert [run(seeds=range(18))["established"] for _ in range(2)] == [False, False]
    assert run() == first
    reworded = {"mine": hypothesis(primary=True, statement="Better.", half_width=0.1), "aside": hypothesis(levels=[1])}
    assert run(reworded, variants="abc")["p_adjusted"] == first["p_adjusted"]


def test_deleting_the_tables_or_the_record_or_dropping_the_source_gives_no_new_test(run, tmp_path):
    run()
    shutil.rmtree(tmp_path / "run/tables")
    assert not run(seeds=range(18))["established"]
    assert not run(seeds=range(18), folder="other", reuse=["run"])["established"]
    assert not run(seeds=range(18), folder="other")["established"]
    (tmp_path / "other" / RECORD).unlink()
    assert not run(seeds=range(18), folder="other")["established"]


@pytest.mark.parametrize("has_record", [True, False])
def test_batches_of_planned_seeds_are_one_test(run, tmp_path, has_record):
    assert "yet to run" in run(so_far=3, folder="one")["withheld"]
    assert "yet to run" in run(seeds=range(14, -1, -1), so_far=3, folder="two")["withheld"]
    for name in () if has_record else ("one", "two"):
        (tmp_path / name / RECORD).unlink()
    assert run(reuse=["one", "two"])["established"]
    assert "seeds changed" in run(seeds=range(3), folder="stopped early", reuse=["one"])["withheld"]


def test_other_training_between_batches_is_a_second_test(run):
    run(so_far=3)
    assert not run(training=1)["established"]


def test_a_partial_report_establishes_nothing_and_the_whole_one_can(run):
    def unfinished(rows):
        return {name: [row for row in own if row["seed"] < 4] for name, own in rows.items()}

    assert "partial" in run(partial=True, edit=unfinished)["withheld"]
    assert "partial" in run(partial=True)["withheld"]
    assert run()["established"]


def test_losing_the_examples_scores_gives_no_narrower_second_test(run):
    run()
    row = run(edit=lambda rows: {"metrics": rows["metrics"]})
    assert (row["covers"], row["established"]) == ("seeds", False)


def test_a_pilot_too_small_for_a_verdict_does_not_count(run):
    run(seeds=range(2))
    assert run(training=1)["established"]


def test_a_claim_that_becomes_primary_needs_new_seeds_or_a_new_model(run):
    run({"mine": hypothesis()})
    assert "became primary" in run()["withheld"]
    assert run({"new": hypothesis(primary=True, baseline="c")}, variants="abc")["established"]
    assert run(seeds=range(20, 35))["established"]


def test_a_pilot_establishes_nothing_and_uses_up_only_its_own_seeds(run):
    pilot = run(MINE | {"other": hypothesis(primary=True, above=0.1)}, seeds=range(3))
    assert (pilot["verdict"], pilot["established"]) == ("supported", False)
    assert "15 seeds" in pilot["withheld"]
    assert "needs fresh seeds" in run()["withheld"]
    fresh = run(seeds=range(20, 35))
    assert (fresh["established"], fresh["p_adjusted"]) == (True, fresh["p_value"])


@pytest.mark.parametrize("pilot_seeds", [3, 15])
def test_models_that_a_run_of_another_name_has_shown_establish_nothing(run, tmp_path, pilot_seeds):
    run({"mine": hypothesis()}, seeds=range(pilot_seeds), folder="pilot")
    assert "became primary" in run(folder="real")["withheld"]
    assert run(seeds=range(20, 35), folder="fresh seeds")["established"]
    assert run(folder="other models", models={"a": "wider", "b": "settings of b"})["established"]
    shutil.rmtree(tmp_path / "pilot")
    assert "became primary" in run(folder="real")["withheld"]


@pytest.mark.parametrize("folder", ["pilot", "real"])
def test_nor_under_other_names_for_the_variants(run, folder):
    run({"mine": hypothesis()}, folder="pilot")
    renamed = {"mine": hypothesis(primary=True, baseline="c")}
    row = run(renamed, variants="ac", folder=folder, models={"a": "settings of a", "c": "settings of b"})
    assert "became primary" in row["withheld"]


def test_a_repeat_under_another_name_is_the_same_test_and_a_dropped_claim_still_counts(run):
    first = run(MINE | {"other": hypothesis(primary=True, above=0.9)})
    alone = run(folder="the winner alone")
    assert (alone["established"], alone["p_adjusted"]) == (True, 2 * first["p_value"])
    assert "seeds changed" in run(seeds=range(18), folder="more seeds")["withheld"]


@pytest.mark.parametrize(
    ("overlap", "levels", "leaks"),
    [
        ({"level": 1.0, "scope": "shifted"}, "shifted", True),
        ({"level": 1.0, "scope": "shifted"}, [1], True),
        ({"level": 1.0, "scope": "shifted"}, [2], False),
        ({"level": 0.0, "scope": "training"}, "shifted", False),
        ({"level": 1.0, "scope": "shifted", "shift": "turned"}, "shifted", False),
    ],
)
def test_test_examples_that_were_trained_on_establish_nothing(run, overlap, levels, leaks):
    row = run({"mine": hypothesis(primary=True, levels=levels)}, overlaps=[{"shift": None, "count": 7} | overlap])
    assert (row["verdict"], row["established"], "training has seen 7" in row["reason"]) == (
        "supported",
        not leaks,
        leaks,
    )


def test_a_primary_claim_that_is_dropped_still_counts_in_the_correction(run):
    both = run(
        MINE | {"other": hypothesis(primary=True, above=0.9, levels=[1]), "third": hypothesis(primary=True, above=0.4)}
    )
    alone = run()
    assert alone["p_adjusted"] == pytest.approx(3 * alone["p_value"])
    assert alone["p_adjusted"] >= both["p_adjusted"]


def test_a_source_without_these_experiments_does_not_count(run, tmp_path):
    run()
    assert read_record(tmp_path / "new", [tmp_path / "run"], {"another": PlannedModels({}, [0])}).tests == []


@pytest.mark.parametrize(("place", "has_record"), [({}, False), ({"folder": "other", "reuse": ["run"]}, True)])
def test_a_folder_without_a_record_and_a_source_with_one_count_too(run, tmp_path, place, has_record):
    test_a_second_test_establishes_nothing_and_says_why(run, tmp_path, *CHANGES[3], place, has_record)


def test_the_stored_definition_of_a_difference_of_differences_keeps_its_form(run, tmp_path):
    """Any other form would count as a new definition of the claims that releases have recorded."""
    run({"mine": hypothesis(primary=True, minus={"variant": "c", "baseline": "b"})}, variants="abc")
    (recorded,) = json.loads((tmp_path / "run" / RECORD).read_text())["looks"]
    assert recorded["definition"]["minus"] == {"variant": "c", "baseline": "b"}


def test_a_damaged_record_is_named(run, tmp_path):
    run()
    (tmp_path / "run" / RECORD).write_text("{")
    with pytest.raises(InputError, match=r"looks\.json is damaged"):
        run()
