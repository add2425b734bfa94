"""Faults that users of other DEQ libraries have reported."""

import gc

import pytest
import torch

from deqlab.solvers import Anderson, Broyden, Picard, solve
from tests.support.problems import METHODS, PeakMemory, contraction, tanh_layer


@pytest.mark.parametrize(
    "solver", [Anderson(tol=0, ridge=0), Anderson(tol=0, stop="step"), Broyden(tol=0), Picard(tol=0)]
)
def test_starting_at_the_fixed_point(solver, device):
    solution = solve(lambda z: z / 2 + 1, torch.full((2, 3), 2.0, device=device), solver=solver)
    assert solution.converged.all()
    assert solution.iterations.tolist() == [1, 1]
    assert (solution.z == 2).all()


@pytest.mark.parametrize("solver", [Anderson(ridge=0), Anderson(), Broyden(), Picard()])
def test_repeated_residuals(solver, device):
    solution = solve(lambda z: z + 1, torch.zeros(2, 3, device=device), solver=solver)
    assert solution.z.isfinite().all()
    assert not solution.converged.any()
    assert not solution.diverged.any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("poison", [torch.nan, torch.inf, 1e200])
def test_a_non_finite_sample_is_flagged_and_harms_no_other(method, poison, device):
    weight, clean = contraction(5, device=device).requires_grad_(), torch.randn(3, 5).double().to(device)
    dirty = torch.cat([clean[:1] * poison, clean])

    def run(u):
        solution = solve(lambda z, u: (z + u) @ weight.T, torch.zeros_like(u), (u,), method(tol=1e-9, max_iter=150))
        return solution, torch.autograd.grad(solution.z.sum(), weight)[0]

    (expected, expected_gradient), (actual, gradient) = run(clean), run(dirty)
    assert actual.diverged.tolist() == [True, False, False, False]
    assert actual.converged.tolist() == [False, True, True, True]
    torch.testing.assert_close(actual.z[1:], expected.z)
    torch.testing.assert_close(gradient, expected_gradient)


def test_gradient_in_eval_mode():
    module = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh())
    gradients = [
        torch.autograd.grad(solve(module.train(mode), torch.zeros(2, 4)).z.sum(), module[0].weight)[0]
        for mode in (True, False)
    ]
    assert gradients[0].abs().sum() > 0
    assert torch.equal(*gradients)


def test_memory_is_freed_after_each_step_without_the_garbage_collector():
    weight, u = contraction(30).requires_grad_(), torch.randn(20, 30).double()
    held = []
    gc.disable()
    try:
        with PeakMemory() as memory:
            for _ in range(4):
                solve(tanh_layer(weight), torch.zeros_like(u), (u,)).z.sum().backward()
                held.append(memory.held())
    finally:
        gc.enable()
    assert held == [weight.grad.nbytes] * 4


@pytest.mark.parametrize("method", METHODS)
def test_no_stopping_option_is_ignored(method):
    f, u = tanh_layer(contraction(40)), torch.randn(20, 40).double()

    def iterations(**options):
        return solve(f, torch.zeros_like(u), (u,), method(**{"tol": 1e-4, "max_iter": 99} | options)).iterations.sum()

    assert iterations(tol=1e-8) > iterations() > iterations(stop="relative")
    assert iterations(max_iter=2) == 2 * len(u)
    with pytest.raises(TypeError):
        method(tolerance=1e-3)


def test_no_anderson_option_is_ignored():
    f, u = tanh_layer(contraction(40)), torch.randn(20, 40).double()
    changes = [{}, {"memory": 2}, {"ridge": 1.0}, {"ridge_mode": "absolute"}, {"mixing": 0.5}]
    changes.append({"mixing": 0.5, "stop": "step"})
    residuals = {solve(f, torch.zeros_like(u), (u,), Anderson(**change)).residual.sum().item() for change in changes}
    assert len(residuals) == len(changes)
