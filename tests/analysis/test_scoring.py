"""Means of per-example scores, and a model's predictions beside the best constant."""

import math

import pytest
import torch
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import mean_squared_error

from deqlab.analysis.predictions import Answers, commonest_prediction, constant_control
from deqlab.analysis.scoring import mean_of
from deqlab.tasks.examples import Examples
from deqlab.tasks.targets import UNSCORED, position_scores, regression_scores, standardised


@pytest.mark.parametrize(
    ("metric", "diverged", "expected"),
    [
        ("recall", [0, 0, 0], (0.5, 2)),
        ("recall", [1, 0, 0], (0.5, 2)),
        ("recall", [0, 1, 0], (math.nan, 3)),
        ("alignment", [0, 0, 0], (math.nan, 3)),
    ],
)
def test_nan_leaves_an_example_out_unless_the_model_failed_on_it(metric, diverged, expected):
    scores = {metric: torch.tensor([1, math.nan, 0]), "diverged": torch.tensor(diverged), "loss": torch.zeros(3)}
    assert mean_of(scores, metric) == pytest.approx(expected, nan_ok=True)


def answered(outputs, targets, scores):
    answers = Answers()
    answers.add(outputs, Examples(targets, targets), scores)
    return answers, {name: values.double() for name, values in scores.items()} | {"diverged": torch.zeros(len(targets))}


@pytest.mark.parametrize("soft", [False, True])
def test_the_best_constant_class_is_one_for_all_levels(soft):
    labels = [torch.tensor([0, 0, 0, 0]), torch.tensor([1, 1, 1, 1, 1, 1])]
    levels = [
        answered(torch.eye(2)[own], torch.eye(2)[own] if soft else own, {"accuracy": torch.ones(len(own))})
        for own in labels
    ]
    every = torch.cat(labels)
    found = constant_control(levels)
    assert (found["value"], found["constant"]) == (1, DummyClassifier().fit(every, every).score(every, every))
    assert levels[1][0].predictions.tolist() == [[1]] * 6


def test_only_a_classifier_has_a_commonest_prediction():
    targets, scores = torch.tensor([0, 1, 2, 2]), {"accuracy": torch.ones(4)}
    found = commonest_prediction(*answered(torch.eye(3)[[1, 1, 1, 2]], targets, scores))
    assert found == {"prediction": 1, "share": 0.75, "n": 4}
    close_enough, sequences = torch.full((4, 1), 0.5), targets.repeat(2, 1).T
    assert commonest_prediction(*answered(close_enough, close_enough, scores)) is None
    assert commonest_prediction(*answered(torch.eye(3)[sequences], sequences, scores)) is None


def test_a_regression_is_kept_and_compared_in_its_own_units():
    values = 50 + 10 * torch.randn(40, 2, generator=torch.Generator().manual_seed(0))
    outputs, targets = torch.zeros(40, 2), standardised(values, 45, 10)
    answers, scores = answered(outputs, targets, regression_scores(outputs, targets))
    assert answers.predictions.unique().tolist() == [45]
    found = constant_control([(answers, scores)])
    assert found["constant"] == pytest.approx(
        mean_squared_error(values, DummyRegressor().fit(values, values).predict(values))
    )
    assert (found["commonest_share"], found["value"] > found["constant"]) == (1, True)


def test_sequences_of_two_lengths_keep_their_scored_tokens():
    answers = Answers()
    for targets in (torch.tensor([[UNSCORED, 1]]), torch.tensor([[0, 1, 0]])):
        outputs = torch.eye(2)[torch.ones_like(targets)]
        answers.add(outputs, Examples(targets, targets), position_scores(outputs, targets))
    assert answers.predictions.tolist() == [[UNSCORED, 1, UNSCORED], [1, 1, 1]]


def test_a_task_that_decides_in_its_own_way_gets_no_control():
    outputs, targets = torch.tensor([[0.9, 0.1], [0.6, 0.4]]), torch.tensor([0, 1])
    assert constant_control([answered(outputs, targets, {"accuracy": (outputs[:, 1] > 0.3) == targets})]) is None
