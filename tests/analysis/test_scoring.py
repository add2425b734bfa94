"""A user's metrics, a model's predictions beside the best constant, and weights that pose as several seeds."""

import math

import pytest
import torch
from safetensors.torch import save_file
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import mean_squared_error

from deqlab.analysis.predictions import Answers, commonest_prediction, constant_control
from deqlab.analysis.scoring import mean_of
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.models.dense import DenseCell
from deqlab.planning.config_files import load_config
from deqlab.problem import Problem
from deqlab.stages.preflight import check_experiment
from deqlab.tasks.examples import Examples
from deqlab.tasks.targets import UNSCORED, position_scores, regression_scores, standardised
from deqlab.tasks.task import Task


class Own(Task):
    scored: str = "fine"
    modelled: str = "also_fine"

    def problem(self):
        return Problem("classification", (2,), 2)

    def examples(self, split, level):
        inputs = torch.randn(8, 2, generator=torch.Generator().manual_seed(len(split)))
        return Examples(inputs, (inputs[:, 0] > 0).long())

    def score(self, outputs, batch):
        return super().score(outputs, batch) | {self.scored: outputs[:, 0]}

    def score_with_model(self, predict, examples):
        return {self.modelled: predict(examples.inputs)[:, 0]}


def first(outputs, batch):
    return outputs[:, 0]


def whole(outputs, batch):
    return outputs


def mistakes(task=(), variants=(), **settings):
    """Return what the preflight finds wrong with an experiment on `Own`."""
    settings |= {
        "task": {"class": f"{__name__}:Own", **dict(task)},
        "train_levels": [0],
        "test_levels": [0, 1],
        "gram": None,
    }
    config = load_config([DEFAULT_CONFIG], {"run": ["x"], "variants": dict(variants), "experiments": {"x": settings}})
    return " ".join(check_experiment(config, "x").mistakes)


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ({"task": {"scored": "loss"}}, ["x.task", "score()", "`loss`"]),
        ({"task": {"scored": "alignment"}}, ["x.task", "`alignment`"]),
        ({"task": {"modelled": "iterations"}}, ["x.task", "score_with_model()", "`iterations`"]),
        *(
            ({"metrics": {name: f"{__name__}:first"}}, ["x.metrics", f"`{name}`"])
            for name in ("loss", "accuracy", "also_fine")
        ),
        ({"metrics": {"mine": f"{__name__}:whole"}}, ["x.metrics", "`mine`", "one value per example"]),
        ({"metrics": {"mine": f"{__name__}:absent"}}, ["x.metrics", ":absent"]),
    ],
)
def test_a_metric_that_would_be_replaced_or_cannot_work_is_refused_at_start_up(settings, parts):
    found = mistakes(**settings)
    assert [part for part in parts if part not in found] == []


def test_a_warm_up_that_outlasts_the_epochs_is_refused_at_start_up():
    train = {"epochs": 3, "batch_size": 4}
    assert "has only 6 updates" in mistakes(train=train | {"warmup_steps": 6})
    assert not mistakes(train=train | {"warmup_steps": 5})


def test_a_metric_must_name_a_function():
    assert mistakes(metrics={"mine": f"{__name__}:first"}) == ""
    with pytest.raises(InputError, match=r"x\.metrics\.mine: .*module:name"):
        mistakes(metrics={"mine": "metrics.py"})


@pytest.mark.parametrize(
    ("minus", "cause"),
    [
        ({"variant": "deq", "baseline": "fixed"}, "always be zero"),
        ({"variant": "deq", "baseline": "fixed", "probe": "native"}, "always be zero"),
        ({"variant": "deq", "baseline": "fixed", "probe": "longer"}, "minus.probe.*longer"),
        ({"variant": "deq", "baseline": "deq"}, "minus.*must differ"),
        ({"variant": "deq", "baseline": "shallow"}, "minus.baseline.*shallow"),
    ],
)
def test_a_minus_that_cannot_be_judged_is_refused(minus, cause):
    with pytest.raises(InputError, match=cause):
        mistakes(hypotheses={"mine": {"variant": "deq", "baseline": "fixed", "above": 0, "minus": minus}})


def test_one_model_saved_for_two_seeds_is_refused(tmp_path):
    models = [DenseCell(Own().problem(), width=4).state_dict() for _ in range(3)]
    for seed, weights in enumerate(models):
        save_file(weights, tmp_path / f"{seed}.safetensors")
    settings = {
        "cell": {"class": "deqlab.models.dense:DenseCell", "width": 4},
        "variants": {"deq": {"weights": str(tmp_path / "{seed}.safetensors")}},
    }
    assert mistakes(**settings) == ""
    save_file(models[0], tmp_path / "2.safetensors", metadata={"seed": "2"})
    assert all(part in mistakes(**settings) for part in ("variants.deq.weights", "2.safetensors", "0.safetensors"))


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
