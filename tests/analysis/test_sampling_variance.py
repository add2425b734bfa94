"""What an interval covers, what divergence does to a verdict, and differences of differences: from made-up tables."""

import numpy as np
import pytest
from scipy import stats

from deqlab.analysis.sampling_variance import Term, example_variances
from tests.support.judging import hypothesis, judged, plan_of, rows_of, verdict_on


def half_width(row):
    return row["ci_high"] - row["effect"]


def losses(levels, seeds=8, examples=50, seed=0):
    """Return levels × seeds × examples, where the examples matter more than the seeds."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(levels, 1, examples)) + rng.normal(0, 0.5, (levels, seeds, examples))


def on_loss(variant, baseline=None, **options):
    scores = {"a": variant, "b": [np.zeros_like(own) for own in variant] if baseline is None else baseline}
    return verdict_on(rows_of(scores, "loss", **options), len(variant[0]), metric="loss")


def by_anova(*strata):
    """Return the half-width from the mean squares of a two-way analysis of variance."""
    n_seeds = len(strata[0])
    parts = [(stats.sem(sum(own.mean(1) for own in strata)) ** 2, n_seeds - 1)]
    for own in strata:
        size = own.shape[1]
        total, seeds, examples = own.var() * own.size, own.mean(1).var() * own.size, own.mean(0).var() * own.size
        residual = (total - seeds - examples) / ((n_seeds - 1) * (size - 1))
        parts.append(((examples / (size - 1) - residual) / own.size, size - 1))
    variance = sum(value for value, _ in parts)
    return stats.t.ppf(0.975, variance**2 / sum(value**2 / degrees for value, degrees in parts)) * variance**0.5


def test_the_interval_is_that_of_two_random_factors_and_the_seeds_own_stands_beside_it():
    (scores,) = losses(1)
    row = on_loss([scores])
    assert (row["covers"], half_width(row)) == ("seeds and examples", pytest.approx(by_anova(scores)))
    over_seeds = stats.ttest_1samp(scores.mean(1), 0).confidence_interval()
    assert (row["seed_ci_low"], row["seed_ci_high"]) == pytest.approx(over_seeds)


@pytest.mark.parametrize("domains", [False, True])
def test_one_example_at_four_levels_counts_once(domains):
    (scores,) = losses(1)
    assert half_width(on_loss([scores] * 4, domains=domains)) == pytest.approx(by_anova(scores))


def test_separate_domains_add_their_variances():
    small, large = losses(1, examples=20)[0], losses(1, examples=90, seed=1)[0]
    row = on_loss([small, large], domains=True, same_examples=False)
    assert half_width(row) == pytest.approx(by_anova(small / 2, large / 2))


def test_a_group_counts_as_one_example():
    (scores,) = losses(1, examples=12)
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(12), 50))
    row = on_loss([scores[:, groups]], groups=[100 + groups])
    assert (row["effect"], half_width(row)) == pytest.approx((scores.mean(), by_anova(scores)))


def test_a_group_at_two_sites_counts_once():
    (scores,) = losses(1, examples=12)
    twice, thrice = np.repeat(np.arange(12), 2), np.tile(np.arange(12)[::-1], 3)
    row = on_loss([scores[:, twice], scores[:, thrice]], domains=True, same_examples=False, groups=[twice, thrice])
    assert half_width(row) == pytest.approx(by_anova(scores))


def test_unequal_groups_get_the_variance_of_leaving_each_out():
    values, groups = np.random.default_rng(0).normal(size=60), np.repeat(np.arange(5), [30, 15, 9, 5, 1])
    (variance,) = example_variances([Term(seed, "a", 1, values, groups=groups) for seed in range(3)])
    left_out = np.array([values[groups != group].mean() for group in range(5)])
    assert variance.value == pytest.approx(4 / 5 * np.square(left_out - values.mean()).sum())
    assert 1 <= variance.degrees < 4


def test_a_site_of_one_patient_decides_nothing():
    assert on_loss([3 + losses(1)[0]], domains=True, groups=[np.zeros(50, int)])["verdict"] == "inconclusive"


def test_a_domain_of_one_example_decides_nothing():
    assert on_loss([np.full((4, 1), 3.0)], domains=True)["verdict"] == "inconclusive"


def test_examples_to_which_a_metric_does_not_apply_are_left_out():
    (scores,) = losses(1, examples=400)
    padded = np.concatenate([scores, np.full_like(scores, np.nan)], 1)
    row = on_loss([padded], [0 * padded])
    assert (row["effect"], half_width(row)) == pytest.approx((scores.mean(), by_anova(scores)), rel=0.01)


def test_a_metric_that_applies_to_no_example_is_not_blamed_on_divergence():
    rows = rows_of({"a": losses(1), "b": losses(1)}, "recall")
    rows["metrics"] = [row | {"value": np.nan, "n": 0} for row in rows["metrics"]]
    row = verdict_on(rows, 8, metric="recall")
    assert row["verdict"] == "untestable"
    assert "recall" in row["reason"]
    assert "diverged" not in row["reason"]


@pytest.mark.parametrize("kept", [0, -1])
def test_rows_without_each_examples_score_cover_seeds_alone(kept):
    rows = rows_of({"a": losses(1), "b": losses(1, seed=1)}, "loss")
    rows["metrics_by_example"] = rows["metrics_by_example"][:kept]
    row = verdict_on(rows, 8, metric="loss")
    assert (row["covers"], row["ci_low"], row["ci_high"]) == ("seeds", row["seed_ci_low"], row["seed_ci_high"])


def test_no_number_of_seeds_makes_up_for_a_small_test_set():
    rng = np.random.default_rng(0)
    row = verdict_on(rows_of({name: [np.tile(rng.random(60) < 0.5, (5, 1))] for name in "ab"}), 5)
    assert row["seeds_needed"] is None
    assert row["examples_factor"] > 1


def test_coin_flips_at_twenty_levels_decide_about_one():
    """Each model reads another input, so in every seed it is right on examples of its own."""
    rng = np.random.default_rng(0)
    scores = {name: (rng.random((20, 1, 60)) < 0.5) ^ (rng.random((20, 5, 60)) < 0.01) for name in "ab"}
    plan = plan_of("ab", range(5), hypotheses={f"at{n}": hypothesis(levels=[n]) for n in range(1, 21)})
    rows = judged([plan], rows_of(scores, same_examples=False))["claims"]
    assert sum(not row["seed_ci_low"] < 0 < row["seed_ci_high"] for row in rows) >= 12
    assert sum(row["verdict"] != "inconclusive" for row in rows) <= 2


def test_a_slope_covers_the_examples_too():
    counts = 10 + losses(3) + np.arange(3)[:, None, None]
    plan = plan_of(["deq"], range(8), paper_claims=True, has_accuracy=False, matched={"deq": "equilibrium"})
    row, _ = judged([plan], rows_of({"deq": counts}, "iterations"))["claims"]
    assert (row["claim"], half_width(row)) == ("iterations_grow", pytest.approx(by_anova((counts[2] - counts[0]) / 2)))


def test_only_the_rows_that_a_claim_rests_on_are_gathered():
    plan = plan_of("abc", range(8), hypotheses={"mine": hypothesis(metric="loss", levels=[2])})
    kept = judged([plan], rows_of(dict.fromkeys("abc", losses(2)), "loss"))["metrics_by_example"]
    assert {(row["variant"], row["level"], row["in_claim"]) for row in kept} == {("a", 2, True), ("b", 2, True)}


def test_minus_compares_two_differences():
    scores = {name: losses(1, seed=index) + 2 * (name == "a") for index, name in enumerate("abcd")}
    row = verdict_on(rows_of(scores, "loss"), 8, "abcd", metric="loss", minus={"variant": "c", "baseline": "d"})
    (expected,) = scores["a"] - scores["b"] - scores["c"] + scores["d"]
    assert (row["effect"], half_width(row)) == pytest.approx((expected.mean(), by_anova(expected)))
    assert row["verdict"] == "supported"


def test_a_model_on_both_sides_of_minus_cancels():
    rows = rows_of({name: losses(1, seed=index) for index, name in enumerate("abc")}, "loss")
    twice = verdict_on(rows, 8, "abc", metric="loss", minus={"variant": "c", "baseline": "b"})
    plain = verdict_on(rows, 8, "abc", metric="loss", baseline="c")
    assert (twice["ci_low"], twice["ci_high"]) == pytest.approx((plain["ci_low"], plain["ci_high"]))


def test_minus_under_another_probe_compares_what_each_model_loses():
    scores = [losses(1, seed=index) for index in range(4)]
    usual, longer = (rows_of(dict(zip("ab", pair, strict=True)), "loss") for pair in (scores[:2], scores[2:]))
    rows = {name: [*usual[name], *(row | {"probe": "long"} for row in longer[name])] for name in usual}
    row = verdict_on(rows, 8, metric="loss", probe="long", minus={"variant": "a", "baseline": "b", "probe": "native"})
    (expected,) = (scores[2] - scores[0]) - (scores[3] - scores[1])
    assert (row["effect"], half_width(row)) == pytest.approx((expected.mean(), by_anova(expected)))


def at_budgets(scores, metric):
    """Return the tables of one variant's `scores`, which go by budget."""
    made = {budget: rows_of({"a": levels}, metric) for budget, levels in scores.items()}
    return {
        f"budgets{kind}": [row | {"budget": budget} for budget in made for row in made[budget][f"metrics{kind}"]]
        for kind in ("", "_by_example")
    }


