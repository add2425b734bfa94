"""The known blur and its cells, against scipy."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter, zoom
from scipy.optimize import lsq_linear, nnls

from deqlab.core.errors import InputError
from deqlab.models.deblurring import (
    AdmmCell,
    ClippedMmse,
    ClippedWiener,
    GradientCell,
    LinearMmse,
    PosteriorCell,
    Wiener,
)
from deqlab.models.flops import Meter
from deqlab.models.network import Network
from deqlab.models.storage import Blueprint, load_network, save_network
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.tasks.known_blur import KnownBlur
from deqlab.tasks.mnist import Mnist
from deqlab.training.image_prior import ImagePrior

SIDE, SIGMAS, RIDGE = 7, (0, 0.8, 1.5), 0.02
PROBLEM = Problem("classification", (2, SIDE, SIDE), 3)


def dense_blur(sigma):
    pixels = np.eye(SIDE**2).reshape(-1, SIDE, SIDE)
    return np.stack([gaussian_filter(pixel, sigma, mode="constant").ravel() for pixel in pixels], 1)


@pytest.fixture(scope="module")
def inputs():
    """A batch that mixes three blurs. Negative pixels make the constraint bind."""
    images = np.random.default_rng(0).normal(0.3, 1, (len(SIGMAS), SIDE, SIDE))
    return torch.tensor(np.stack([images, np.multiply.outer(SIGMAS, np.ones((SIDE, SIDE)))], 1))


@pytest.mark.parametrize(("kind", "options", "steps"), [(GradientCell, {}, 1500), (AdmmCell, {"penalty": 0.1}, 150)])
def test_both_cells_settle_at_the_non_negative_least_squares_image(inputs, kind, options, steps):
    network = Network(kind(PROBLEM, ridge=RIDGE, **options).double(), FixedDepth(steps))
    for actual, blurred, sigma in zip(network.settle(inputs).state.relu(), inputs[:, 0], SIGMAS, strict=True):
        stacked = np.vstack([dense_blur(sigma), RIDGE**0.5 * np.eye(SIDE**2)])
        expected, _ = nnls(stacked, np.append(blurred, np.zeros(SIDE**2)))
        assert 0 < np.count_nonzero(expected) < SIDE**2
        np.testing.assert_allclose(actual.flatten(), expected, atol=1e-6)


def test_the_wiener_filter_is_ridge_regression(inputs):
    for actual, blurred, sigma in zip(Wiener(PROBLEM, ridge=RIDGE).restore(inputs), inputs[:, 0], SIGMAS, strict=True):
        blur = dense_blur(sigma)
        expected = np.linalg.solve(blur.T @ blur + RIDGE * np.eye(SIDE**2), blur.T @ blurred.flatten().numpy())
        np.testing.assert_allclose(actual.flatten(), expected, atol=1e-8)


def test_the_clipped_filter_differs_only_where_the_plain_one_is_negative(inputs):
    plain, clipped = (kind(PROBLEM, ridge=RIDGE).restore(inputs).numpy() for kind in (Wiener, ClippedWiener))
    assert plain.min() < 0
    np.testing.assert_array_equal(clipped, np.maximum(plain, 0))


def test_the_mmse_filter_is_the_regression_of_sharp_images_on_their_noisy_blurs(inputs):
    noise, pixels = 0.1, SIDE**2
    sharp = np.random.default_rng(1).random((80, pixels)).cumsum(1) / pixels
    model = LinearMmse(PROBLEM).double().eval()
    model.restore(inputs)  # The filters of the earlier prior must not be kept.
    model.fit_prior(torch.tensor(sharp).view(-1, SIDE, SIDE), noise)
    # Shifting one pixel at a time, up and down, has exactly the first two moments of the task's noise.
    draws = pixels**0.5 * np.vstack([np.eye(pixels), -np.eye(pixels)])
    for restored, blurred, sigma in zip(model.restore(inputs), inputs[:, 0], SIGMAS, strict=True):
        measured = ((sharp @ dense_blur(sigma).T)[:, None] * (1 + noise * draws)).reshape(-1, pixels)
        fitted, *_ = np.linalg.lstsq(np.c_[measured, np.ones(len(measured))], sharp.repeat(len(draws), 0))
        np.testing.assert_allclose(restored.flatten(), np.append(blurred, 1) @ fitted, atol=1e-3)


def test_the_posterior_cell_goes_from_the_clipped_filter_to_the_most_probable_image_in_the_unit_box():
    noise, pixels, random = 0.05, SIDE**2, np.random.default_rng(2)
    sharp = (gaussian_filter(random.normal(size=(400, SIDE, SIDE)), (0, 1, 1)) > 0).reshape(-1, pixels).astype(float)
    exact = np.stack([dense_blur(sigma) @ image for sigma, image in zip(SIGMAS, sharp, strict=False)])
    blurred = exact * (1 + noise * random.normal(size=exact.shape))
    told = np.multiply.outer(SIGMAS, np.ones(pixels))
    inputs = torch.tensor(np.stack([blurred, told], 1)).view(-1, 2, SIDE, SIDE)
    cell, clipped = PosteriorCell(PROBLEM).double(), ClippedMmse(PROBLEM).double()
    for model in (cell.linear, clipped):
        model.fit_prior(torch.tensor(sharp), noise)
    first = cell.state_picture(cell.initial_state(*cell.embed(inputs)))
    assert torch.equal(first[:, 0], clipped.restore(inputs))

    settled = cell.state_picture(Network(cell, FixedDepth(400)).settle(inputs).state)
    of_prior = np.linalg.inv(np.linalg.cholesky(np.cov(sharp.T, bias=True)))
    for actual, measured, sigma in zip(settled, blurred, SIGMAS, strict=True):
        deviations = noise * np.sqrt(((sharp @ dense_blur(sigma).T) ** 2).mean(0))
        system = np.vstack([dense_blur(sigma) / deviations[:, None], of_prior])
        expected = lsq_linear(system, np.r_[measured / deviations, of_prior @ sharp.mean(0)], (0, 1), "bvls").x
        assert {0, 1} < set(expected.round(12))
        np.testing.assert_allclose(actual.flatten(), expected, atol=1e-5)
    assert (settled - first).abs().max() > 0.1


def test_a_filters_flops_leave_out_the_making_of_its_matrix(inputs):
    model, meter = LinearMmse(PROBLEM).double().eval(), Meter()
    with meter.measuring(inputs):
        model.restore(inputs)
    assert meter.flops() == len(inputs) * 2 * SIDE**4


def test_the_prior_comes_from_the_sharp_training_digits_and_is_stored_with_the_model(tmp_path):
    task = KnownBlur(max_train=60, max_test=5, noise=0.05)
    model, policy = {"class": "deqlab.models.deblurring:LinearMmse"}, {"class": "deqlab.models.plain:Plain"}
    blueprint = Blueprint(task.problem(), model, policy)
    network = blueprint.initialise(0)
    blurred = task.examples("test", 4).inputs
    with pytest.raises(ValueError, match="no prior"):
        network(blurred)
    ImagePrior().begin(network, task)
    save_network(tmp_path / "model.safetensors", network, blueprint, {})
    loaded = load_network(tmp_path / "model.safetensors")

    sharp = Mnist(mean=0, std=1, max_train=60).examples("train", 0).inputs.flatten(1).numpy()
    np.testing.assert_allclose(loaded.cell.model.mean, sharp.mean(0), atol=1e-6)
    np.testing.assert_allclose(loaded.cell.model.covariance, np.cov(sharp.T, bias=True), atol=1e-6)
    assert loaded.cell.model.noise == pytest.approx(0.05)
    assert torch.equal(loaded(blurred), network(blurred))
    with pytest.raises(InputError, match="KnownBlur"):
        ImagePrior().begin(network, Mnist())


def test_the_task_blurs_by_the_true_sigma_and_tells_the_wrong_one():
    sharp = Mnist(mean=0, std=1, max_test=50).examples("test", 0).inputs[:, 0].numpy()
    given = KnownBlur(sigma_error=0.1, max_test=50).examples("test", 4).inputs.numpy()
    np.testing.assert_allclose(given[:, 1], 4.4)
    exact = gaussian_filter(sharp, (0, 4, 4), mode="constant")
    errors = given[:, 0][exact > 1e-3] / exact[exact > 1e-3] - 1
    assert errors.mean() == pytest.approx(0, abs=5e-4)
    assert errors.std() == pytest.approx(0.015, rel=0.03)


def test_an_oversampled_blur_is_made_on_a_finer_grid_and_is_not_the_one_that_models_invert():
    sharp = Mnist(mean=0, std=1, max_test=5).examples("test", 0).inputs[:, 0].numpy()
    given = KnownBlur(oversampling=4, noise=0, max_test=5).examples("test", 2).inputs[:, 0].numpy()
    finer = zoom(sharp, (1, 4, 4), order=1, mode="nearest", grid_mode=True)
    expected = gaussian_filter(finer, (0, 8, 8), mode="constant").reshape(5, 28, 4, 28, 4).mean((2, 4))
    np.testing.assert_allclose(given, expected, atol=1e-6)
    assert np.abs(given - gaussian_filter(sharp, (0, 2, 2), mode="constant")).max() > 0.01


def test_other_images_are_refused():
    with pytest.raises(ValueError, match="two channels"):
        AdmmCell(Problem("classification", (1, 28, 28), 10))
