"""What depth adds and what the equilibrium adds: which scores each difference is taken from."""

from itertools import product

import pytest

from tests.support.judging import hypothesis, judged, plan_of

SEEDS = range(4)
TWINS = {"deq": "equilibrium", "fixed": "fixed", "shallow": "fixed"}
AS_TRAINED = {"deq": 0.30, "fixed": 0.25, "shallow": 0.20}
# Within 64 iterations, by each model's own rule and by plain iteration.
WITHIN_64 = {
    "native": {"deq": 0.80, "fixed": 0.90, "shallow": 0.10},
    "picard": {"deq": 0.70, "fixed": 0.90, "shallow": 0.10},
}


def contrasts(deq_depth=8, **plan):
    def rows(scores, **labels):
        place = {"experiment": "x", "metric": "accuracy", "level": 1, "in_distribution": False, "n": 100}
        return [
            place | labels | {"variant": variant, "seed": seed, "value": scores[variant]}
            for variant, seed in product(TWINS, SEEDS)
        ]

    budgets = [row for probe, scores in WITHIN_64.items() for row in rows(scores, probe=probe, budget=64)]
    tables = {"metrics": rows(AS_TRAINED, probe="native"), "budgets": budgets}
    plans = [plan_of(TWINS, SEEDS) | {"twins": TWINS, "depth_one": "shallow"} | plan]
    summary = judged(plans, tables, depths={"deq": deq_depth, "fixed": 8, "shallow": 1})
    return summary.tables["contrasts"].to_pylist()


def test_without_budgets_the_models_run_as_trained():
    depth, equilibrium = contrasts()
    assert (depth["effect"], equilibrium["effect"]) == pytest.approx((0.10, 0.05))
    assert equilibrium["verdict"] != "untestable"


def test_a_deq_that_iterates_longer_is_compared_at_an_equal_budget_or_not_at_all():
    assert contrasts(deq_depth=20)[1]["verdict"] == "untestable"
    depth, equilibrium = contrasts(deq_depth=20, equal_budget=64)
    assert (depth["effect"], equilibrium["effect"]) == pytest.approx((0.10, -0.20))
    assert equilibrium["verdict"] != "untestable"


@pytest.mark.parametrize(("baseline", "effect", "claim"), [("shallow", 0.70, "mine"), ("fixed", 0.10, None)])
def test_depth_takes_the_budget_of_a_hypothesis_on_its_own_pair(baseline, effect, claim):
    stated = {"mine": hypothesis(variant="deq", baseline=baseline, budget=64)}
    depth, _ = contrasts(equal_budget=64, hypotheses=stated)
    assert (depth["effect"], depth["claim"]) == (pytest.approx(effect), claim)
