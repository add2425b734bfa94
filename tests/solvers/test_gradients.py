"""Exact and inexact gradients, the Jacobian penalty, kept iterates and the report on the backward solve."""

import warnings
from dataclasses import replace

import pytest
import torch
from torch.autograd.functional import jacobian
from torch.func import functional_call
from torchdeq import get_deq

from deqlab.solvers import Anderson, ConvergenceWarning, JacobianFree, Phantom, Picard, Status, jacobian_penalty, solve
from tests.support.problems import METHODS, PeakMemory, contraction, tanh_layer

TIGHT = Anderson(tol=1e-12, max_iter=200)


@pytest.mark.parametrize("method", METHODS)
def test_matches_the_closed_form(method, device):
    weight = contraction(7, device=device).requires_grad_()
    u = torch.randn(5, 7).double().to(device).requires_grad_()
    solver, direction = method(tol=1e-12, max_iter=300), torch.randn(5, 7).double().to(device)
    implicit = solve(lambda z, u: z @ weight.T + u, torch.zeros_like(u), (u,), solver, solver).z
    explicit = torch.linalg.solve(torch.eye(7).to(weight) - weight, u.T).T
    gradients = [torch.autograd.grad(z, (weight, u), direction) for z in (implicit, explicit)]
    torch.testing.assert_close(*gradients, atol=1e-9, rtol=0)


@pytest.mark.parametrize("method", METHODS)
def test_matches_finite_differences(method):
    solver = method(tol=1e-13, max_iter=300)
    weight, u = contraction(4).requires_grad_(), torch.randn(3, 4).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda w, u: solve(tanh_layer(w), torch.zeros_like(u), (u,), solver).z, (weight, u))


def test_the_default_backward_solve_does_not_depend_on_the_scale_of_the_loss():
    weight, u = contraction(6).requires_grad_(), torch.randn(3, 6).double()
    z = solve(tanh_layer(weight), torch.zeros_like(u), (u,)).z
    large, small = (torch.autograd.grad(scale * z.sum(), weight, retain_graph=True)[0] for scale in (1, 1e-9))
    torch.testing.assert_close(large, small * 1e9)


def test_a_capped_backward_solve_uses_every_product_it_paid_for():
    weight, u, g = 0.5 * contraction(6), torch.randn(3, 6).double().requires_grad_(), torch.randn(3, 6).double()
    z = solve(lambda z, u: z @ weight.T + u, torch.zeros_like(u), (u,), TIGHT, Picard(tol=0, max_iter=2)).z
    torch.testing.assert_close(torch.autograd.grad(z, u, g)[0], g + g @ weight + g @ weight @ weight)


def test_uses_a_supplied_jacobian_product():
    weight, u = contraction(6).requires_grad_(), torch.randn(3, 6).double()
    f = tanh_layer(weight)

    def gradient(linearize):
        return torch.autograd.grad(solve(f, torch.zeros_like(u), (u,), TIGHT, linearize=linearize).z.sum(), weight)[0]

    right = gradient(lambda z, u: (lambda v, slope: (v * slope) @ weight, [1 - f(z, u) ** 2]))
    torch.testing.assert_close(right, gradient(None))
    assert not torch.allclose(right, gradient(lambda z, u: (torch.zeros_like, [])))


def test_is_right_when_f_has_other_parameters_by_the_time_of_the_backward_pass():
    class Layer(torch.nn.Module):
        def __init__(self, weight):
            super().__init__()
            self.weight = torch.nn.Parameter(weight)

        def forward(self, u):
            return solve(lambda z, u: torch.tanh(z @ self.weight.T + u), torch.zeros_like(u), (u,), TIGHT).z

    layer, u = Layer(contraction(6)), torch.randn(8, 6).double() * torch.logspace(-1, 2, 8)[:, None]
    swapped = functional_call(Layer(contraction(6)), {"weight": layer.weight}, u)
    torch.testing.assert_close(*(torch.autograd.grad(z.sum(), layer.weight)[0] for z in (swapped, layer(u))))


def test_needs_no_gradient_when_nothing_does():
    assert not solve(lambda z: z / 2 + 1, torch.zeros(2, 3)).z.requires_grad


def test_f_need_not_use_z():
    u = torch.randn(2, 3, requires_grad=True)
    solve(lambda z, u: 3 * u, torch.zeros(2, 3), (u,)).z.sum().backward()
    torch.testing.assert_close(u.grad, torch.full((2, 3), 3.0))


