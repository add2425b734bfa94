"""The table `replication`, and the one sentence on each paper."""

import re
from itertools import product

import pandas as pd
import pytest

from deqlab.analysis.claims import REPLICATION
from deqlab.reporting.findings import claim_results
from deqlab.reporting.replication import NOT_RUN, Item, on_each_paper
from deqlab.reporting.replication import tested_rows as rows_tested
from deqlab.reporting.results import Results, select
from deqlab.stages.tables import replication_table
from tests.reporting.test_findings import CLEAR, LOSS, NOISE, findings
from tests.support.judging import hypothesis, judged, plan_of
from tests.support.published import RESULTS
from tests.support.tables import write_tables


def item(effects, topic="it", primary=""):
    parts = {finding.place: finding for finding in findings(effects, primary)}
    return Item(name="", says="", topic=topic, figure="", measure="Gain", parts=parts).row("A paper")


@pytest.mark.parametrize(
    ("effects", "primary", "verdict", "answer"),
    [
        ({"A": CLEAR}, "A", "supported", "Yes"),
        ({"A": CLEAR, "B": CLEAR}, "A", "supported", "Probably"),
        ({"A": CLEAR, "B": NOISE}, "", "partly", "Partly"),
        ({"A": CLEAR, "B": LOSS}, "", "mixed", "Mixed"),
        ({"A": NOISE, "B": LOSS}, "", "doubtful", "Doubtful"),
        ({}, "", "untestable", NOT_RUN),
    ],
)
def test_an_item_claims_no_more_than_its_weakest_part(effects, primary, verdict, answer):
    row = item(effects, primary=primary)
    assert (row["verdict"], row["answer"]) == (verdict, answer)
    assert ("(" in row["we_find"]) == (len(effects) > 1)


@pytest.mark.parametrize(
    ("x", "y", "sentence"),
    [
        (CLEAR, CLEAR, "It does: our results support x and y"),
        (NOISE, CLEAR, "In part: our results support y; we can neither confirm nor rule out x"),
        (LOSS, NOISE, "Not here: we find evidence against x; we can neither confirm nor rule out y"),
        (NOISE, None, "This run cannot tell: we can neither confirm nor rule out x; this run cannot test y"),
    ],
)
def test_a_papers_sentence_follows_its_verdicts(x, y, sentence):
    rows = REPLICATION.of([item({"A": x}, "x"), item({"A": y} if y else {}, "y")]).to_pandas()
    (question,) = on_each_paper(rows)
    assert question.answer.striptags() == sentence


def test_evidence_is_not_called_mixed_when_none_speaks_for_the_claim():
    (question,) = on_each_paper(REPLICATION.of([item({"A": NOISE}), item({"A": LOSS})]).to_pandas())
    assert question.answer.striptags().endswith(": we find some evidence against it, and none for it")


def test_a_run_without_the_papers_data_says_what_each_row_lacks(tmp_path):
    rows = replication_table(write_tables(tmp_path, {})).to_pylist()
    assert [row["item"] for row in rows] == RESULTS.table("replication").item.tolist()
    assert all(row["answer"] == NOT_RUN and row["we_find"].startswith("This run lacks ") for row in rows)
    assert rows_tested(write_tables(tmp_path, {"replication": rows})).empty


def test_the_published_table_is_what_the_other_tables_give():
    rows = replication_table(RESULTS).to_pandas()
    pd.testing.assert_frame_equal(rows, RESULTS.table("replication"))
    assert not rows.duplicated(["paper", "item"]).any()
    assert rows.item[rows.answer == NOT_RUN].tolist() == ["Figure 1, LoDoPaB"]


def test_the_contrast_by_layer_stands_beside_its_control():
    last = {"experiment": "paper_mnist", "step": 30, "in_distribution": True}
    deq = RESULTS.table("gram", variant="deq", **last)
    fixed = RESULTS.table("gram_readings", variant="fixed", reading="per_step", **last)
    both = fixed.merge(deq, on=["seed", "level"])
    control = ((both.deviation_x - both.deviation_y) / (both.deviation_x + both.deviation_y)).mean()
    assert RESULTS.table("replication", item="Figure 3b, end").we_find.item().endswith(f"by layer: {control:.2f}.")


@pytest.mark.parametrize(("converged", "slope"), [(0.9, 1), (0.1, 7)])
def test_another_deq_stands_in_only_where_the_first_ones_solves_do_not_converge(tmp_path, converged, slope):
    matched, metrics = {"deq": "equilibrium", "looser": "equilibrium"}, []
    for variant, (seed, noise), level in product(matched, enumerate(NOISE), (0, 1)):
        place = {"experiment": "x", "variant": variant, "seed": seed, "probe": "native", "level": level, "n": 1000}
        values = {"converged": converged, "iterations": 1} if variant == "deq" else {"converged": 1, "iterations": 7}
        values["iterations"] *= level * (1 + noise / 5)
        metrics += [place | {"in_distribution": not level, "metric": name, "value": values[name]} for name in values]
    design = {"repeats": "blurry_mnist", "about": "Digits.", "caps": dict.fromkeys(matched, 30)}
    plan = plan_of(matched, range(len(NOISE)), matched=matched, paper_claims=True, **design)
    rows, outcome = {"metrics": metrics}, {"n_params": 9, "n_train": 9}
    results = write_tables(tmp_path, rows | judged([plan], rows, outcomes=dict.fromkeys(matched, outcome)))
    (row,) = select(replication_table(results).to_pandas(), item="Figure 2").itertuples()
    assert float(re.search(r"(\S+) \[", row.we_find)[1]) == pytest.approx(slope, abs=0.05)
    assert any("too few of the first DEQ's solves" in limit for limit in row.limits) == (converged < 0.5)


def test_a_hypothesis_that_repeats_a_built_in_claim_shares_its_verdict(tmp_path):
    place = {"experiment": "x", "probe": "native", "metric": "accuracy", "level": 1, "in_distribution": False}
    metrics = [
        place | {"variant": variant, "seed": seed, "value": 0.5 + gain * (variant == "deq"), "n": 10_000}
        for variant in ("deq", "fixed")
        for seed, gain in enumerate(CLEAR)
    ]
    stated = {"mine": hypothesis(variant="deq", baseline="fixed", primary=True)}
    matched = {"deq": "equilibrium", "fixed": "fixed"}
    plan = plan_of(matched, range(15), hypotheses=stated, matched=matched, paper_claims=True)
    write_tables(tmp_path, judged([plan], {"metrics": metrics}))
    results = Results(tmp_path)
    assert not select(results.table("claims"), claim="deq_better_ood").established.any()
    assert all(claim_results(results, claim=name)[0].established for name in ("mine", "deq_better_ood"))
