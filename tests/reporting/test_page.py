"""What stands beside a verdict on the page: diverged seeds, where it was tested, a stronger baseline, its limits."""

import re

import numpy as np
import pytest

from deqlab.experiments.bounds.report import certificates
from deqlab.experiments.claims import TABLES
from deqlab.experiments.shift.report import section
from deqlab.io.tables import read_table, write_table
from deqlab.reporting.results import Results
from tests.support.judging import bound_claims, hypothesis, judged, plan_of, rows_of
from tests.support.report import draw, text_of
from tests.support.tables import write_tables

ACCURACY = {"a": 0.7, "b": 0.5, "c": 0.8}


def said(folder, lost=0, metric="accuracy", keeps_examples=True, **options):
    """`b` scores 30% in the seeds where `a` may diverge, and 60% in the last three. `a` scores 90%."""
    right = {"a": [900] * 7, "b": [300] * 4 + [600] * 3}
    scores = {name: (np.arange(1000) < np.array(own)[None, :, None]).astype(float) for name, own in right.items()}
    if metric == "diverged":
        scores = {name: 0 * own for name, own in scores.items()}
    scores["a"][:, :lost] = np.nan
    rows = rows_of(scores, metric)
    plan = plan_of("ab", range(7), hypotheses={"mine": hypothesis(metric=metric, primary=True)})
    kept = rows if keeps_examples else {"metrics": rows["metrics"]}
    rows |= judged([plan], kept, [("a", seed) for seed in range(lost)], **options)
    return text_of(write_tables(folder, rows), folder)


def test_an_interval_says_what_it_covers(tmp_path):
    assert all(part in said(tmp_path) for part in ("Not established on Mine", "covers seeds and examples"))
    assert "covers seeds alone; p" in said(tmp_path, keeps_examples=False)


def test_survivors_give_no_yes_and_the_quoted_means_are_theirs(tmp_path):
    text = said(tmp_path, lost=4)
    assert re.search(r"Unclear on Mine: 30\.0 ", text)
    assert re.search(r"90\.0% for A and 60\.0% for B", text)
    assert "A diverged in 4 of 7 seeds" in text


def test_the_quoted_share_that_diverged_counts_whole_seeds(tmp_path):
    assert re.search(r"57\.1% for A and 0\.0% for B", said(tmp_path, lost=4, metric="diverged"))


def test_a_withheld_claim_says_why(tmp_path):
    assert re.search(r"Not established on Mine: .{0,60} the report is partial", said(tmp_path, is_partial=True))


def test_a_run_without_a_certified_bound_has_its_figures_and_its_page(tmp_path):
    pair = {"dataset": "d", "architecture": "a", "n_samples": 10}
    bound = pair | {"constants": "estimated", "actual_params": True, "n_params": 40, "bound": 600, "c_loss": 2}
    gap = pair | {"seed": 0, "gap": 3, "rms_gap": 3, "n_subsamples": 200, "n_held_out": 100}
    rows = {
        "bounds": [bound | {"form": form} for form in ("published", "corrected")],
        "gaps": [gap | {"weights": weights} for weights in ("random", "trained")],
        "reconstructions": [pair | {"method": "network", "radius": 1, "psnr": 20, "gap": 0.1}],
    }
    rows["claims"] = bound_claims(rows, [0])
    results = write_tables(tmp_path / "tables", rows)
    for name in ("bound_curves", "gaps"):
        assert [line for line in draw(name, results, tmp_path).axes[0].lines if "certified" in line.get_label()] == []
    text = text_of(results, tmp_path)
    assert "no network has a certified bound" in text
    assert not re.search(r"\bnan\b", text)


def results_of(folder, hypotheses, seeds=15, outcomes=None, **tables):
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
    plan = plan_of(ACCURACY, range(seeds), hypotheses=hypotheses)
    return write_tables(folder, rows | judged([plan], rows, outcomes=outcomes) | tables)


