"""A later experiment takes an earlier one's place on the page once it has finished, and no verdict is lost."""

import re
from itertools import product

import numpy as np
import pytest

from deqlab.core.project import DEFAULT_CONFIG
from deqlab.experiments.departures import departures
from deqlab.experiments.shift.report import section, tables
from deqlab.planning.config_files import load_config
from deqlab.reporting import page
from deqlab.reporting.comparisons import main_comparisons
from deqlab.reporting.redrawn import paper_experiments
from deqlab.stages.tables import replication_table
from tests.support.judging import judged, plan_of
from tests.support.report import render, text_of
from tests.support.tables import write_tables

SEEDS = range(15)
MATCHED = {"deq": "equilibrium", "fixed": "fixed"}
OUTCOME = {"n_params": 17_700, "updates": 400_000, "depth": 5}
# The DEQ's lead under shift. The names say nothing of the task, and sort before the experiment that they supersede.
GAINS = {"copy": 0.1, "again": -0.2, "another": 0.3}


def study(folder, **seeds_so_far):
    """Return the tables of `copy` and of the successors that are named, with the table `replication`."""
    noise, plans, rows = np.random.default_rng(0), [], {"metrics": [], "curves": []}
    for name, count in ({"copy": len(SEEDS)} | seeds_so_far).items():
        design = {"experiment": name, "title": name.capitalize(), "about": "Copy it.", "planned_seeds": list(SEEDS)}
        design |= {"repeats": "copy", "supersedes": ["copy"] * (name != "copy"), "matched": MATCHED, "caps": {"deq": 9}}
        plans.append(plan_of(MATCHED, SEEDS[:count], paper_claims=True, primary=["deq_better_ood"], **design))
        for variant, seed, level in product(MATCHED, SEEDS[:count], (0, 1)):
            model = {"experiment": name, "variant": variant, "seed": seed}
            place = model | {"probe": "native", "level": level, "in_distribution": not level, "n": 1000}
            accuracy = 0.5 + level * GAINS[name] * (variant == "deq") + noise.normal(0, 0.002)
            rows["metrics"].append(place | {"metric": "accuracy", "value": accuracy})
            if variant == "deq":
                rows["metrics"].append(place | {"metric": "converged", "value": 0.9 - 0.2 * level})
                solves = {"converged": 0.6 + 0.2 * level, "backward_converged": 0.25}
                rows["curves"].append(model | {"phase": "train", "step": level, **solves})
    rows |= judged(plans, rows, outcomes=dict.fromkeys(MATCHED, OUTCOME))
    rows["replication"] = replication_table(write_tables(folder / "tables", rows)).to_pylist()
    return write_tables(folder / "tables", rows)


@pytest.mark.parametrize(
    ("successors", "in_the_table", "answer", "blocks"),
    [
        ({"again": 0}, ["copy"], "Yes", ["copy"]),
        ({"again": 14}, ["copy"], "Yes", ["copy", "again"]),
        ({"again": 15}, ["again"], "No", ["again"]),
        ({"again": 15, "another": 5}, ["again"], "No", ["copy", "again", "another"]),
        ({"again": 15, "another": 15}, ["again", "another"], "Depends on the reading", ["again", "another"]),
    ],
)
def test_what_stands_as_the_successors_finish(tmp_path, successors, in_the_table, answer, blocks):
    results = study(tmp_path, **successors)
    (row,) = results.table("replication", item="Figure 1b").itertuples()
    found = [float(lead.replace("−", "-")) for lead in re.findall(r"(\S+) \[", row.we_find)]
    assert (row.answer, found) == (answer, pytest.approx([100 * GAINS[name] for name in in_the_table], abs=0.3))
    assert row.cannot_show == "what larger models and stronger shift would do"
    assert [each.experiment for each in paper_experiments(results, results.table("metrics"))] == in_the_table
    assert [block.experiment for block in section(results).blocks if block.experiment] == blocks
    (bars,) = main_comparisons(results).values()
    assert [bar.label.lower() for bar in bars] == blocks


def test_a_superseded_experiments_primary_verdict_stays_on_the_page_and_the_rest_in_the_appendix(tmp_path):
    parts = section(study(tmp_path, again=15))
    (kept,) = (block.verdicts for block in parts.blocks if block.name == "superseded")
    assert [(kept.subject(each), each.word) for each in kept.findings] == [("Copy: DEQ beats FIXED", "Yes")]
    (moved,) = (block for block in parts.appendix if block.experiment == "copy")
    assert moved.about.startswith("Superseded by “Again”.")
    assert [block.is_folded for block in parts.blocks if block.name == "superseded"] == [True]
    assert ("block" in moved.places, list(moved.files)) == (True, ["copy-seeds.csv"])


def test_an_experiment_that_has_yet_to_start_is_named_and_its_primary_claim_counts(tmp_path):
    results = study(tmp_path, again=0)
    done, waiting = results.table("claims", primary=True).itertuples()
    assert done.p_adjusted == pytest.approx(2 * done.p_value, abs=0)
    assert (len(results.table("claims", experiment="again")), waiting.interim) == (1, True)
    text = text_of(results, tmp_path)
    assert (
        "1 experiment has yet to start. Until all its seeds have run, an experiment establishes nothing, and replaces"
        in text
    )
    assert re.search("yet to start .* Again: DEQ beats FIXED .* Not finished – 0 seeds", text)


def test_a_successor_is_folded_until_it_has_finished(tmp_path):
    blocks = section(study(tmp_path, again=14)).blocks
    assert [(each.title, each.is_folded) for each in blocks if each.experiment == "again"] == [
        ("Again (not finished): models and limits", True)
    ]


def test_the_shares_of_forward_and_backward_solves_that_converge(tmp_path):
    (table,) = tables.convergence(study(tmp_path))
    assert table.rows == [("Copy: DEQ", "70.0", "25.0", "90.0", "70.0")]


def test_a_successor_on_the_same_task_is_compared_with_the_papers_settings():
    successors = {
        "again": {"like": "copy", "supersedes": ["copy"]},
        "other": {"like": "rewrite", "supersedes": ["copy"]},
    }
    config = load_config([DEFAULT_CONFIG], {"run": ["copy", *successors], "experiments": successors})
    rows = departures(config)
    of_copy = [(key.replace("copy", "again", 1), *values) for key, *values in rows if key.startswith("copy.")]
    assert ("again.cell.width", "48", "384") in of_copy
    assert [row for row in rows if not row[0].startswith("copy.")] == of_copy


def test_a_page_that_would_be_too_large_links_to_its_largest_downloads(tmp_path, monkeypatch):
    results = study(tmp_path, again=15)
    whole = render(results, tmp_path).read_text("utf-8")
    monkeypatch.setattr(page, "_MAX_BYTES", len(whole.encode()) - 4000)
    smaller = render(results, tmp_path).read_text("utf-8")
    linked = [tmp_path / path for path in re.findall('href="(exports/.*?)"', smaller)]
    assert ('href="exports/' in whole, len(smaller.encode()) < page._MAX_BYTES + 200) == (False, True)
    sizes = sorted((path.stat().st_size for path in tmp_path.glob("exports/[!.]*")), reverse=True)
    assert 0 < len(linked) < 3
    assert sorted((path.stat().st_size for path in linked), reverse=True) == sizes[: len(linked)]