def test_a_baseline_budget_compares_a_model_with_itself():
    scores = {8: losses(1), 16: losses(1, seed=1) + 1}
    row = verdict_on(at_budgets(scores, "loss"), 8, metric="loss", baseline="a", budget=16, baseline_budget=8)
    (expected,) = scores[16] - scores[8]
    assert (row["effect"], half_width(row)) == pytest.approx((expected.mean(), by_anova(expected)))


def test_equal_scores_at_two_budgets_may_still_differ_on_unseen_examples():
    right = [np.ones((8, 20))]
    settings = {"baseline": "a", "budget": 16, "baseline_budget": 8, "above": -0.05, "below": 0.05}
    row = verdict_on(at_budgets({8: right, 16: right}, "accuracy"), 8, **settings)
    assert (row["effect"], half_width(row)) == pytest.approx((0, stats.norm.ppf(0.975) * 2 / 20))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"baseline_budget": 8}, "needs a `budget` that differs"),
        ({"baseline_budget": 8, "budget": 8}, "needs a `budget` that differs"),
        ({"baseline_budget": 8, "budget": 4, "minus": {"variant": "c", "baseline": "d"}}, "cannot go with `minus`"),
        ({"baseline": "a", "budget": 8}, "must differ, unless"),
    ],
)
def test_budgets_that_compare_nothing_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        hypothesis(**settings)


