import pytest
import torch
from torch.func import functional_call

from deqlab.solvers import Anderson, Picard, solve
from tests.support.problems import METHODS, contraction, tanh_layer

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
