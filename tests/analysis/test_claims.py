"""Verdicts on simulated tables whose effects are known."""

import itertools
import json

import numpy as np
import pytest
from scipy import stats

from deqlab.analysis.claims import Claim, Evidence, Reason, judge
from deqlab.analysis.intervals import Interval, holm, share_interval
from deqlab.experiments.shift.claim_names import claim_names
from deqlab.experiments.shift.claims import built_in
from deqlab.experiments.shift.hypotheses import Hypothesis
from tests.support.judging import bound_claims, claim_test, judged, plan_of, results_of

CLAIMS = built_in()
EQUILIBRIA = ["spurious_share", "outlier_share_of_all", "deviation_without_outliers_of_all"]
POLICIES = {"deq": "equilibrium", "fixed": "fixed", "stochastic": "stochastic"}


def simulate(
    sign=1,
    seeds=6,
    variants=tuple(POLICIES),
    diverged=(),
    familiar=0.9,
    shifted=0.5,
    converged=0.9,
    solved=200,
    pooled_auroc=0.9,
    converged_later=None,
    lead=None,
    definition="triangle",
    **planned,
):
    """Return verdicts by (claim, variant). With sign 1 every claim is true, and with -1 every claim is false."""
    names = ("metrics", "gram", "detection", "shifts", "budgets", "gram_readings", "detection_readings")
    rng, rows = np.random.default_rng(0), {name: [] for name in names}
    # Seeds differ by far more than variants do, so only a paired test finds the effects.
    seed_factor = rng.uniform(0.8, 1.1, seeds)
    for variant, seed, level in itertools.product(variants, range(seeds), [1, 2, 3, 4]):
        if (variant, seed) in diverged:
            continue
        inside, edge = level <= 2, {"deq": 1, "fixed": 0, "stochastic": -1}[variant]
        labels = {
            "experiment": "blurry_mnist",
            "variant": variant,
            "seed": seed,
            "level": level,
            "in_distribution": inside,
        }
        accuracy = familiar * (1 + 0.05 * edge * (sign < 0)) if inside else shifted * (1 + 0.04 * edge * sign)
        values = {"accuracy": accuracy * seed_factor[seed] * rng.normal(1, 0.002), "converged": converged}
        if lead is not None:
            values["accuracy"] = 0.6 + lead * (variant == "deq")
        # The bend leaves the slope over all levels as it is.
        values["iterations"] = 20 + sign * level + 2 * (sign < 0) * (-1) ** (level // 2) + rng.normal(0, 0.02)
        for table, where, factor in [("metrics", {"probe": "long"}, 3), ("budgets", {"budget": 60}, 2)]:
            later = {"converged": converged_later[table], "iterations": factor * level} if converged_later else {}
            rows[table] += [labels | {"probe": "native", "metric": m, "value": v} | where for m, v in later.items()]
        rows["metrics"] += [
            labels | {"probe": "native", "metric": name, "value": value, "n": 5000} for name, value in values.items()
        ]
        rows["metrics"].append(labels | {"probe": "long", "metric": "accuracy", "value": -10.0 * edge})
        trend = sign * (1 if variant == "fixed" and not inside else -1)
        per_step = {"reading": "per_step", "definition": definition}
        for suffix, more, auroc, offset in [("", {}, pooled_auroc, 5), ("_readings", per_step, 0.9, 6)]:
            own = labels | more
            rows[f"gram{suffix}"] += [
                own | {"step": step, "log_deviation": size, "deviation": 100**seed * size, "definition": definition}
                for step in (1, 2, 3)
                for size in [offset + trend * step + rng.normal(0, 0.1)]
            ]
            found = dict.fromkeys(EQUILIBRIA, rng.normal(0.05 - 0.03 * sign, 0.002)) | {"gram_auroc": auroc}
            rows[f"detection{suffix}"] += [own | {"metric": m, "value": v, "n": solved} for m, v in found.items()]
    fields = {"experiment": "blurry_mnist", "shifted_levels": [3, 4], "min_accuracy": 0.5, "caps": {"deq": 30}}
    fields |= {"claim_level": 4, "gram_levels": [3, 4], "spurious_level": 3, "paper_claims": True, "has_gram": True}
    plan = plan_of(variants, range(seeds), matched={name: POLICIES[name] for name in variants}, **fields | planned)
    return {(row["claim"], row["variant"]): row for row in judged([plan], rows, diverged)["claims"]}


def reasons(row):
    """Return the code and the values of each of a row's reasons."""
    return [(reason["code"], reason["values"]) for reason in json.loads(row["reason_data"])]


def codes(row):
    return [code for code, _ in reasons(row)]


def verdicts(claims):
    return {row["verdict"] for row in claims.values()}


@pytest.mark.parametrize(("sign", "verdict"), [(1, "supported"), (-1, "contradicted")])
def test_known_effects_get_the_right_verdicts(sign, verdict):
    claims = simulate(sign)
    assert verdicts(claims) == {verdict}
    assert {claim for claim, _ in claims} == set(claim_names()) - {"beats_depth_one", "deq_better_at_equal_budget"}
    contrasts = [claims[f"gram_contrast{reading}", "deq"]["effect"] for reading in ("", "_per_step", "_unequal")]
    assert contrasts == pytest.approx([6 * sign, 6 * sign, 6 * sign + 1], abs=0.2)
    assert claims["iterations_grow", "deq"]["effect"] == pytest.approx(sign, abs=0.05)
    assert claims["deq_better_ood", "deq"]["effect"] == pytest.approx(0.02 * sign, abs=0.003)


def test_the_papers_plain_means_are_compared_within_each_seed_and_whatever_the_auroc():
    """The DEQ goes from 4 to 2, and the fixed depth from 6 to 8, or 7 to 9 by layer. Seed s has 100ˢ times that."""
    claims = simulate(pooled_auroc=0.5)
    expected = {("deq_mean_falls", "deq"): -2 / 6, ("mean_falls_in_distribution_by_layer", "fixed"): -2 / 8}
    expected |= {("fixed_mean_rises", "fixed"): 2 / 14, ("fixed_mean_rises_by_layer", "fixed"): 2 / 16}
    for name in ("mean_ends_lower", "mean_ends_lower_over_levels"):
        expected |= {(name, "deq"): 6 / 10, (f"{name}_by_layer", "deq"): 7 / 11}
    assert {key: claims[key]["effect"] for key in expected} == pytest.approx(expected, abs=0.02)
    assert {claims[key]["verdict"] for key in [*expected, ("few_outliers", "deq")]} == {"supported"}


@pytest.mark.parametrize("seeds", [3, 10])
def test_without_an_effect_a_directional_claim_is_supported_one_time_in_forty(seeds):
    trials = np.random.default_rng(1).normal(size=(6000, seeds))
    found = [judge(claim_test(CLAIMS["deq_better_ood"], Evidence(effects))).verdict for effects in trials]
    assert found.count("supported") / len(found) == pytest.approx(0.025, abs=0.006)


def test_the_interval_and_the_seed_count_are_scipys():
    values = [0.3, 0.1, 0.7, 0.2]
    interval = Interval.of(values)
    assert (interval.low, interval.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    needed = interval.seeds_for(0.05)
    wide, narrow = (stats.t.ppf(0.975, n - 1) * stats.tstd(values) / n**0.5 for n in (needed - 1, needed))
    assert wide > 0.05 >= narrow


@pytest.mark.parametrize("seeds", [1, 2])
def test_too_few_seeds_are_inconclusive(seeds):
    claims = simulate(seeds=seeds)
    assert verdicts(claims) == {"inconclusive"}
    assert {(row["n_seeds"], *codes(row)) for row in claims.values()} == {(seeds, "too_few_seeds")}


def test_a_missing_variant_keeps_its_rows():
    claims = simulate(variants=("deq",))
    assert claims.keys() == simulate().keys()
    assert claims["iterations_grow", "deq"]["verdict"] == "supported"
    assert reasons(claims["deq_better_ood", "deq"]) == [("variant_absent", {"variant": "fixed"})]
    assert claims["stochastic_worse", "stochastic"]["verdict"] == "untestable"


def test_diverged_runs_are_counted():
    row = simulate(diverged=[("deq", 0), ("fixed", 1)])["deq_better_ood", "deq"]
    assert (row["n_seeds"], row["n_failed"]) == (4, 2)
    assert reasons(row)[-3:] == [
        ("missing_seeds", {"count": 2, "total": 6}),
        *(("diverged", {"variant": name, "count": 1, "total": 6}) for name in ("deq", "fixed")),
    ]
    assert verdicts(simulate(diverged=list(itertools.product(POLICIES, range(6))))) == {"untestable"}


@pytest.mark.parametrize(
    ("change", "claim", "reason"),
    [
        ({"familiar": 0.3}, "equal_in_distribution", "low_accuracy"),
        ({"shifted": 0.005}, "deq_better_ood", "at_floor"),
        ({"converged": 0.2}, "iterations_grow", "capped"),
        ({"definition": "row_sums"}, "mean_small_without_outliers", "other_scale"),
        ({"solved": 99}, "few_spurious_equilibria", "few_converge"),
    ],
)
def test_a_run_that_could_not_refute_a_claim_says_so(change, claim, reason):
    row = simulate(**change)[claim, "deq"]
    assert row["verdict"] == "untestable"
    assert codes(row) == [reason]


@pytest.mark.parametrize(("examples", "verdict"), [(1, "inconclusive"), (50, "supported")])
def test_seeds_that_tie_by_chance_give_no_certainty(examples, verdict):
    row = simulate(seeds=3, lead=examples / 10_000)["deq_better_ood", "deq"]
    assert row["verdict"] == verdict
    assert row["ci_high"] - row["effect"] == pytest.approx(stats.t.ppf(0.975, 2) / 3**0.5 / 10_000)


def test_a_reading_that_does_not_detect_the_shift_tests_no_claim_about_it():
    untestable = {key for key, row in simulate(pooled_auroc=0.59).items() if row["verdict"] == "untestable"}
    assert {claim for claim, _ in untestable} == {
        *("deq_deviation_falls", "fixed_deviation_rises", "few_spurious_equilibria", "gram_contrast")
    }


@pytest.mark.parametrize(
    ("native", "at_60", "slope", "cap"),
    [(0.6, 0.9, 1, None), (0.2, 0.6, 2, 60), (0.2, 0.4, 3, 120)],
)
def test_iterations_are_judged_at_the_smallest_cap_at_which_most_solves_converge(native, at_60, slope, cap):
    row = simulate(converged=native, converged_later={"budgets": at_60, "metrics": 1})["iterations_grow", "deq"]
    assert (row["verdict"], row["effect"]) == ("supported", pytest.approx(slope, abs=0.05))
    assert reasons(row) == ([("cap_raised", {"cap": cap})] if cap else [])


def test_the_trends_error_is_relative_to_predicting_no_change():
    """Counts of 21 and 16 predict 11 and 6, or else 18.5. The shifted levels have 15 and 18."""
    assert simulate(-1)["iterations_extend", "deq"]["effect"] == pytest.approx((4 + 12) / (3.5 + 0.5), rel=0.05)


def with_hypothesis(**settings):
    hypothesis = Hypothesis(**{"variant": "deq", "baseline": "fixed", "metric": "accuracy", "above": 0} | settings)
    return {"hypotheses": {"mine": hypothesis}}


def test_the_papers_comparison_is_a_hypothesis_like_any_other():
    claims = simulate(**with_hypothesis())
    mine, papers = claims["mine", "deq"], claims["deq_better_ood", "deq"]
    assert {key for key in mine if mine[key] != papers[key]} == {"claim", "in_paper", "family_size"}
    assert (mine["baseline"], mine["verdict"]) == ("fixed", "supported")
    assert simulate(**with_hypothesis(), paper_claims=False).keys() == {("mine", "deq")}


@pytest.mark.parametrize(
    ("settings", "effect"),
    [
        ({"levels": "training"}, 0),
        ({"levels": [2, 3]}, 0.01),
        ({"baseline": "stochastic"}, 0.04),
        ({"probe": "long"}, -10),
        ({"metric": "iterations"}, 0),
    ],
)
def test_a_hypothesis_measures_what_it_names(settings, effect):
    row = simulate(**with_hypothesis(**settings))["mine", "deq"]
    assert row["effect"] == pytest.approx(effect, rel=0.1, abs=0.1 if "metric" in settings else 0.002)


def test_switches_leave_claims_out():
    assert {claim for claim, _ in simulate(has_gram=False)} == {
        *("equal_in_distribution", "deq_better_ood", "stochastic_worse", "iterations_grow", "iterations_extend")
    }
    assert {claim for claim, _ in simulate(has_gram=False, has_accuracy=False)} == {
        "iterations_grow",
        "iterations_extend",
    }


@pytest.mark.parametrize(("above", "below"), [(0.1, np.inf), (-np.inf, 0.9), (0.1, 0.9), (0.5, 2)])
def test_the_p_value_is_scipys_and_agrees_with_the_verdict(above, below):
    for values in np.random.default_rng(2).normal(0.4, 0.3, size=(100, 6)):
        interval = Interval.of(values)
        expected = max(stats.ttest_1samp(values, bound).pvalue for bound in (above, below) if np.isfinite(bound))
        assert interval.p_value(above, below) == pytest.approx(expected)
        assert (expected < 0.05) == (interval.verdict(above, below) != "inconclusive")


def test_holms_correction_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]


def gain(p_value, obstacle=None, **fields):
    """Return the test of a gain over 15 seeds that has this p-value."""
    effects = stats.zscore(np.arange(15), ddof=1) + stats.t.isf(p_value / 2, 14) / 15**0.5
    return claim_test(Claim(name=str(p_value), above=0), Evidence(effects, obstacle=obstacle), **fields)


def test_only_primary_tests_are_corrected_and_an_untestable_one_still_counts():
    tests = [gain(0.03, primary=True), gain(0.02, Reason("none", ""), primary=True), gain(0.01)]
    first, untestable, secondary = results_of(tests)
    assert (first.p_adjusted, codes(first.row())) == (pytest.approx(0.06), ["fails_correction"])
    assert (untestable.p_adjusted, secondary.p_adjusted) == (None, None)


def test_a_withheld_test_is_never_established_and_lends_no_power_to_the_others():
    finished, withheld = results_of([gain(0.02, primary=True), gain(1e-9, primary=True, seeds_to_come=1)])
    assert (finished.p_adjusted, finished.established) == (pytest.approx(0.04), True)
    assert (withheld.p_adjusted, withheld.established, codes(withheld.row())) == (None, False, ["interim"])


@pytest.mark.parametrize("successes", [0, 1, 13, 20])
def test_a_shares_interval_is_scipys_exact_one(successes):
    assert share_interval(successes, 20) == pytest.approx(tuple(stats.binomtest(successes, 20).proportion_ci()))


def test_without_an_effect_some_primary_claim_survives_in_at_most_one_trial_in_twenty():
    """Five variants against one baseline, so the tests are correlated, as they are in a study."""
    rng, trials, survived, decided = np.random.default_rng(3), 4000, 0, 0
    for scores in rng.normal(size=(trials, 6, 15)):
        evidence = [Evidence(scores[index] - scores[0], str(index)) for index in range(1, 6)]
        results = results_of(claim_test(CLAIMS["deq_better_ood"], each, primary=True) for each in evidence)
        survived += any(result.established for result in results)
        decided += any(result.is_decided for result in results)
    assert 0.02 < survived / trials <= 0.05
    assert decided / trials > 0.15


@pytest.mark.parametrize(
    ("bound", "slope", "excess", "expected"),
    [
        (5, -0.5, 2, [*["supported"] * 4, "contradicted"]),
        (0.01, -0.1, 0.5, ["contradicted"] * 5),
        (50, -0.5, 2, ["untestable", *["supported"] * 4]),
    ],
)
def test_bound_claims(bound, slope, excess, expected):
    rng, pair, sizes = np.random.default_rng(0), {"dataset": "d", "architecture": "a"}, [10, 100, 1000]
    gaps = []
    for seed, size, (weights, factor) in itertools.product(range(4), sizes, [("random", 1), ("trained", excess)]):
        # Past a tenth of the held-out set, the gap flattens.
        gap = factor * min(size, 100) ** slope * rng.normal(1, 0.01)
        labels = {"weights": weights, "seed": seed, "n_samples": size, "n_subsamples": 200, "n_held_out": 1000}
        gaps.append(pair | labels | {"gap": gap, "rms_gap": gap})
    proven = pair | {"constants": "certified", "form": "corrected", "actual_params": True, "bound": bound, "c_loss": 10}
    decoys = [
        {},
        {"constants": "estimated", "bound": 0},
        {"form": "published", "bound": 0},
        {"actual_params": False, "bound": 0},
        # Only the claim that the bound is loose is about this one.
        {"constants": "estimated", "form": "published"},
    ]
    bounds = [proven | decoy | {"n_samples": size} for size in sizes for decoy in decoys]
    for mnist in ([], ["d"]):
        rows = bound_claims({"bounds": bounds, "gaps": gaps}, range(4), mnist)
        assert [row["verdict"] for row in rows] == expected
        assert {row["in_paper"] for row in rows} == {bool(mnist)}
    assert rows[-1]["effect"] == pytest.approx(np.log10(bound / (max(excess, 1) * 10**slope)), abs=0.01)


@pytest.mark.parametrize(
    ("constants", "verdict", "reason"),
    [("certified", "contradicted", []), ("estimated", "untestable", ["uncertified"])],
)
def test_a_gap_above_a_vacuous_bound_refutes_it_and_an_uncertified_one_tests_nothing(constants, verdict, reason):
    pair = {"dataset": "d", "architecture": "a", "n_samples": 10}
    bound = pair | {"constants": constants, "form": "corrected", "actual_params": True, "bound": 624, "c_loss": 2}
    gaps = [pair | {"weights": "trained", "seed": seed, "gap": 1020 + seed} for seed in range(3)]
    row = bound_claims({"bounds": [bound], "gaps": gaps}, range(3))[0]
    assert (row["claim"], row["verdict"]) == ("bound_holds", verdict)
    assert codes(row) == reason
