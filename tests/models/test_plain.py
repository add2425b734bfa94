"""Ordinary modules as baselines."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy import optimize, special
from torch import nn
from torch.nn import functional

import deqlab
from deqlab.analysis.scoring import score_examples
from deqlab.config.training import Training
from deqlab.experiments.shift.variants import POLICIES
from deqlab.models.checks.interface import check_plain
from deqlab.models.plain import PlainCell
from deqlab.models.storage import Blueprint, load_foreign_weights, save_network
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from tests.support.cells import Net
from tests.support.unlike_ours import Signs

TASK = Signs()
OURS = "deqlab.models.baselines"
MODELS = [
    {"class": f"{OURS}:MLP", "width": 8, "dropout": 0.2, "batch_norm": True},
    {"class": f"{OURS}:CNN", "width": 2, "dropout": 0.2},
    {"class": "tests.support.cells:Net", "width": 7},
]


def blueprint(model, problem=None):
    return Blueprint(problem or TASK.problem(), model, {"class": POLICIES["plain"]})


def trained(network, examples, training, *more):
    fit(network, task_objective(network, TASK, training), examples, training, 0, *more)
    return network


def test_the_linear_model_reaches_the_logistic_regression_that_scipy_finds():
    pixels = TASK.examples("train", 0).inputs
    x = np.c_[pixels.flatten(1).numpy() / 127.5 - 1, np.ones(len(pixels))]
    y = np.random.default_rng(0).random(len(x)) < special.expit(2 * x[:, 0] - x[:, 5] + 0.5)
    best = optimize.minimize(lambda w: np.mean(np.logaddexp(0, x @ w) - y * (x @ w)), np.zeros(17), tol=1e-9).x
    examples = Examples(pixels, torch.tensor(y).long())
    training = Training(steps=400, lr=0.05, batch_size=len(x), schedule="cosine")
    network = trained(blueprint({"class": f"{OURS}:Linear"}).initialise(0), examples, training)
    actual = network(TASK.collate(examples).inputs).softmax(1)[:, 1].detach()
    np.testing.assert_allclose(actual, special.expit(x @ best), atol=1e-4)


class Interruption(Exception):
    pass


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_dropout_and_batch_norm_resume_bit_for_bit_and_are_stored(model, tmp_path):
    def interrupt(step, _):
        if step == 4:
            raise Interruption

    examples, training, made = TASK.examples("train", 0), Training(steps=7, batch_size=20), blueprint(model)
    unbroken = trained(made.initialise(0), examples, training)
    with pytest.raises(Interruption):
        trained(made.initialise(0), examples, training, Checkpoint(tmp_path / "checkpoint", 0), interrupt)
    resumed = trained(made.initialise(1), examples, training, Checkpoint(tmp_path / "checkpoint", 0))
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    assert {int(count) for name, count in resumed.state_dict().items() if "num_batches" in name} == {7}

    save_network(tmp_path / "model", resumed, made, {})
    inputs = TASK.collate(examples).inputs
    assert torch.equal(deqlab.load_model(tmp_path / "model")(inputs), unbroken.cell.model(inputs))
    assert set(score_examples(resumed, TASK, examples, 50)) == {"accuracy", "loss", "diverged"}


def test_a_modules_own_state_dict_and_our_file_of_it_both_import(tmp_path):
    module, inputs, made = Net(TASK.problem()).eval(), torch.randn(3, 1, 4, 4), blueprint(MODELS[2] | {"width": 5})
    expected = module(inputs)
    save_file(module.state_dict(), tmp_path / "theirs")
    for seed, name in enumerate(("theirs", "ours")):
        network = made.initialise(seed).eval()
        load_foreign_weights(network, tmp_path / name)
        assert torch.equal(network(inputs), expected)
        save_network(tmp_path / "ours", network, made, {})


@pytest.mark.parametrize(
    "problem",
    [Problem("classification", (3, 5, 9), 4), Problem("regression", (7, 1), 2), Problem("segmentation", (2, 5, 3), 4)],
    ids=str,
)
def test_the_cnn_takes_any_image(problem):
    cell = blueprint({"class": f"{OURS}:CNN", "layers": 3}, problem).build().cell
    assert check_plain(cell, problem, torch.randn(2, *problem.input_shape)).shape[-1] == problem.n_outputs


@pytest.mark.parametrize("channels", [1, 3])
def test_the_cnn_is_the_usual_one_in_any_layout(channels):
    model = blueprint({"class": f"{OURS}:CNN", "layers": 1}, Problem("classification", (channels, 7, 6), 4)).build()
    images, (convolution, norm, *_), head = (
        torch.randn(5, channels, 7, 6),
        model.cell.model.blocks,
        model.cell.model.head,
    )
    maps = nn.functional.max_pool2d(norm(convolution(images)).relu(), 2, ceil_mode=True)
    torch.testing.assert_close(model(images), head(maps.flatten(1)))


def test_the_mlp_labels_each_position_from_all_tokens_and_ignores_padding():
    problem = Problem("tagging", (4,), 2)
    network = blueprint({"class": f"{OURS}:MLP", "layers": 1, "positions": 3}, problem).build()
    tokens, (_, first, *_, head) = torch.tensor([[3, 1, 2], [2, 2, 0]]), network.cell.model
    expected = head(first(functional.one_hot(tokens)[..., 1:].flatten(1).float()).relu()).view(2, 3, 2)
    torch.testing.assert_close(check_plain(network.cell, problem, tokens), expected)
    torch.testing.assert_close(network(tokens[1:, :2]), expected[1:, :2])
    with pytest.raises(ValueError, match=r"more tokens than the MLP's `positions` \(3\)"):
        network(torch.ones(1, 4, dtype=torch.int64))
    with pytest.raises(ValueError, match="would see the token that it must predict"):
        blueprint({"class": f"{OURS}:MLP"}, Problem("sequence", (), 4)).build()


def test_the_mlp_labels_each_pixel():
    problem = Problem("segmentation", (2, 5, 3), 4)
    cell = blueprint({"class": f"{OURS}:MLP"}, problem).build().cell
    assert check_plain(cell, problem, torch.randn(2, 2, 5, 3)).shape == (2, 5, 3, 4)


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.scale = function, nn.Parameter(torch.ones(()))

    def forward(self, inputs):
        return self.scale * self.function(inputs)


def one_hot(tokens):
    return functional.one_hot(tokens, 3).float()


@pytest.mark.parametrize(
    ("kind", "function", "message"),
    [
        ("regression", lambda x: x[:, 0], r"shape \(2,\).*\(2, 3\)"),
        ("regression", lambda x: functional.dropout(x, 0.5), "deterministic"),
        ("regression", lambda x: x - x.mean(0), "independently"),
        ("sequence", lambda x: one_hot(x.roll(-1, 1)), "later"),
        ("tagging", lambda x: one_hot(x) - one_hot(x).mean(1, keepdim=True), "padding"),
    ],
)
def test_a_model_that_would_be_scored_wrongly_is_refused(kind, function, message):
    inputs = torch.randn(2, 3) if kind == "regression" else torch.tensor([[1, 2, 1], [2, 2, 1]])
    with pytest.raises(ValueError, match=message):
        check_plain(PlainCell(Calling(function)), Problem(kind, (3,), 3), inputs)
