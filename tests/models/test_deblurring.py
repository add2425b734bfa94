"""The known blur and its cells, against scipy."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from scipy.optimize import nnls

from deqlab.core.problem import Problem
from deqlab.models.deblurring import AdmmCell, GradientCell, Wiener
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.known_blur import KnownBlur
from deqlab.tasks.mnist import Mnist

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
    for found, blurred, sigma in zip(network.settle(inputs).state.relu(), inputs[:, 0], SIGMAS, strict=True):
        stacked = np.vstack([dense_blur(sigma), RIDGE**0.5 * np.eye(SIDE**2)])
        expected, _ = nnls(stacked, np.append(blurred, np.zeros(SIDE**2)))
        assert 0 < np.count_nonzero(expected) < SIDE**2
        np.testing.assert_allclose(found.flatten(), expected, atol=1e-6)


def test_the_wiener_filter_is_ridge_regression(inputs):
    for found, blurred, sigma in zip(Wiener(PROBLEM, ridge=RIDGE).restore(inputs), inputs[:, 0], SIGMAS, strict=True):
        blur = dense_blur(sigma)
        expected = np.linalg.solve(blur.T @ blur + RIDGE * np.eye(SIDE**2), blur.T @ blurred.flatten().numpy())
        np.testing.assert_allclose(found.flatten(), expected, atol=1e-8)


def test_the_task_blurs_by_the_true_sigma_and_tells_the_wrong_one():
    sharp = Mnist(mean=0, std=1, max_test=50).examples("test", 0).inputs[:, 0].numpy()
    given = KnownBlur(sigma_error=0.1, max_test=50).examples("test", 4).inputs.numpy()
    np.testing.assert_allclose(given[:, 1], 4.4)
    exact = gaussian_filter(sharp, (0, 4, 4), mode="constant")
    errors = given[:, 0][exact > 1e-3] / exact[exact > 1e-3] - 1
    assert errors.mean() == pytest.approx(0, abs=5e-4)
    assert errors.std() == pytest.approx(0.015, rel=0.03)


def test_other_images_are_refused():
    with pytest.raises(ValueError, match="two channels"):
        AdmmCell(Problem("classification", (1, 28, 28), 10))
