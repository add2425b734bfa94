"""What a plain subclass of Task gets for each kind of problem."""

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from torch.nn import functional

from deqlab.config.base import describe_error
from deqlab.problem import Problem
from deqlab.tasks.checks import check_examples, checked_probe
from deqlab.tasks.copy import SequenceCopy
from deqlab.tasks.ellipses import Ellipses
from deqlab.tasks.examples import Examples
from deqlab.tasks.own_images import OwnImages
from deqlab.tasks.prefix_sums import PrefixSums
from deqlab.tasks.rewrite import SymbolicRewrite
from deqlab.tasks.targets import UNSCORED
from deqlab.tasks.task import Task

CLASSES, NUMBERS, TAGS = Problem("classification", (2,), 3), Problem("regression", (2,), 1), Problem("tagging", (3,), 2)
POINTS, LABELS, TOKENS = torch.ones(2, 2), torch.tensor([0, 2]), torch.tensor([[1, 2], [2, 1]])


def plain_task(problem, make=None):
    class Plain(Task):
        def problem(self):
            assert problem, "a job that scores may not have the source"
            return problem

        def examples(self, split, level):
            return make(int(level))

    return Plain()


@pytest.mark.parametrize("shape", [(5,), (5, 1), (5, 3)])
def test_regression_is_scored_by_its_errors_without_asking_for_the_problem(shape):
    task, targets = plain_task(None), torch.randn(shape)
    outputs = targets.view(5, -1) - 2
    scores = task.score(outputs, Examples(torch.ones(5, 2), targets)) | {"loss": task.loss(outputs, targets)}
    for name, expected in (("squared_error", 4), ("absolute_error", 2), ("loss", 4)):
        assert scores.pop(name).tolist() == pytest.approx([expected] * 5)
    assert not scores


def test_the_headline_and_gram_statistics_follow_the_kind():
    assert [plain_task(problem).headline() for problem in (CLASSES, TAGS, NUMBERS)] == ["accuracy"] * 2 + [
        "squared_error"
    ]
    assert [plain_task(problem).gram_obstacle() is None for problem in (CLASSES, TAGS, NUMBERS)] == [True, True, False]


def test_soft_labels_are_classes_and_shares_may_be_numbers():
    outputs, shares = torch.randn(4, 3), torch.randn(4, 3).softmax(1)
    torch.testing.assert_close(plain_task(CLASSES).loss(outputs, shares), -(shares * outputs.log_softmax(1)).sum(1))
    regression = plain_task(Problem("regression", (2,), 3))
    torch.testing.assert_close(regression.loss(outputs, shares).mean(), functional.mse_loss(outputs, shares))


def test_several_lengths_are_padded_and_the_padding_is_not_scored():
    task = plain_task(None, lambda length: Examples(*torch.ones(2, 1, length, dtype=torch.uint8)))
    mixed = task.mixture("train", [2, 4])
    batch = task.collate(mixed)
    assert batch.inputs.tolist() == [[1, 1, 0, 0], [1, 1, 1, 1]]
    assert task.collate(mixed[:1]).targets.tolist() == [[1, 1]]
    ones = torch.tensor([[0.8, 0.8, 0.01, 0.01], [0.8, 0.8, 0.8, 0.4]])
    outputs = torch.stack([1 - ones, ones], 2).log()
    scores = task.score(outputs, batch)
    assert (scores["accuracy"].tolist(), scores["token_accuracy"].tolist()) == ([True, False], [1, 0.75])
    assert task.loss(outputs, batch.targets).tolist() == pytest.approx([-np.log(0.8), -np.log(0.8**3 * 0.4) / 4])
    assert task.classify(outputs, batch)[1].tolist() == pytest.approx([0.8, 0.75])


def test_scored_zeros_are_not_trimmed():
    zeros = torch.zeros(2, 3, dtype=torch.int64)
    assert plain_task(None).collate(Examples(zeros, zeros)).inputs.shape == (2, 3)


def test_shapes_that_cannot_be_padded_are_refused():
    task = plain_task(CLASSES, lambda length: Examples(torch.ones(2, length), LABELS))
    with pytest.raises(ValueError, match=r"shape.*levels.*\(2,\).*\(3,\)"):
        task.mixture("train", [2, 3])


@pytest.mark.parametrize(
    ("problem", "inputs", "targets", "message"),
    [
        (CLASSES, POINTS.double(), LABELS, "inputs are torch.float64"),
        (CLASSES, POINTS.numpy(), LABELS, "inputs are a numpy.ndarray"),
        (CLASSES, POINTS / 0, LABELS, "inputs hold NaN or infinity"),
        (CLASSES, POINTS[:, :1], LABELS, r"inputs have shape \(1,\) each"),
        (CLASSES, POINTS, LABELS[:1], "2 inputs but 1 targets"),
        (CLASSES, POINTS, LABELS.float(), "classes must be torch.int64"),
        (CLASSES, POINTS, LABELS + 1, "targets include 3"),
        (CLASSES, POINTS, LABELS[:, None], "one class per example"),
        (NUMBERS, POINTS, LABELS, "targets are torch.int64"),
        (NUMBERS, POINTS, POINTS, r"targets have shape \(2, 2\)"),
        (TAGS, POINTS, TOKENS - 1, "needs integer tokens"),
        (TAGS, TOKENS + 1, TOKENS - 1, "tokens include 3"),
        (TAGS, TOKENS - 1, TOKENS - 1, "which is padding"),
        (TAGS, TOKENS, TOKENS, "targets include 2"),
        (TAGS, TOKENS, LABELS, "one label at each position"),
        (TAGS, TOKENS, torch.tensor([[0, 1], [UNSCORED] * 2]), "without any scored position"),
    ],
)
def test_wrong_examples_are_blamed_on_the_task(problem, inputs, targets, message):
    with pytest.raises(ValueError, match=f"^the task.*{message}"):
        checked_probe(plain_task(problem, lambda _: Examples(inputs, targets)), problem, 0)


def test_a_custom_loss_frees_the_targets_and_a_shift_frees_the_shape():
    for examples, freedom in (
        (Examples(POINTS, POINTS), "custom_loss"),
        (Examples(torch.ones(2, 5), LABELS), "shifted"),
    ):
        check_examples(examples, CLASSES, **{freedom: True})
        with pytest.raises(ValueError, match="shape"):
            check_examples(examples, CLASSES)


@pytest.mark.parametrize("task", [SequenceCopy(), SymbolicRewrite(), PrefixSums(), Ellipses(size=8, angles=4, beams=9)])
def test_built_in_tasks_pass_the_check(task):
    assert len(checked_probe(task, task.problem(), 3)) == 2


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (SequenceCopy, {"train_size": 10**12}),
        (SymbolicRewrite, {"length": 10**9}),
        (PrefixSums, {"test_size": 10**12}),
        (Ellipses, {"size": 100_000}),
        (Ellipses, {"angles": 10**6}),
        (Ellipses, {"beams": 4000, "angles": 4000, "train_size": 1, "test_size": 1}),
        (Ellipses, {"train_size": 10**7}),
        (OwnImages, {"size": 100_000, "source": "."}),
    ],
)
def test_a_size_past_its_limit_is_refused_by_name(kind, options):
    with pytest.raises(ValidationError) as caught:
        kind(**options)
    assert next(iter(options)) in describe_error(caught.value)


def test_sizes_and_lengths_are_limited_together():
    with pytest.raises(ValueError, match="Lower train_size or the level"):
        SequenceCopy(train_size=10**7).probe_batch(1000)
