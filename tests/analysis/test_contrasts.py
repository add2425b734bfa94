"""What depth adds and what the equilibrium adds: which scores each difference is taken from."""

from itertools import product

import pytest

from deqlab.experiments.shift.plan import gradient_reach
from tests.support.judging import hypothesis, judged, plan_of

SEEDS = range(4)
POLICIES = {"deq": "equilibrium", "fixed": "fixed", "shallow": "fixed"}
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
            for variant, seed in product(POLICIES, SEEDS)
        ]

    budgets = [row for probe, scores in WITHIN_64.items() for row in rows(scores, probe=probe, budget=64)]
    tables = {"metrics": rows(AS_TRAINED, probe="native"), "budgets": budgets}
    outcomes = {"deq": {"depth": deq_depth}, "fixed": {"depth": 8}, "shallow": {"depth": 1}}
    return judged([plan_of(POLICIES, SEEDS, matched=POLICIES, depth_one="shallow", **plan)], tables, outcomes=outcomes)[
        "contrasts"
    ]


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


@pytest.mark.parametrize(
    ("of_the_deq", "steps", "baseline"),
    [
        (None, 6, "fixed"),
        ({"method": "implicit"}, 6, "fixed"),
        ({"method": "phantom", "steps": 6}, 6, "short"),
        ({"method": "jacobian_free"}, 1, "short"),
        ({"method": "phantom", "steps": 3}, 6, None),
    ],
)
def test_the_fixed_depth_has_the_deqs_gradient(of_the_deq, steps, baseline):
    policies, accuracy = (
        {"deq": "equilibrium", "fixed": "fixed", "short": "fixed"},
        {"deq": 0.6, "fixed": 0.9, "short": 0.5},
    )
    place = {"experiment": "x", "metric": "accuracy", "level": 1, "in_distribution": False, "n": 100, "probe": "native"}
    rows = [place | {"variant": name, "seed": seed, "value": accuracy[name]} for name, seed in product(policies, SEEDS)]
    gradients = {"deq": of_the_deq, "fixed": None, "short": {"method": "truncated", "steps": steps}}
    reach = {name: gradient_reach(gradient) for name, gradient in gradients.items()}
    plan, outcomes = (
        plan_of(policies, SEEDS, matched=policies, gradients=reach),
        {name: {"depth": 8} for name in policies},
    )
    (row,) = judged([plan], {"metrics": rows}, outcomes=outcomes)["contrasts"]
    if baseline:
        assert (row["baseline"], row["effect"]) == (baseline, pytest.approx(0.6 - accuracy[baseline]))
    assert (row["verdict"] == "untestable") == (baseline is None)
