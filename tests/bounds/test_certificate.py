import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, entropy
from torch.distributions import Normal, kl_divergence

from deqlab.bounds import certificate
from deqlab.bounds.confidence import binomial_upper, empirical_bernstein, kl_inverse, pac_bayes_bound
from deqlab.bounds.posterior import GaussianCell, edges
from deqlab.config.certificate import Certificate
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.mnist import Mnist
from tests.support.problems import equilibrium


@given(st.floats(0, 0.9), st.floats(1e-6, 1))
def test_kl_inverse_inverts_scipys_divergence(error, budget):
    upper = kl_inverse(error, budget)
    assert upper > error
    assert entropy([error, 1 - error], [upper, 1 - upper]) == pytest.approx(budget, rel=1e-4)


def test_closed_forms():
    assert pac_bayes_bound(0, 10, 400, 0.1) == pytest.approx(1 - math.exp(-(10 + math.log(400)) / 400))
    assert kl_inverse(1, 0.1) == kl_inverse(0.5, 1e6) == kl_inverse(0.1, math.nan) == 1
    expected = 0.25 + math.sqrt(2 * (0.0625 * 100 / 99) * math.log(20) / 100) + 7 * math.log(20) / 297
    assert empirical_bernstein(np.array([0, 0.5] * 50), 0.1) == pytest.approx(expected)


@pytest.mark.parametrize("errors", [0, 7, 50])
def test_the_hold_out_bound_is_scipys_exact_interval(errors):
    expected = binomtest(errors, 50, alternative="less").proportion_ci(0.99).high
    assert binomial_upper(errors, 50, 0.01) == pytest.approx(expected)


def test_the_monte_carlo_bound_covers_the_true_mean():
    samples = np.random.default_rng(0).beta(0.2, 1.8, (500, 100))
    assert np.mean([empirical_bernstein(scores, 0.05) < 0.1 for scores in samples]) <= 0.05


def test_the_kl_divergence_is_torchs_and_draws_follow_the_posterior():
    cell = GaussianCell(200, 50, 3, prior_scale=0.2)
    for weight in cell.parameters():
        weight.data.add_(0.3 * torch.randn_like(weight))
    posteriors = {name: Normal(block.mean, 0.2 * block.log_ratio.exp()) for name, block in cell.blocks.items()}
    expected = sum(kl_divergence(posteriors[name], Normal(b.prior_mean, 0.2)).sum() for name, b in cell.blocks.items())
    torch.testing.assert_close(cell.kl(), expected)
    cell.draw()
    standardised = ((cell.drawn["U"] - posteriors["U"].mean) / posteriors["U"].stddev).detach()
    assert (standardised.mean(), standardised.std()) == pytest.approx((0, 1), abs=0.03)
    assert torch.linalg.matrix_norm(cell.drawn["W"], 2) < 0.9


def test_gradients_are_those_of_a_deep_stack():
    cell, inputs = GaussianCell(4, 5, 3, 0.1).double(), torch.randn(6, 4).double()
    cell.draw()
    losses = (Network(cell, policy)(inputs).square().sum() for policy in (equilibrium(), FixedDepth(300)))
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, list(cell.parameters()), retain_graph=True) for loss in losses)
    )


def test_edge_features_of_an_image_do_not_depend_on_other_images():
    images = torch.rand(5, 1, 28, 28)
    torch.testing.assert_close(edges(images)[2:3], edges(images[2:3]))


def test_a_learned_prior_never_sees_the_certifying_examples_and_every_draw_is_made(monkeypatch, device):
    task, fits, scored, draws = Mnist(max_train=1500), [], [], []
    fit, draw_errors, draw = certificate.fit, certificate.draw_errors, GaussianCell.draw
    monkeypatch.setattr(certificate, "fit", lambda *args: fits.append(args[2]) or fit(*args))
    monkeypatch.setattr(certificate, "draw_errors", lambda *args: scored.append(args[2]) or draw_errors(*args))
    monkeypatch.setattr(
        GaussianCell, "draw", lambda cell, **how: draw(cell, **how) or draws.append(cell.drawn["head"][0, 0].item())
    )
    settings = Certificate(
        prior="learned", width=16, prior_train={"steps": 100, "lr": 1e-2}, train={"steps": 10, "lr": 1e-4}, draws=200
    )
    result = certificate.certify(
        settings, task.examples("train", 0), task.examples("test", 0), 10, equilibrium(1e-2), device
    ).result
    assert torch.cdist(fits[0].inputs, scored[0].inputs).min() > 1
    assert result["n_samples"] == len(scored[0]) == 750
    assert len(set(draws)) == 100 + 1 + 10 + 200 + 200
    assert result["empirical_error"] < result["empirical_error_upper"] < result["certificate"] < 0.6
    assert result["empirical_error"] < result["hold_out_bound"] < result["certificate"]
    assert result["test_error"] < result["certificate"]
    assert result["certificate"] == pac_bayes_bound(result["empirical_error_upper"], result["kl"], 750, 0.025 / 100)
