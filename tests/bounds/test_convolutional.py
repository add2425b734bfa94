import math

import pytest
import torch
from pydantic import ValidationError
from scipy.fft import dctn
from torch.distributions import Normal, kl_divergence

from deqlab.bounds.certificate import certify, certify_with_controls
from deqlab.bounds.confidence import pac_bayes_bound
from deqlab.bounds.convolutional import ConvolutionalCell, CosineBlock
from deqlab.config.certificate import Certificate
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.mnist import Mnist
from deqlab.training.checkpoint import Checkpoint
from tests.support.problems import equilibrium

CPU = torch.device("cpu")


def recipe(**changes):
    settings = {"architecture": "convolutional", "prior": "data_free", "width": 8, "convolution": {"rotations": 4}}
    return Certificate(**settings | {"train": {"lr": 0.1, "steps": 6, "batch_size": 32}, "draws": 10} | changes)


@pytest.fixture(scope="module")
def digits():
    task = Mnist(max_test=100)
    return task.examples("train", 0), task.examples("test", 0), 10


@torch.no_grad()
def test_kernels_are_gaussian_in_scipys_cosine_basis_with_the_kl_that_is_charged():
    block = CosineBlock((2,), (4, 3), highest=5, scale=0.5, noise=None)
    block.log_scales.normal_(0, 3)
    block.log_ratio.normal_(-1, 0.3)
    grid = (block.scales() / 0.5).log() / 0.15
    torch.testing.assert_close(grid, grid.round().clamp(-16, 15), atol=1e-4, rtol=0)

    drawn = torch.stack([block.draw() for _ in range(4000)])
    coefficients = torch.tensor(dctn(drawn.numpy(), axes=(2, 3), norm="ortho")).flatten(2)
    measured = kl_divergence(Normal(coefficients.mean(0), coefficients.std(0)), Normal(0, block.scales())).sum()
    assert block.kl().item() == pytest.approx(measured.item(), rel=0.02)


@torch.no_grad()
def test_the_moments_that_training_uses_are_those_of_drawn_heads():
    cell, state = ConvolutionalCell((1, 12, 16), 3, recipe(), is_recurrent=False), torch.rand(2, 8, 3, 4)
    logits = torch.stack([cell.draw() or cell.readout(state) for _ in range(2000)])
    means, variances = cell.logit_moments(state)
    assert ((logits.mean(0) - means) / variances.sqrt()).abs().max() < 0.1
    torch.testing.assert_close(logits.var(0), variances, rtol=0.12, atol=0)


def test_turning_the_image_turns_the_equilibrium():
    cell, images = ConvolutionalCell((3, 16, 16), 3, recipe(), is_recurrent=True), torch.rand(2, 3, 16, 16)
    cell.draw()
    upright, turned = (Network(cell, equilibrium(1e-6)).settle(each) for each in (images, images.rot90(1, (2, 3))))
    assert upright.converged.all()
    expected = upright.state.unflatten(1, (2, 4)).roll(1, 2).flatten(1, 2).rot90(1, (2, 3))
    torch.testing.assert_close(turned.state, expected, atol=1e-4, rtol=0)


def test_every_scale_that_training_could_pick_is_paid_for(digits, device):
    settings = recipe(width=16, train={"lr": 0.1, "steps": 150, "batch_size": 64, "schedule": "cosine"}, draws=200)
    result = certify(settings.model_copy(update={"examples_per_draw": 8}), *digits, equilibrium(1e-2), device).result
    # Frequencies 0 to 5 in U, and 0 to 4 in W and the head. The biases have one scale.
    delta = 0.025 / 100 / 32 ** (6 + 5 + 5 + 1)
    assert math.log(result["delta_pac_bayes"]) == pytest.approx(math.log(delta))
    upper = pac_bayes_bound(result["empirical_error_upper"], result["kl"], len(digits[0]), delta)
    assert result["test_error"] < result["certificate"] == pytest.approx(upper)
    assert result["certificate"] < 0.8
    assert result["converged"] > 0.9


def test_the_controls_are_certificates_of_their_own_without_recurrence(digits):
    enough = {"draws": 100, "examples_per_draw": 4, "train": {"lr": 0.1, "steps": 40, "batch_size": 32}}
    settings = recipe(tuned_depth_one={"width": 4}, **enough)
    result = certify_with_controls(settings, *digits, equilibrium(1e-2), CPU)
    same, tuned = (certify(each, *digits, FixedDepth(1), CPU).result for each in (settings, recipe(width=4, **enough)))
    assert result["depth_one_certificate"] == same["certificate"] != result["certificate"]
    assert result["tuned_depth_one_certificate"] == tuned["certificate"] != same["certificate"]
    assert result["n_params"] - same["n_params"] == 2 * 2 * 4 * 9


def test_a_resumed_certificate_is_the_same(digits, tmp_path):
    class Interrupted(Checkpoint):
        def save(self, tensors, progress, **header):
            super().save(tensors, progress, **header)
            if progress["step"] == 3 and "posterior" in self.path.name:
                raise KeyboardInterrupt

    learned = {"prior": "learned", "prior_train": {"steps": 5}, "convolution": {"jitter": 0.1}}
    arguments = recipe(**learned, train={"steps": 30, "lr": 1e-3, "batch_size": 8}), *digits, equilibrium(1e-2), CPU
    with pytest.raises(KeyboardInterrupt):
        certify(*arguments, lambda name: Interrupted(tmp_path / f"{name}.safetensors", 0))
    resumed = certify(*arguments, lambda name: Checkpoint(tmp_path / f"{name}.safetensors", 0)).result
    assert resumed == certify(*arguments).result
    assert resumed["delta_pac_bayes"] == 0.025 / 100


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"width": 6}, "multiple of convolution.rotations"),
        ({"features": "edges"}, "takes pixels"),
        ({"tuned_depth_one": {"widht": 4}}, "tuned_depth_one.widht: unknown key"),
        ({"tuned_depth_one": {"delta": 0.5}}, "would not be comparable"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(changes, message):
    with pytest.raises(ValidationError, match=message):
        recipe(**changes)