def test_a_statement_is_given_with_its_levels_and_budget_and_the_other_budgets(tmp_path):
    stated = hypothesis(statement="A is better.", levels=[1], budget=64, primary=True)
    text = text_of(results_of(tmp_path, {"mine": stated}), tmp_path)
    assert "A is better, at level 1 within 64 iterations? Yes" in text
    assert "Within 8 iterations, at level 1, A − B is 0.95 points." in text


@pytest.mark.parametrize(("where", "is_a_rival"), [({}, True), ({"budget": 8}, False)])
def test_a_yes_names_the_baseline_against_which_it_fails(tmp_path, where, is_a_rival):
    stated = {"weak": hypothesis(primary=True), "strong": hypothesis(baseline="c", **where)}
    first, _ = section(results_of(tmp_path, stated)).questions
    assert first.answer.striptags().startswith("Yes on Mine")
    assert ("but probably not against C: −10." in first.answer) == is_a_rival


@pytest.mark.parametrize(
    ("forward", "backward", "missed"),
    [
        (0.9, 0.1, "most backward solves missed their tolerance; "),
        (0.1, 0.9, "most forward solves missed their tolerance; "),
        (0.1, 0.1, "most forward and backward solves missed their tolerance; "),
        (0.1, None, ""),  # a gradient that solves nothing needs no fixed point
    ],
)
def test_limits_stand_beside_the_answer_and_the_verdict_that_they_concern(tmp_path, forward, backward, missed):
    model = {"experiment": "x", "variant": "b", "seed": 0}
    results = results_of(
        tmp_path,
        {"concerned": hypothesis(primary=True), "other": hypothesis(baseline="c")},
        search=[model | {"lr": lr, "chosen": lr == 2} for lr in (1, 2)],
        curves=[model | {"phase": "train", "step": 1, "converged": forward, "backward_converged": backward}],
    )
    limits = f"{missed}a search chose its grid's edge"
    assert [question.limits for question in section(results).questions] == [limits, ""]
    first_screen, _, rest = text_of(results, tmp_path).partition("A point is")
    assert limits[1:] in first_screen
    assert limits in rest


@pytest.mark.parametrize(("seeds", "word"), [(3, "Not established"), (15, "Yes")])
def test_a_page_of_few_seeds_calls_itself_a_pilot(tmp_path, seeds, word):
    text = text_of(results_of(tmp_path, {"mine": hypothesis(primary=True)}, seeds), tmp_path)
    assert f"A beats B? {word} on Mine" in text
    assert ("This is a pilot" in text.partition("A beats B?")[0]) == (seeds == 3)


def test_the_page_gives_reasons_with_labels_and_the_table_with_names(tmp_path):
    results = results_of(tmp_path, {"mine": hypothesis()}, outcomes={"a": {"n_params": 20}, "b": {"n_params": 10}})
    assert results.table("claims").reason.tolist() == ["a has 20 weights, and b 10"]
    assert "A has 20 weights, and B 10" in text_of(results, tmp_path)


def test_a_table_without_the_reasons_as_data_gives_its_sentences(tmp_path):
    results_of(tmp_path, {"mine": hypothesis()}, outcomes={"a": {"n_params": 20}, "b": {"n_params": 10}})
    write_table(tmp_path / "claims.parquet", read_table(tmp_path / "claims.parquet").drop_columns("reason_data"), {})
    assert "a has 20 weights, and b 10" in text_of(Results(tmp_path), tmp_path)


def test_a_certificate_that_the_test_error_exceeds_is_no_guarantee():
    def rows(*changes):
        row = {"dataset": "mine", "architecture": "contractive", "prior": "data_free", "features": "pixels"}
        row |= {"delta": 0.035, "certificate": 0.2, "test_error": 0.1}
        return TABLES["certificates"].of(row | change for change in changes).to_pandas()

    def limits(*changes):
        return " ".join(certificates.block(rows(*changes)).limits)

    assert ('class="supported"' in certificates.question(rows({})).answer, limits({})) == (True, "")
    assert 'class="inconclusive"' in certificates.question(rows({"test_error": 0.5})).answer
    assert "50.00%" in limits({"test_error": 0.5})
    assert "93%" in limits({}, {"certificate": 0.3})
    assert "12" in limits({"n_copies": 12})
