"""An f that couples samples or draws random numbers is refused, unless what it draws holds through the solve."""

import gc

import pytest
import torch
from torch import nn
from torch.nn import functional

from deqlab.solvers import (
    Anderson,
    Broyden,
    Dropout,
    Implicit,
    JacobianFree,
    Phantom,
    Picard,
    dropout,
    jacobian_penalty,
    solve,
    spectral_radius,
)
from tests.support.problems import METHODS

# The first sample is at rest for one call, and the second then moves the mean.
U = torch.tensor([[0.0], [8.0]])


def coupled(z, u):
    return z.mean(0) / 2 + u


@pytest.mark.parametrize(
    ("method", "gradient"), [(Picard, Implicit()), (Anderson, JacobianFree()), (Broyden, Phantom())]
)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_a_coupling_that_makes_a_sample_seem_converged_is_refused(method, mode, gradient):
    with mode(), pytest.raises(ValueError, match="couples the samples"):
        solve(coupled, torch.zeros(2, 1), (U,), method(), gradient=gradient)


def test_a_supplied_jacobian_product_does_not_hide_a_coupling():
    with pytest.raises(ValueError, match="couples the samples"):
        solve(coupled, torch.zeros(2, 1), (U.clone().requires_grad_(),), linearize=lambda z, u: (torch.clone, ()))


@torch.no_grad()
def test_as_one_system_a_coupled_f_has_its_fixed_point_and_costs_no_further_call():
    calls = []
    solution = solve(
        lambda z: calls.append(z) or coupled(z, U), torch.zeros(2, 1), (), Picard(tol=1e-6), per_sample=False
    )
    torch.testing.assert_close(solution.z, U + 4)
    assert len(calls) == solution.iterations.item()


ATTENTION = nn.MultiheadAttention(8, 2, dropout=0.1, batch_first=True)
ENCODER = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.1, batch_first=True)
RANDOM = {
    "attention": lambda z, u: ATTENTION(z + u, z + u, z + u)[0],
    "encoder": lambda z, u: ENCODER(z + u),
    "fused attention": lambda z, u: functional.scaled_dot_product_attention(z + u, u, u, dropout_p=0.1),
    # At the start, z = 0, every mask gives the same result.
    "functional": lambda z, u: functional.dropout(z, 0.1) / 2 + u,
    "rrelu": lambda z, u: functional.rrelu(z / 2 + u, training=True),
    "noise": lambda z, u: z / 2 + u + torch.randn_like(z) / 1000,
}
TIGHT = Anderson(tol=1e-12, max_iter=200)


@pytest.mark.parametrize("name", RANDOM)
@pytest.mark.parametrize(
    ("mode", "options"),
    [
        (torch.enable_grad, {"gradient": JacobianFree(), "solver": Picard()}),
        (torch.no_grad, {"per_sample": False}),
        (torch.inference_mode, {}),
    ],
)
def test_an_f_that_gives_two_results_is_refused(name, mode, options):
    u = torch.randn(3, 5, 8)
    with mode(), pytest.raises(ValueError, match=r"random.*deqlab\.solvers\.Dropout"):
        solve(RANDOM[name], torch.zeros_like(u), (u,), **options)


@pytest.mark.parametrize("method", METHODS)
def test_an_f_that_draws_nothing_or_only_once_gets_no_further_call(method):
    u, calls, held, off = torch.randn(1, 8), [], Dropout(), nn.Dropout().eval()
    for layer in (off, held, nn.LazyLinear(8)):
        calls.clear()
        with torch.no_grad():
            solution = solve(lambda z, u: calls.append(0) or layer(z) / 4 + u, 0 * u, (u,), method())  # noqa: B023
        assert solution.converged.all()
        assert len(calls) == solution.iterations.item()


def test_a_draw_without_effect_is_accepted():
    u = torch.randn(3, 8)
    z = solve(lambda z, u: z / 2 + u + 0 * torch.randn_like(z), 0 * u, (u,)).z
    torch.testing.assert_close(z, 2 * u, atol=1e-2, rtol=0)


@pytest.mark.parametrize("per_sample", [True, False])
@pytest.mark.parametrize("as_tuple", [False, True])
def test_the_penalty_and_the_radius_use_the_masks_of_the_solve_that_found_z(per_sample, as_tuple, device):
    layer, rates = Dropout(0.5), torch.linspace(0.05, 0.4, 6).double().to(device)
    u = torch.ones(20, 6).double().to(device)

    def f(z, u):
        return (rates * layer(z[0]) + u,) if as_tuple else rates * layer(z) + u

    def blind_to_the_mask(z, u):
        return lambda v: (rates * v[0],) if as_tuple else rates * v, []

    # Two solves, so that the masks must be actual by z and not be the latest.
    for z in [solve(f, (0 * u,) if as_tuple else 0 * u, (u,), TIGHT, per_sample=per_sample).z for _ in range(2)]:
        # z = u/(1 − slope) in each entry, and J is diagonal, for which random signs are exact.
        slopes = (1 - 1 / (z[0] if as_tuple else z)).view(20 if per_sample else 1, -1)
        assert (slopes.abs() < 1e-9).any()
        copy = (z[0].clone(),) if as_tuple else z.clone()
        actual = jacobian_penalty(f, copy, (u,), probes=3, per_sample=per_sample)
        torch.testing.assert_close(actual, slopes.square().mean(1))
        for linearize in (None, blind_to_the_mask):
            actual = spectral_radius(f, z, (u,), per_sample=per_sample, linearize=linearize)
            torch.testing.assert_close(actual, slopes.amax(1), atol=1e-4, rtol=0)


def test_the_penalty_leaves_the_solves_gradient_alone_and_masks_go_with_their_solution():
    layer, u = Dropout(0.5), torch.logspace(-6, 0, 20).double()[:, None].repeat(1, 6).requires_grad_()

    def f(z, u):
        return layer(z) / 4 + u

    gc.collect()
    kept = len(dropout._OF_SOLUTIONS)
    z = solve(f, torch.zeros_like(u), (u,), TIGHT).z
    jacobian_penalty(f, torch.ones_like(z), (u,))
    torch.testing.assert_close(torch.autograd.grad(z.sum(), u)[0], (z / u).detach().round())
    assert len(dropout._OF_SOLUTIONS) == kept + 1
    del z
    gc.collect()
    assert len(dropout._OF_SOLUTIONS) == kept