def diverging(seeds, lost, metric="accuracy", **settings):
    """Where it trains, `a` is right on 90% and `b` on 60%, and no sample turns non-finite."""
    rng = np.random.default_rng(0)
    shares = {"a": 0.9, "b": 0.6} if metric == "accuracy" else {"a": 0, "b": 0}
    scores = {name: (rng.random((1, seeds, 500)) < share).astype(float) for name, share in shares.items()}
    scores["a"][:, :lost] = np.nan
    return verdict_on(
        rows_of(scores, metric), seeds, diverged=[("a", seed) for seed in range(lost)], metric=metric, **settings
    )


@pytest.mark.parametrize(
    ("seeds", "lost", "verdict"),
    [(15, 0, "supported"), (7, 4, "inconclusive"), (7, 2, "inconclusive"), (26, 1, "supported")],
)
def test_survivors_establish_nothing_and_decide_only_if_they_outweigh_the_rest(seeds, lost, verdict):
    row = diverging(seeds, lost)
    assert (row["verdict"], row["established"], row["n_failed"]) == (verdict, lost == 0, lost)
    assert (row["p_value"] < 0.05) == (verdict == "supported")
    assert (f"a diverged in {lost} of {seeds}" in row["reason"]) == (lost > 0)


@pytest.mark.parametrize(
    ("seeds", "lost", "verdict"), [(7, 4, "contradicted"), (7, 0, "inconclusive"), (70, 0, "supported")]
)
def test_a_claim_on_divergence_counts_the_seeds_that_diverged(seeds, lost, verdict):
    row = diverging(seeds, lost, "diverged", above=None, below=0.05)
    assert (row["verdict"], row["n_seeds"], row["effect"]) == (verdict, seeds, pytest.approx(lost / seeds))


def test_a_model_that_only_lacks_its_depth_did_not_diverge_itself():
    scores = np.zeros((1, 7, 50))
    scores[:, :4] = np.nan
    stated = {"mine": hypothesis(variant="deq", metric="diverged", above=None, below=0.9)}
    plan = plan_of(["deq", "b"], range(7), auto_depths=["b"], hypotheses=stated)
    lost = [(name, seed) for name in ("deq", "b") for seed in range(4)]
    (row,) = judged([plan], rows_of({"deq": scores, "b": scores}, "diverged"), lost)["claims"]
    assert (row["verdict"], row["n_failed"]) == ("inconclusive", 4)


@pytest.mark.parametrize(
    ("value", "commonest_share", "metric", "min_accuracy", "is_testable"),
    [
        (0.96, 1.0, "accuracy", 0, False),
        (0.96, 1.0, "recall", 0.5, False),
        (0.95, 0.98, "accuracy", 0.5, False),
        (0.95, 0.98, "accuracy", 0, True),
        (0.95, 0.98, "recall", 0.5, True),
        (0.99, 0.96, "accuracy", 0.5, True),
    ],
)
def test_models_that_are_no_better_than_a_constant_test_nothing(
    value, commonest_share, metric, min_accuracy, is_testable
):
    rows = rows_of(dict.fromkeys("ab", np.ones((1, 3, 5000))), metric)
    control = {
        "experiment": "x",
        "metric": "accuracy",
        "value": value,
        "constant": 0.96,
        "commonest_share": commonest_share,
    }
    rows["constant_control"] = [control | {"variant": name, "seed": seed} for name in "ab" for seed in range(3)]
    plan = plan_of(
        "ab",
        range(3),
        min_accuracy=min_accuracy,
        hypotheses={"same": hypothesis(metric=metric, above=-0.01, below=0.01)},
    )
    (row,) = judged([plan], rows)["claims"]
    assert row["verdict"] == ("supported" if is_testable else "untestable")
    assert ("no better than a constant" in row["reason"]) != is_testable