SURROGATES = [(JacobianFree(), 1, 1.0), (Phantom(steps=5, damping=0.5), 5, 0.5), (Phantom(3, 1.0), 3, 1.0)]


@pytest.mark.parametrize(("gradient", "steps", "damping"), SURROGATES)
def test_an_inexact_gradient_is_its_series(gradient, steps, damping, device):
    weight, u = contraction(5, device=device), torch.randn(3, 5).double().to(device).requires_grad_()
    identity, g = torch.eye(5).to(weight), torch.randn_like(u)
    series = damping * sum(identity.lerp(weight, damping).matrix_power(k) for k in range(steps))
    problem = lambda z, u: z @ weight.T + u, torch.zeros_like(u), (u,)
    for advance in (True, False):
        solution = solve(*problem, gradient=replace(gradient, advance=advance))
        torch.testing.assert_close(torch.autograd.grad(solution.z, u, g)[0], g @ series)
    assert torch.equal(solution.z, solve(*problem).z)
    assert solution.backward is None


@pytest.mark.parametrize(("gradient", "steps", "damping"), SURROGATES)
def test_an_inexact_gradient_is_torchdeqs(gradient, steps, damping):
    weight, u = contraction(6).requires_grad_(), torch.randn(4, 6).double()
    f, peer = tanh_layer(weight), get_deq(f_max_iter=300, f_tol=1e-12, grad=steps, tau=damping)
    by_peer = peer(lambda z: f(z, u), torch.zeros_like(u))[0][-1]
    actual = solve(f, torch.zeros_like(u), (u,), TIGHT, gradient=gradient).z
    torch.testing.assert_close(*(torch.autograd.grad(z.square().sum(), weight)[0] for z in (actual, by_peer)))


def test_a_jacobian_free_steps_memory_does_not_grow_with_the_cap():
    weight, u = contraction(30, 0.999).requires_grad_(), torch.randn(20, 30).double()

    def peak(cap):
        with PeakMemory() as memory:
            solver = Anderson(tol=0, max_iter=cap)
            solution = solve(lambda z, u: z @ weight + u, torch.zeros_like(u), (u,), solver, gradient=JacobianFree())
            torch.autograd.grad(solution.z.sum(), weight)
        assert solution.iterations.max() == cap
        return memory.peak

    assert peak(100) < 1.1 * peak(10)


@pytest.mark.parametrize("gradient", [None, JacobianFree(), Phantom()])
def test_a_non_finite_sample_spoils_no_gradient_or_iterate(gradient):
    weight, u = contraction(4).requires_grad_(), torch.randn(3, 4).double()
    u[0] = torch.nan

    def run(u):
        solution = solve(tanh_layer(weight), torch.zeros_like(u), (u,), TIGHT, gradient=gradient, keep=[2])
        return torch.autograd.grad(solution.z.sum() + solution.iterates[0].sum(), weight)[0]

    torch.testing.assert_close(run(u), run(u[1:]))


def test_kept_iterates_are_the_unrolled_layers_with_a_one_step_gradient(device):
    weight = contraction(5, device=device).requires_grad_()
    f, u = tanh_layer(weight), (torch.randn(4, 5).double() * torch.tensor([[0], [1], [1], [1]])).to(device)
    solution = solve(f, torch.zeros_like(u), (u,), Picard(tol=1e-9, max_iter=200), keep=(1, 6, 200))
    z, layers = torch.zeros_like(u), []
    for _ in range(200):
        layers.append(z := f(z.detach(), u))
    for actual, expected in zip(solution.iterates, (layers[0], layers[5], layers[199]), strict=True):
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(*(torch.autograd.grad(z.sum(), weight)[0] for z in (actual, expected)))


def test_the_penalty_is_unbiased_and_so_is_its_gradient(device):
    weight, u = contraction(4, device=device).requires_grad_(), torch.randn(2, 4).double().to(device)
    f, z = tanh_layer(weight), torch.randn_like(u)
    exact = jacobian(lambda z: f(z, u), z, create_graph=True).square().sum((1, 2, 3)) / 4
    actual = jacobian_penalty(f, z.repeat(5000, 1), (u.repeat(5000, 1),), probes=4).view(5000, 2).mean(0)
    torch.testing.assert_close(actual, exact, rtol=0.02, atol=0)
    torch.testing.assert_close(*(torch.autograd.grad(p.sum(), weight)[0] for p in (actual, exact)), rtol=0, atol=5e-3)


