"""What stands beside a verdict, on the first screen too: where it was tested, a stronger baseline, and its limits."""

import numpy as np
import pytest

from deqlab.analysis.claims import Claim, corrected
from deqlab.experiments.shift.findings import finding
from deqlab.experiments.shift.section import Section
from tests.reporting.test_doubts import EMPTY, NAMES, text_of
from tests.support.judging import hypothesis, judged, plan_of, rows_of
from tests.support.tables import write_tables

ACCURACY = {"a": 0.7, "b": 0.5, "c": 0.8}


def results_of(folder, hypotheses, seeds=15, plan=None, **tables):
    right = {
        name: 1000 * share + np.arange(seeds) % (2 + index) for index, (name, share) in enumerate(ACCURACY.items())
    }
    rows = rows_of({name: (np.arange(1000) < count[None, :, None]).astype(float) for name, count in right.items()})
    # `a` leads `b` by a point within 8 iterations, and by 20 within 64.
    rows["budgets"] = [
        row | {"budget": budget, "value": row["value"] - 0.19 * (budget == 8 and row["variant"] == "a")}
        for row in rows["metrics"]
        for budget in (8, 64)
    ]
    names = NAMES | {"labels": ["A", "B", "C"], "descriptions": [""] * 3}
    added, claims = judged(
        [plan_of(ACCURACY, range(seeds), **names, **EMPTY) | {"hypotheses": hypotheses} | (plan or {})], rows
    )
    rows |= {name: table.to_pylist() for name, table in added.items()} | {"claims": corrected(claims)}
    return write_tables(folder, rows | tables)


def test_a_statement_is_given_with_its_levels_and_budget_and_the_other_budgets(tmp_path):
    stated = hypothesis(statement="A is better.", levels=[1], budget=64, primary=True)
    text = text_of(results_of(tmp_path, {"mine": stated}), tmp_path)
    assert "A is better, at level 1 within 64 iterations? Yes" in text
    assert "Within 8 iterations, A − B is 0.95 points." in text


@pytest.mark.parametrize(("where", "is_a_rival"), [({}, True), ({"budget": 8}, False)])
def test_a_yes_names_the_baseline_against_which_it_fails(tmp_path, where, is_a_rival):
    stated = {"weak": hypothesis(primary=True), "strong": hypothesis(baseline="c", **where)}
    first, _ = Section(results_of(tmp_path, stated)).questions()
    assert first.answer.striptags().startswith("Yes on Mine")
    assert ("but probably not against C: −10." in first.answer) == is_a_rival


def test_limits_stand_beside_the_answer_and_the_verdict_that_they_concern(tmp_path):
    model = {"experiment": "x", "variant": "b", "seed": 0}
    results = results_of(
        tmp_path,
        {"concerned": hypothesis(primary=True), "other": hypothesis(baseline="c")},
        search=[model | {"lr": lr, "chosen": lr == 2} for lr in (1, 2)],
        curves=[model | {"phase": "train", "step": 1, "backward_converged": 0.1}],
    )
    limits = "most backward solves missed their tolerance; a search chose its grid's edge"
    assert [question.limits for question in Section(results).questions()] == [limits, ""]
    first_screen, _, rest = text_of(results, tmp_path).partition("A point is")
    assert limits[1:] in first_screen
    assert limits in rest


@pytest.mark.parametrize(("seeds", "word"), [(3, "Not established"), (15, "Yes")])
def test_a_page_of_few_seeds_calls_itself_a_pilot(tmp_path, seeds, word):
    text = text_of(results_of(tmp_path, {"mine": hypothesis(primary=True)}, seeds), tmp_path)
    assert f"A beats B? {word} on Mine" in text
    assert ("This is a pilot" in text.partition("A beats B?")[0]) == (seeds == 3)


def test_a_reason_names_models_by_their_labels_before_a_further_clause(tmp_path):
    results = results_of(tmp_path, {"mine": hypothesis()})
    row = next(results.table("claims").itertuples())._replace(reason="a has 20 weights, and b 10; it has 3 seeds")
    assert finding(results, Claim("mine", "", ""), row, "", "", "").reason.startswith("A has 20 weights, and B 10;")
