"""A verdict says when its two sides differ in compute."""

import json

import pytest

from deqlab.experiments.shift.hypotheses import Hypothesis
from tests.support.judging import judged, plan_of

SEEDS = [0, 1, 2]


def notes(train_flops=(100, 100), iterations=(4, 4), budget=None, has_costs=True):
    """Both models make 4 calls of 10 FLOPs in distribution, and spend 10 more outside the cell."""
    rows = {"metrics": [], "budgets": [], "costs": []}
    for seed in SEEDS:
        for variant, trained, calls in zip("ab", train_flops, iterations, strict=True):
            model = {"experiment": "x", "variant": variant, "seed": seed}
            costs = {"train_flops": trained, "test_flops": 50, "test_calls": 4, "call_flops": 10}
            rows["costs"] += [model | costs] * has_costs
            place = model | {"probe": "native", "level": 1, "in_distribution": False, "n": 10}
            for metric, value, within_budget in (("accuracy", 0.5, 0.5), ("iterations", calls, 2)):
                rows["metrics"].append(place | {"metric": metric, "value": value})
                rows["budgets"].append(place | {"metric": metric, "value": within_budget, "budget": 2})
    hypothesis = Hypothesis(variant="a", baseline="b", metric="accuracy", above=0, budget=budget)
    (claim,) = judged([plan_of("ab", SEEDS, hypotheses={"h": hypothesis})], rows)["claims"]
    found = {
        each["code"]: each["values"]["flops"] for each in json.loads(claim["reason_data"]) if "compute" in each["code"]
    }
    return found, claim["reason"]


@pytest.mark.parametrize("given", [{"train_flops": (125, 100)}, {"train_flops": (None, 900)}, {"has_costs": False}])
def test_nothing_is_said_up_to_a_quarter_or_without_costs(given):
    assert notes(**given)[0] == {}


def test_either_side_may_have_had_more_training():
    assert notes(train_flops=(126, 100))[0] == {"unequal_training_compute": [126, 100]}
    assert "b has 2.2 times the training compute of a" in notes(train_flops=(100, 220))[1]


def test_the_test_compute_is_that_of_the_scores_compared():
    assert notes(iterations=(9, 4))[0] == {"unequal_test_compute": [100, 50]}
    assert notes(iterations=(9, 4), budget=2)[0] == {}
