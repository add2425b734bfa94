"""The solutions of `solve`, against closed forms and other libraries, and the manual's examples."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import fsolve
from torchdeq import get_deq

from deqlab.solvers import Anderson, Broyden, Picard, solve
from tests.support.problems import METHODS, contraction, tanh_layer
from tests.support.project import code_blocks


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("dtype", "tol"), [(torch.float32, 1e-4), (torch.float64, 1e-11)])
def test_solves_a_linear_system(method, dtype, tol, device):
    weight, u = contraction(12, dtype=dtype, device=device), torch.randn(5, 12, dtype=dtype).to(device)
    solution = solve(lambda z, u: z @ weight.T + u, torch.zeros_like(u), (u,), method(tol=tol, max_iter=200))
    assert solution.converged.all()
    assert solution.z.dtype == dtype
    expected = torch.linalg.solve(torch.eye(12).to(weight) - weight, u.T).T
    torch.testing.assert_close(solution.z, expected, atol=10 * tol, rtol=0)


@pytest.mark.parametrize("method", METHODS)
def test_agrees_with_scipy(method):
    f, u = tanh_layer(contraction(6)), torch.randn(1, 6, dtype=torch.float64)
    root = fsolve(lambda z: f(torch.tensor(z), u[0]).numpy() - z, [0.0] * 6, xtol=1e-12)
    assert solve(f, torch.zeros_like(u), (u,), method(tol=1e-11, max_iter=200)).z[0].numpy() == pytest.approx(root)


@pytest.mark.parametrize(
    ("method", "name"), [(Anderson, "anderson"), (Broyden, "broyden"), (Picard, "fixed_point_iter")]
)
def test_solution_and_gradient_agree_with_torchdeq(method, name):
    weight, u = contraction(10).requires_grad_(), torch.randn(4, 10, dtype=torch.float64)
    f = tanh_layer(weight)
    peer = get_deq(f_solver=name, b_solver=name, f_max_iter=300, b_max_iter=300, f_tol=1e-10, b_tol=1e-10, ift=True)
    by_peer = peer(lambda z: f(z, u), torch.zeros_like(u))[0][-1]
    actual = solve(f, torch.zeros_like(u), (u,), method(tol=1e-10, max_iter=300)).z
    torch.testing.assert_close(actual, by_peer, atol=1e-6, rtol=0)
    gradients = [torch.autograd.grad(z.square().sum(), weight)[0] for z in (actual, by_peer)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)


@given(
    st.integers(0, 1000),
    st.sampled_from(METHODS),
    st.sampled_from(["residual", "step", "relative"]),
    st.integers(2, 40),
)
def test_a_sample_gives_the_same_result_alone_and_in_any_batch(seed, method, stop, cap):
    torch.manual_seed(seed)
    f, solver = tanh_layer(contraction(8, 0.95)), method(tol=1e-6, max_iter=cap, stop=stop)
    u = torch.randn(7, 8, dtype=torch.float64) * torch.logspace(-3, 1, 7)[:, None]
    together = solve(f, torch.zeros_like(u), (u,), solver)
    for rows in ([0], [6], [5, 2, 3]):
        apart = solve(f, torch.zeros_like(u[rows]), (u[rows],), solver)
        assert torch.equal(apart.iterations, together.iterations[rows])
        assert torch.equal(apart.status, together.status[rows])
        torch.testing.assert_close(apart.z, together.z[rows], atol=1e-9, rtol=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cap", [3, 100])
def test_reports_the_residual_at_z_and_each_samples_calls(method, cap):
    f, calls = tanh_layer(contraction(8)), torch.zeros(6, dtype=torch.int64)
    u = torch.randn(6, 8, dtype=torch.float64) * torch.logspace(-5, 0, 6)[:, None]

    def counting(z, u, rows):
        calls[rows] += 1
        return f(z, u)

    with torch.no_grad():
        solver = method(tol=1e-4, max_iter=cap, at_cap="best")
        solution = solve(counting, torch.zeros_like(u), (u, torch.arange(6)), solver)
    # One more call has checked the result on the whole batch.
    assert torch.equal(solution.iterations + 1, calls)
    assert calls.min() < calls.max()
    torch.testing.assert_close(solution.residual, (f(solution.z, u) - solution.z).norm(dim=1))
    assert torch.equal(solution.converged, solution.residual <= 1e-4)


@pytest.mark.parametrize("method", [Anderson, Broyden])
def test_acceleration_beats_plain_iteration(method):
    rates, u = torch.linspace(0.9, 0.99, 4).double(), torch.randn(3, 4).double()
    counts = [
        solve(lambda z, u: rates * z + u, torch.zeros_like(u), (u,), kind(tol=1e-6, max_iter=3000)).iterations
        for kind in (method, Picard)
    ]
    assert (5 * counts[0] < counts[1]).all()


def test_broyden_converges_after_its_memory_fills():
    f, u = tanh_layer(contraction(20, 0.95)), torch.randn(4, 20).double() / 10
    solution = solve(f, torch.zeros_like(u), (u,), Broyden(tol=1e-10, max_iter=200, memory=3))
    assert solution.converged.all()
    assert (solution.iterations > 6).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(0, 3), (4,), (2, 3, 4, 5)])
def test_takes_any_sample_shape(method, shape):
    u = torch.randn(shape)
    solution = solve(lambda z, u: z / 2 + u, torch.zeros(shape), (u,), method(tol=1e-5, max_iter=60))
    torch.testing.assert_close(solution.z, 2 * u, atol=1e-4, rtol=0)


def test_refuses_bad_arguments():
    z0 = torch.zeros(3, 4)
    with pytest.raises(ValueError, match=r"returned shape \(3, 1\)"):
        solve(lambda z: z[:, :1], z0)
    with pytest.raises(ValueError, match=r"inputs\[0\]"):
        solve(lambda z, u: z, z0, (torch.zeros(4),))
    with pytest.raises(TypeError, match="tuple"):
        solve(lambda z, u: z, z0, z0)
    for bad in ({"tol": -1}, {"max_iter": 0}, {"memory": 0}, {"stop": "abs"}, {"ridge_mode": "none"}, {"at_cap": 1}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            Anderson(**bad)


@pytest.mark.filterwarnings("error::deqlab.solvers.ConvergenceWarning")
def test_the_manuals_examples_run_in_order_and_their_assertions_hold():
    blocks = code_blocks("solver.md", "python")
    assert len(blocks) >= 5
    exec("\n".join(blocks), {})
