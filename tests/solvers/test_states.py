"""Tuple states, coupled rows, dropout, and functions that break the rules."""

import copy

import pytest
import torch
from torch import nn
from torch.autograd import grad
from torch.utils.checkpoint import checkpoint

from deqlab.solvers import Anderson, Dropout, JacobianFree, Picard, solve
from deqlab.solvers._loops import anderson as anderson_loop
from tests.support.problems import METHODS, contraction, tanh_layer, unrolled

TIGHT = Anderson(tol=1e-12, max_iter=200)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("per_sample", [True, False])
def test_a_tuple_state_has_its_closed_form(method, per_sample, device):
    u = torch.randn(3, 2, 4).double().to(device).requires_grad_()
    f, z0 = lambda z, u: (z[0] / 2 + u, z[1] / 2 + z[0].view(-1, 8).sum(1)), (torch.zeros_like(u), u.new_zeros(3))
    solution = solve(f, z0, (u,), method(tol=1e-11, max_iter=99), per_sample=per_sample, keep=[1])
    torch.testing.assert_close(solution.z, (2 * u, 4 * u.sum((1, 2))))
    torch.testing.assert_close(solution.iterates[0], (u, z0[1]))
    torch.testing.assert_close(grad(solution.z[1].sum(), u)[0], torch.full_like(u, 4))
    assert len(solution.iterations) == (3 if per_sample else 1)


@pytest.mark.parametrize("per_sample", [True, False])
def test_a_tuple_state_may_supply_its_jacobian_product(per_sample):
    u, rate = torch.randn(3, 2).double().requires_grad_(), torch.rand(3, 1).double() / 2

    def linearize(z, u, rate):
        return lambda v, rate: (v[1] / 2, rate * v[0]), [rate]

    problem = lambda z, u, rate: (rate * z[1] + u, z[0] / 2), (0 * u, 0 * u), (u, rate), TIGHT
    z = solve(*problem, linearize=linearize, per_sample=per_sample).z
    torch.testing.assert_close(grad(z[0].sum(), u)[0], (1 / (1 - rate / 2)).expand(3, 2))


def test_a_graph_is_one_system_whose_inputs_and_parts_have_any_size():
    adjacency, u = contraction(6), torch.randn(6, 2).double()
    f = lambda z, edges, name: (edges @ z[0] + u, z[0].sum())  # noqa: E731
    nodes, total = solve(f, (0 * u, u.new_zeros(())), (adjacency.to_sparse(), "any"), TIGHT, per_sample=False).z
    torch.testing.assert_close(nodes, torch.linalg.solve(torch.eye(6) - adjacency, u))
    torch.testing.assert_close(total, nodes.sum())


def test_a_state_that_f_does_not_keep_is_refused():
    z0 = torch.zeros(2, 3), torch.zeros(2, 1)
    for f in (lambda z: z[::-1], lambda z: z[0]):
        with pytest.raises(ValueError, match=r"for z of \(shape \(2, 3\), shape \(2, 1\)\)"):
            solve(f, z0)
    for other in (torch.zeros(3), torch.zeros(2).double()):
        with pytest.raises(ValueError, match="parts of z0"):
            solve(lambda z: z, (z0[0], other))


def normalised_layer():
    layer = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Tanh()).double()
    nn.init.constant_(layer[1].weight, 0.3)
    return layer, torch.randn(30, 4).double() * torch.logspace(-1, 1, 30)[:, None]


def test_batch_norm_is_right_as_one_system():
    layer, u = normalised_layer()
    problem = lambda z: layer(z + u), torch.zeros_like(u)
    states = solve(*problem, solver=TIGHT, per_sample=False).z, unrolled(*problem)
    torch.testing.assert_close(*states)
    torch.testing.assert_close(*(grad(z.square().sum(), layer[0].weight) for z in states))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
def test_batch_norm_is_refused_per_sample_only_where_it_couples_them(mode):
    layer, u = normalised_layer()
    with mode():
        with pytest.raises(ValueError, match=r"BatchNorm1d.*per_sample=False"):
            solve(lambda z, u: layer(z + u), torch.zeros_like(u), (u,))
        assert solve(lambda z, u: layer[2](z / 2 + u), torch.zeros_like(u), (u,)).converged.all()
        layer.eval()
        assert solve(lambda z, u: layer(z + u), torch.zeros_like(u), (u,)).converged.all()


