"""A label at each position, where the positions have any number of axes."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from deqlab.analysis.predictions import Answers, constant_control
from deqlab.core.errors import InputError
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.models.checks.interface import check_cell
from deqlab.models.convolution2d import Convolution2dCell
from deqlab.planning.config_files import load_config
from deqlab.problem import Problem
from deqlab.stages.preflight import check_experiment
from deqlab.tasks.arrays import Arrays
from deqlab.tasks.checks import Seen, check_examples
from deqlab.tasks.examples import Examples
from deqlab.tasks.prefix_sums import PrefixSums
from deqlab.tasks.targets import UNSCORED

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(40, 2, 5, 6))
LABELS = RNG.choice(np.array([0, 3, 7, 255], dtype=np.uint8), (40, 5, 6))
# Its loss and scores are those that every task inherits.
TASK = PrefixSums()


@pytest.fixture
def arrays(tmp_path):
    def build(x=IMAGES, y=LABELS, **options):
        np.savez(tmp_path / "a.npz", x=x, y=y)
        task = Arrays(source=str(tmp_path / "a.npz"), **{"kind": "segmentation", "unscored": 255} | options)
        check_examples(task.probe_batch("all"), task.problem())
        return task

    return build


@pytest.mark.parametrize("positions", [(7,), (3, 4), (2, 3, 4)])
def test_the_loss_and_scores_are_those_of_each_example_s_scored_positions(positions):
    torch.manual_seed(0)
    outputs = torch.randn(5, *positions, 3)
    targets = torch.randint(3, (5, *positions))
    targets[0] = outputs[0].argmax(-1)
    targets[torch.rand(targets.shape) < 0.3] = UNSCORED
    batch = Examples(torch.zeros(5, 1, *positions), targets)
    check_examples(batch, Problem("segmentation", (1, *positions), 3))
    losses, scores, confidence = (
        TASK.loss(outputs, targets),
        TASK.score(outputs, batch),
        TASK.classify(outputs, batch)[1],
    )
    for index, labels in enumerate(targets):
        logits, labels = outputs[index][labels >= 0], labels[labels >= 0]
        right = logits.argmax(1) == labels
        assert losses[index] == pytest.approx(functional.cross_entropy(logits, labels).item())
        assert scores["token_accuracy"][index] == pytest.approx(right.float().mean().item())
        assert scores["accuracy"][index] == right.all()
        assert confidence[index] == pytest.approx(logits.softmax(1).amax(1).mean().item())
    assert scores["accuracy"].tolist() == [True, False, False, False, False]


def test_a_class_stored_as_a_byte_is_not_taken_for_unscored():
    outputs, targets = torch.zeros(1, 2, 2, 200), torch.tensor([[[0, 0], [0, 256 + UNSCORED]]], dtype=torch.uint8)
    assert TASK.score(outputs, Examples(outputs, targets))["token_accuracy"] == 0.75


@pytest.mark.parametrize(
    ("inputs", "targets", "cause"),
    [
        ((2, 1, 3, 4), torch.zeros(2, 4, 3), r"one label at each position: \(2, 3, 4\)"),
        ((2, 1, 3, 4), torch.full((2, 3, 4), 2), "include 2"),
        ((2, 1, 3, 4), torch.full((2, 3, 4), UNSCORED), "without any scored position"),
        ((2, 4), torch.zeros(2, 4), "an axis for the channels"),
    ],
)
def test_examples_that_do_not_fit_are_refused(inputs, targets, cause):
    with pytest.raises(ValueError, match=cause):
        check_examples(Examples(torch.zeros(inputs), targets.long()), Problem("segmentation", inputs[1:], 2))


@pytest.mark.parametrize(("metric", "constant"), [("accuracy", 2 / 3), ("token_accuracy", (1 + 1 + 1 / 3) / 3)])
def test_a_constant_answer_is_found_whichever_positions_are_scored(metric, constant):
    targets = torch.tensor([[[0, 0], [0, UNSCORED]], [[UNSCORED, 0], [0, 0]], [[UNSCORED, 0], [1, 1]]])
    outputs, batch, answers = torch.tensor([1.0, 0]).expand(3, 2, 2, 2), Examples(torch.zeros(3, 1), targets), Answers()
    scores = {"accuracy": TASK.score(outputs, batch)[metric].double(), "diverged": torch.zeros(3)}
    answers.add(outputs, batch, scores)
    found = constant_control([(answers, scores)])
    assert [found["value"], found["constant"], found["commonest_share"]] == pytest.approx([constant, constant, 1])
    assert answers.predictions[0].tolist() == [0, 0, 0, UNSCORED]


def test_arrays_keep_each_label_at_its_position(arrays):
    task = arrays(standardise="none")
    assert task.problem() == Problem("segmentation", (2, 5, 6), 3)
    test = task.examples("test", "all")
    for inputs, targets in zip(test.inputs, test.targets, strict=True):
        stored = LABELS[np.abs(IMAGES - inputs.numpy()).sum((1, 2, 3)).argmin()]
        assert targets.tolist() == [[{0: 0, 3: 1, 7: 2, 255: UNSCORED}[label] for label in row] for row in stored]
    assert Seen([task.examples("train", "all")]).overlap(test) == (0, 8)
    assert Seen([test]).overlap(test) == (8, 8)


def test_arrays_take_masks_and_inputs_with_or_without_a_channel_axis(arrays):
    assert arrays(IMAGES[:, 0], LABELS > 0).problem() == Problem("segmentation", (1, 5, 6), 2)
    assert arrays(IMAGES, LABELS[:, None]).examples("test", "all").targets.shape == (8, 5, 6)
    assert arrays(IMAGES[:, :1], LABELS[:, None]).problem() == Problem("segmentation", (1, 5, 6), 3)


def test_arrays_count_positions_unless_all_must_be_right(arrays):
    batch, outputs = Examples(torch.zeros(1, 1), torch.tensor([[[0, 0], [1, UNSCORED]]])), torch.zeros(1, 2, 2, 3)
    assert arrays().score(outputs, batch)["accuracy"] == pytest.approx(2 / 3)
    assert not arrays(all_or_nothing=True).score(outputs, batch)["accuracy"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"x": IMAGES.transpose(0, 2, 3, 1)}, r"\(examples, channels, \*positions\)"),
        ({"y": LABELS[:, 0, 0]}, r"\(examples, channels, \*positions\)"),
        ({"y": LABELS / 2}, "whole numbers"),
        ({"y": np.where(np.arange(40)[:, None, None] == 9, 255, LABELS)}, r"y\[9\] is wholly unscored"),
        ({"kind": None}, "kind: segmentation"),
    ],
)
def test_arrays_that_could_be_misread_are_refused(arrays, given, cause):
    with pytest.raises((InputError, ValueError), match=cause):
        arrays(**given)


@pytest.mark.parametrize("mask_channel", [None, 1])
def test_the_cell_keeps_the_promises_of_its_interface_at_any_size(mask_channel):
    problem = Problem("segmentation", (2, 5, 6), 3)
    cell = Convolution2dCell(problem, width=4, mask_channel=mask_channel)
    assert check_cell(cell, problem, torch.randn(2, 2, 7, 3).relu()).shape == (2, 7, 3, 3)


def test_nothing_passes_through_masked_pixels():
    cell, inputs = Convolution2dCell(Problem("segmentation", (2, 3, 5), 2), mask_channel=0), torch.rand(2, 2, 3, 5) + 1
    inputs[:, 0, :, 2] = 0
    inputs[1, :, :, :2] = inputs[0, :, :, :2]
    injected, z = cell.embed(inputs), torch.randn(2, 3, 5, 16)
    z[1, :, :2] = z[0, :, :2]
    for _ in range(3):
        z = cell(z, *injected)
    torch.testing.assert_close(z[0, :, :2], z[1, :, :2])
    assert not z[:, :, 2].any()
    assert not torch.allclose(z[0, :, 3], z[1, :, 3])


def test_a_mask_that_standardising_would_remove_is_refused(arrays):
    images = IMAGES * (LABELS != 255)[:, None]
    for standardise, refused in ((None, True), ("none", False)):
        task = arrays(images, standardise=standardise)
        experiment = {
            "task": {"class": "deqlab.tasks.arrays:Arrays", **task.model_dump(exclude_unset=True)},
            "cell": {"class": "deqlab.models.convolution2d:Convolution2dCell", "mask_channel": 0},
            "variants": ["shallow"],
            "train_levels": ["all"],
            "test_levels": ["all"],
        }
        result = check_experiment(load_config([DEFAULT_CONFIG], {"run": ["x"], "experiments": {"x": experiment}}), "x")
        assert ["`standardise: none`" in mistake for mistake in result.mistakes] == [True] * refused
    cell, batch = Convolution2dCell(task.problem(), mask_channel=0), task.probe_batch("all")
    assert torch.equal(cell.real_positions(batch.inputs), batch.targets != UNSCORED)
