"""An f that couples samples is refused once that makes a sample seem converged, however the solve is run."""

import pytest
import torch

from deqlab.solvers import Anderson, Broyden, Implicit, JacobianFree, Phantom, Picard, solve

# The first sample is at rest for one call, and the second then moves the mean.
U = torch.tensor([[0.0], [8.0]])


def coupled(z, u):
    return z.mean(0) / 2 + u


@pytest.mark.parametrize("method", [Picard, Anderson, Broyden])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
@pytest.mark.parametrize("gradient", [Implicit(), JacobianFree(), Phantom()])
def test_it_is_refused(method, mode, gradient):
    with mode(), pytest.raises(ValueError, match="couples the samples"):
        solve(coupled, torch.zeros(2, 1), (U,), method(), gradient=gradient)


def test_a_supplied_jacobian_product_does_not_hide_it():
    with pytest.raises(ValueError, match="couples the samples"):
        solve(coupled, torch.zeros(2, 1), (U.clone().requires_grad_(),), linearize=lambda z, u: (torch.clone, ()))


@torch.no_grad()
def test_as_one_system_it_has_its_fixed_point_and_costs_no_further_call():
    calls = []
    solution = solve(
        lambda z: calls.append(z) or coupled(z, U), torch.zeros(2, 1), (), Picard(tol=1e-6), per_sample=False
    )
    torch.testing.assert_close(solution.z, U + 4)
    assert len(calls) == solution.iterations.item()