def test_other_couplings_are_refused_when_their_effect_shows():
    u = (torch.randn(8, 3).double() * torch.logspace(-2, 1, 8)[:, None]).requires_grad_()
    with pytest.raises(ValueError, match=r"one more call.*per_sample=False"):
        solve(lambda z, u: z / 2 + u * len(u), torch.zeros_like(u), (u,), Picard())
    # From the fixed point all samples stop together, and only the gradient shows the coupling.
    z = solve(lambda z, u: z.mean(0) / 2 + u, u + u.mean(0), (u,), backward=Picard(tol=0.2, stop="relative")).z
    with pytest.raises(ValueError, match="couples the samples"):
        grad(z, u, torch.eye(8, 3).double() / 200)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("batch", [2, 9])
def test_a_closure_over_the_batch_is_told_the_two_ways_out(method, batch):
    f, x = tanh_layer(contraction(4)), torch.randn(batch, 4).double() * torch.logspace(-9, 0, batch)[:, None]
    with pytest.raises(ValueError, match=r"`inputs`.*`per_sample=False`"):
        solve(lambda z: f(z, x), torch.zeros_like(x), solver=method())


def test_a_closure_whose_samples_all_stopped_together_gets_its_gradient():
    x = torch.ones(8, 3).double().requires_grad_()
    g = torch.logspace(-8, 0, 8)[:, None].double().expand(8, 3)
    z = solve(lambda z: z / 2 + x, torch.zeros_like(x), backward=Picard(tol=1e-12, max_iter=99)).z
    torch.testing.assert_close(grad(z, x, g)[0], 2 * g)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("f", [lambda z, u: z.mul_(0.5).add_(u), lambda z, u: u.add_(z), lambda z, u: z.relu_() + u])
@pytest.mark.parametrize("per_sample", [True, False])
def test_a_change_in_place_is_refused_and_leaves_z0_alone(mode, f, per_sample):
    with mode():
        z0 = torch.zeros(2, 3)
        with pytest.raises(ValueError, match="in place"):
            solve(f, z0, (torch.ones(2, 3),), per_sample=per_sample)
    assert not z0.any()


def test_the_solution_may_be_changed_in_place():
    u = torch.ones(2, 3, requires_grad=True)
    solve(lambda z, u: z / 2 + u, torch.zeros(2, 3), (u,)).z.mul_(3).sum().backward()
    torch.testing.assert_close(u.grad, torch.full((2, 3), 6.0), rtol=1e-2, atol=0)


@pytest.mark.parametrize("options", [{}, {"per_sample": False}, {"gradient": JacobianFree()}])
def test_a_dropout_mask_holds_through_a_solve_and_its_gradient(options, device, monkeypatch):
    monkeypatch.setattr(anderson_loop, "_PART_SIZE", 16)
    dropout = copy.deepcopy(Dropout(0.5))
    u = torch.logspace(-6, 0, 40).double()[:, None].repeat(1, 9).to(device).requires_grad_()

    def factors():
        z = solve(lambda z, u: dropout(z) / 4 + dropout(u) + u, torch.zeros_like(u), (u,), TIGHT, **options).z
        return (z / u).detach(), grad(z.sum(), u)[0]

    actual, slopes = factors()
    # Two independent masks, each 0 or 2, give z/u = (1 or 3)·(1 or 2).
    torch.testing.assert_close(actual, actual.round(), atol=1e-4, rtol=0)
    assert set(actual.round().flatten().tolist()) == {1, 2, 3, 6}
    assert len(actual.round().unique(dim=0)) > 35
    expected = torch.where(actual > 2.5, 3.0, 1.0).double() if "gradient" in options else actual.round()
    torch.testing.assert_close(slopes, expected)
    assert not torch.equal(factors()[0].round(), actual.round())
    dropout.eval()
    torch.testing.assert_close(factors()[0], torch.full_like(u, 8 / 3), atol=1e-4, rtol=0)


def test_dropout_outside_a_solve_draws_afresh_and_can_drop_whole_channels():
    dropout, x = Dropout(0.25, shared_dims=(-1,)), torch.ones(100, 50, 3)
    dropped = dropout(x)
    assert (dropped == dropped[..., :1]).all() and not torch.equal(dropped, dropout(x))
    assert (dropped == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)
    assert dropped.mean().item() == pytest.approx(1, abs=0.03)


def test_dropout_that_would_not_hold_is_refused():
    torchs, held, u = nn.Dropout(), Dropout(), torch.ones(2, 3, requires_grad=True)
    with pytest.raises(ValueError, match=r"deqlab\.solvers\.Dropout"):
        solve(lambda z: torchs(z), u)
    z = solve(lambda z, u: checkpoint(held, z, use_reentrant=False) / 4 + u, u, (u,)).z
    with pytest.raises(NotImplementedError, match="checkpoint"):
        z.sum().backward()