def test_the_penalty_of_a_halving_is_a_quarter():
    u = torch.randn(3, 2, 5)
    with torch.no_grad():
        assert jacobian_penalty(lambda z, u: z / 2 + u, u, (u,)).tolist() == [0.25] * 3
    assert jacobian_penalty(lambda z: (z[1] / 2, z[0] / 2), (u, u), per_sample=False).tolist() == [0.25]


def test_the_penalty_is_differentiable_through_the_fixed_point():
    def penalty(weight, u):
        torch.manual_seed(0)
        return jacobian_penalty(tanh_layer(weight), solve(tanh_layer(weight), torch.zeros_like(u), (u,), TIGHT).z, (u,))

    assert torch.autograd.gradcheck(
        penalty, (contraction(3).requires_grad_(), torch.randn(2, 3).double().requires_grad_())
    )


@pytest.mark.parametrize(("cap", "status"), [(10, Status.CAPPED), (30, Status.ILL_CONDITIONED)])
def test_an_inexact_backward_solve_is_reported_and_by_default_warned_of(cap, status):
    rates, u = torch.linspace(0.5, 0.995, 50), torch.full((2, 50), 1e-6, requires_grad=True)
    problem = lambda z, u: rates * z + u, torch.zeros_like(u), (u,)
    solution = solve(*problem, Anderson(max_iter=cap))
    with pytest.raises(AttributeError, match="after the backward pass"):
        _ = solution.backward.converged
    with pytest.warns(ConvergenceWarning):
        solution.z.sum().backward()
    assert solution.converged.all() and not solution.backward.converged.any()
    assert solution.backward.status.tolist() == [status] * 2

    with warnings.catch_warnings(action="error"):
        solve(*problem, backward=Anderson(max_iter=2)).z.sum().backward()
        solution = solve(*problem, solver=Anderson(tol=1e-5, max_iter=3000))
        gradient = torch.autograd.grad(solution.z.sum(), u)[0]
    assert solution.backward.converged.all()
    torch.testing.assert_close(gradient[0], 1 / (1 - rates), rtol=0.01, atol=0)


def test_the_backward_report_has_a_row_for_a_diverged_sample():
    u = torch.tensor([[1.0], [torch.nan]], requires_grad=True)
    solution = solve(lambda z, u: z / 2 + u, torch.zeros(2, 1), (u,))
    solution.z.sum().backward()
    assert solution.backward.status.tolist() == [Status.CONVERGED, Status.NON_FINITE]


@pytest.mark.parametrize("solver", [Anderson(tol=1e-5), Anderson(tol=1e-5, ridge_mode="absolute"), Picard(tol=1e-5)])
def test_gradients_of_any_scale(solver, device):
    scales = torch.tensor([[0], [1e-36], [1e-25], [1], [1e25], [1e36], [torch.inf]], device=device)
    u = torch.ones(7, 3, device=device, requires_grad=True)
    with warnings.catch_warnings(action="ignore"):
        (gradient,) = torch.autograd.grad(solve(lambda z, u: z / 2 + u, u * 0, (u,), solver).z, u, scales.expand(7, 3))
    torch.testing.assert_close(gradient, 2 * scales.expand(7, 3), rtol=1e-3, atol=0)


def test_an_option_without_effect_is_refused():
    problem = lambda z: z / 2, torch.ones(1, 1)
    with pytest.raises(ValueError, match="no effect"):
        solve(*problem, backward=Anderson(), gradient=JacobianFree())
    with pytest.raises(ValueError, match="keep"):
        solve(*problem, keep=[31])
    with pytest.raises(TypeError, match="gradient must be"):
        solve(*problem, gradient="phantom")
    with pytest.raises(ValueError, match="damping"):
        Phantom(damping=0)


@pytest.mark.parametrize(("rule", "expected"), [({}, 2), ({"stop": "residual"}, 1.5)])
def test_ones_own_backward_solver_is_relative_unless_it_names_another_rule(rule, expected):
    u = torch.ones(1, 1, requires_grad=True)
    z = solve(lambda z, u: z / 2 + u, torch.zeros(1, 1), (u,), backward=Anderson(max_iter=6, tol=1e-2, **rule)).z
    assert torch.autograd.grad(1e-4 * z, u)[0].item() == pytest.approx(1e-4 * expected, rel=0.01)
