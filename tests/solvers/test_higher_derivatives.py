"""Second, third and forward-mode derivatives, against finite differences and long unrolled stacks."""

import gc

import pytest
import torch
from torch.autograd import forward_ad, functional, grad, gradcheck, gradgradcheck
from torch.nn.utils import parametrizations, parametrize

from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth
from deqlab.problem import Problem
from deqlab.solvers import Anderson, Broyden, Picard, solve
from tests.support.problems import PeakMemory, contraction, equilibrium, tanh_layer, unrolled

TIGHT = Anderson(tol=1e-13, max_iter=200)


def solved(f, z0, inputs=(), **options):
    return solve(f, z0, inputs, TIGHT, **options).z


def plain(settle, w, u):
    return settle(tanh_layer(w), torch.zeros_like(u), (u,))


def derived_weights(settle, w, u):
    """The closure's tensors are no leaves, and one is made from another."""
    w = w * w.cos()
    return settle(tanh_layer(w), torch.zeros_like(u), (u @ w,))


def pair(settle, w, u):
    def f(z, u):
        return torch.tanh(z[0] @ w + u + z[1][:, None] / 4), z[0].mean(1).sin() / 2

    first, second = settle(f, (torch.zeros_like(u), u.new_zeros(len(u))), (u,))
    return first * second[:, None]


def coupled(settle, w, u):
    return settle(lambda z: torch.tanh((z - z.mean(0)) @ w + u), torch.zeros_like(u), per_sample=False)


def chained(settle, w, u):
    return plain(settle, w, plain(settle, w, u))


def constant(settle, w, u):
    return settle(lambda z, u: (u @ w).sin(), torch.zeros_like(u), (u,))


PROBLEMS = [plain, derived_weights, pair, coupled, chained, constant]


def arguments(device="cpu"):
    return contraction(2, 0.5, device=device).requires_grad_(), torch.randn(3, 2).double().to(device).requires_grad_()


@pytest.mark.parametrize("problem", PROBLEMS)
def test_first_and_second_derivatives_match_finite_differences(problem):
    assert gradcheck(lambda w, u: problem(solved, w, u), arguments(), check_forward_ad=True)
    assert gradgradcheck(lambda w, u: problem(solved, w, u), arguments())


@pytest.mark.parametrize("problem", PROBLEMS)
def test_three_derivatives_are_those_of_a_deep_stack(problem, device):
    w, u = arguments(device)

    def derivatives(settle):
        first = grad(problem(settle, w, u).sin().sum(), u, create_graph=True)[0]
        second = grad(first.square().sum(), w, create_graph=True)[0]
        return first, second, grad(second.square().sum(), (w, u))

    torch.testing.assert_close(derivatives(solved), derivatives(unrolled))


@pytest.mark.parametrize("method", [Anderson, Broyden, Picard])
def test_a_penalty_on_the_gradient_by_an_intermediate_tensor(method):
    w, x = arguments()

    def gradients(settle):
        u = x @ w
        z = settle(lambda z: torch.tanh(z @ w + u), torch.zeros_like(u), per_sample=False)
        w.grad = x.grad = None
        (z.sum() + grad(z.sum(), u, create_graph=True)[0].square().sum()).backward()
        return w.grad, x.grad

    actual = gradients(lambda f, z0, **options: solve(f, z0, (), method(tol=1e-12, max_iter=200), **options).z)
    torch.testing.assert_close(actual, gradients(unrolled))


@pytest.mark.parametrize("helper", [functional.jvp, functional.vhp, functional.hvp])
def test_autograds_functional_helpers(helper):
    point, direction = arguments(), arguments()
    results = [helper(lambda w, u, s=s: plain(s, w, u).square().sum(), point, direction) for s in (solved, unrolled)]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("kind", ["dense", "transformer"])
def test_a_cell_with_its_own_jacobian_product_has_second_derivatives(kind):
    if kind == "dense":
        cell, x = DenseCell(Problem("classification", (3,), 2), width=4), torch.randn(3, 3).double()
    else:
        # Long enough for torch's fused attention, which has no second derivative.
        cell, x = TransformerCell(Problem("sequence", (), 5), width=4, heads=1), torch.randint(1, 5, (2, 17))
        torch.nn.init.constant_(cell.output_norm.weight, 0.05)
    weights = list(cell.double().parameters())

    def hessian_product(policy):
        first = grad(Network(cell, policy)(x).square().sum(), weights, create_graph=True)
        return grad(sum(part.square().sum() for part in first), weights)

    actual = hessian_product(equilibrium(1e-12))
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        torch.testing.assert_close(actual, hessian_product(FixedDepth(60)))


def test_second_derivatives_with_a_cached_weight_that_is_also_used_outside_f():
    layer, x = parametrizations.weight_norm(torch.nn.Linear(3, 3).double()), torch.randn(2, 3).double()

    def hessian_product(settle):
        with parametrize.cached():
            z = settle(lambda z, u: torch.tanh(layer(z) + u), torch.zeros_like(x), (layer(x),))
        first = grad(z.square().sum(), list(layer.parameters()), create_graph=True)
        return grad(sum(part.square().sum() for part in first), list(layer.parameters()))

    torch.testing.assert_close(hessian_product(solved), hessian_product(unrolled))


@pytest.mark.parametrize("factor", [1.0, 0.5])
def test_second_derivatives_are_refused_once_f_has_other_weights(factor):
    weights, u = [contraction(3).requires_grad_()], torch.randn(2, 3).double()
    z, used = solved(lambda z, u: torch.tanh(z @ weights[0] + u), torch.zeros_like(u), (u,)), weights[0]
    weights[0] = (factor * used).detach().requires_grad_()
    with pytest.raises(RuntimeError, match="f has changed"):
        grad(z.sum(), used, create_graph=True)


def test_a_gradient_after_one_with_a_graph_is_unharmed_and_nothing_leaks():
    (w, u), held = arguments(), []
    expected = grad(plain(unrolled, w, u).sum(), w)[0]
    gc.disable()
    try:
        with PeakMemory() as memory:
            for _ in range(3):
                z = plain(solved, w, u)
                penalty = grad(z.sum(), u, create_graph=True)[0].sum()
                torch.testing.assert_close(grad(z.sum(), w)[0], expected)
                del z, penalty
                held.append(memory.held())
    finally:
        gc.enable()
    assert held == [0, 0, 0]


@pytest.mark.parametrize("problem", [plain, coupled])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_tangent_of_any_scale_without_autograd(problem, scale, device):
    w, u = arguments(device)
    with torch.no_grad(), forward_ad.dual_level():
        duals = [forward_ad.make_dual(tensor, scale * torch.randn_like(tensor)) for tensor in (w, u)]
        tangents = [forward_ad.unpack_dual(problem(settle, *duals)).tangent / scale for settle in (solved, unrolled)]
    torch.testing.assert_close(*tangents)


def test_a_tangent_has_a_gradient_and_a_gradient_has_no_tangent():
    w, u = arguments()
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(u, torch.randn_like(u))
        tangents = [forward_ad.unpack_dual(plain(settle, w, dual)).tangent for settle in (solved, unrolled)]
        with pytest.raises(NotImplementedError, match="forward-mode derivatives of a gradient"):
            grad(plain(solved, w, dual).sum(), w)
    torch.testing.assert_close(*(grad(tangent.square().sum(), (w, u)) for tangent in tangents))
