"""What a sample gets when it reaches the cap."""

import pytest
import torch
from torchdeq import get_deq

from deqlab.config.solver import SolverSettings
from deqlab.models.equilibrium import build_solver
from deqlab.solvers import Anderson, Broyden, Implicit, JacobianFree, Phantom, Picard, Status, solve
from deqlab.solvers._loops import anderson as anderson_loop
from deqlab.solvers._loops import device as device_loop
from tests.support.problems import METHODS, PeakMemory, contraction, tanh_layer, unrolled


@pytest.mark.parametrize(
    ("method", "gradient"),
    [(Anderson, Implicit()), (Broyden, JacobianFree(advance=False)), (Picard, Phantom(advance=False))],
)
@pytest.mark.parametrize("at_cap", ["best", "last"])
def test_one_call_gives_its_result_so_a_carried_state_moves(method, at_cap, gradient, device, monkeypatch):
    monkeypatch.setattr(anderson_loop, "_PART_SIZE", 2)
    f, u = tanh_layer(contraction(4, device=device).requires_grad_()), torch.randn(5, 4).double().to(device)
    z = start = torch.zeros_like(u)
    for times in range(1, 4):
        solution = solve(f, z, (u,), method(max_iter=1, at_cap=at_cap), gradient=gradient)
        torch.testing.assert_close(solution.z, unrolled(f, start, (u,), times))
        torch.testing.assert_close(solution.residual, (solution.z - z).norm(dim=1))
        assert solution.z.requires_grad and solution.iterations.tolist() == [1] * 5
        z = solution.z


@pytest.mark.parametrize("loop", [solve, device_loop.iterate])
@pytest.mark.parametrize("cap", [1, 2, 9])
def test_a_start_that_no_iterate_betters_is_not_returned_unless_it_converged_or_failed(loop, cap):
    # The samples grow, drift, start at their fixed point, and overflow in their second call.
    rates, start = torch.tensor([[2.0], [1.0], [2.0], [1e38]]), torch.tensor([[0.0], [0.0], [-1.0001], [0.0]])
    solution = loop(lambda z, rates: rates * z + 1, start.repeat(1, 4), (rates,), Picard(max_iter=cap, at_cap="best"))
    assert solution.z[:, 0].tolist() == pytest.approx([1, 1, -1.0001, 1 if cap == 1 else 0], abs=1e-6)
    assert solution.residual[:2].tolist() == [2, 2]
    fourth = Status.CAPPED if cap == 1 else Status.NON_FINITE
    assert solution.status.tolist() == [Status.CAPPED, Status.CAPPED, Status.CONVERGED, fourth]


@pytest.mark.parametrize("method", METHODS)
def test_no_solver_returns_a_start_that_only_drifts(method):
    assert (solve(lambda z: z + 1, torch.zeros(2, 3), solver=method(max_iter=2, at_cap="best")).z == 1).all()


def test_segments_of_last_results_are_the_plain_loop_and_torchdeqs_final_iterate(device):
    f, u = tanh_layer(contraction(6, 4.0, device=device)), torch.randn(5, 6).double().to(device) / 10
    z = start = torch.zeros_like(u)
    for _ in range(3):
        z = solve(f, z, (u,), Picard(tol=0, max_iter=5)).z
    torch.testing.assert_close(z, unrolled(f, start, (u,), 15))
    peer = get_deq(f_max_iter=15).eval()
    torch.testing.assert_close(z, peer(lambda z: f(z, u), start, solver_kwargs={"return_final": True})[0][-1])


@pytest.mark.parametrize(("gradient", "steps", "tau"), [(Phantom(), 5, 0.5), (JacobianFree(), 1, 1.0)])
def test_short_of_a_fixed_point_the_inexact_methods_train_and_test_as_torchdeqs(gradient, steps, tau):
    f, u = tanh_layer(weight := contraction(6).requires_grad_()), torch.randn(5, 6).double()
    start, peer = torch.zeros_like(u), get_deq(f_max_iter=4, f_tol=0, grad=steps, tau=tau)
    with torch.no_grad():
        tested = solve(f, start, (u,), Picard(tol=0, max_iter=4), gradient=gradient).z
    torch.testing.assert_close(tested, peer.eval()(lambda z: f(z, u), start)[0][-1])
    actual = solve(f, start, (u,), Picard(tol=0, max_iter=4), gradient=gradient).z
    by_peer = peer.train()(lambda z: f(z, u), start)[0][-1]
    torch.testing.assert_close(actual, by_peer)
    torch.testing.assert_close(*(torch.autograd.grad(z.square().sum(), weight) for z in (actual, by_peer)))


@pytest.mark.parametrize("method", METHODS)
def test_the_last_result_is_each_capped_samples_own_and_the_others_are_unaffected(method):
    f, u = tanh_layer(contraction(8)), torch.randn(6, 8).double() * torch.logspace(-5, 0, 6)[:, None]
    arguments, results = torch.zeros_like(u), torch.zeros_like(u)

    def recording(z, u, rows):
        # After the first call a sample has stopped, so only the final check sees it again.
        if len(rows) < 6 or not z.any():
            arguments[rows], results[rows] = z, f(z, u)
        return f(z, u)

    with torch.no_grad():
        best, last = (
            solve(recording, 0 * u, (u, torch.arange(6)), method(tol=1e-4, max_iter=4, at_cap=at_cap))
            for at_cap in ("best", "last")
        )
    capped = ~last.converged
    assert 0 < capped.sum() < 6 and torch.equal(last.status, best.status)
    assert torch.equal(last.z, torch.where(capped[:, None], results, best.z))
    torch.testing.assert_close(last.residual, (results - arguments).norm(dim=1))


@pytest.mark.filterwarnings("ignore::deqlab.solvers.ConvergenceWarning")
def test_the_default_backward_solve_keeps_its_best_iterate():
    u, solver = torch.ones(1, 1, requires_grad=True), Picard(max_iter=10, at_cap="last")
    for backward, expected in [(None, 1 + 2), (solver, 2**11 - 1)]:
        assert torch.autograd.grad(solve(lambda z, u: 2 * z + u, 0 * u, (u,), solver, backward).z, u)[0] == expected


@pytest.mark.parametrize("at_cap", ["best", "last"])
def test_the_memory_of_plain_iteration_does_not_grow_with_the_cap(at_cap):
    f, u = tanh_layer(contraction(30, 5.0)), torch.randn(50, 30).double() / 100

    def peak(cap):
        with PeakMemory() as memory:
            assert (
                solve(f, torch.zeros_like(u), (u,), Picard(tol=0, max_iter=cap, at_cap=at_cap)).iterations.max() == cap
            )
        return memory.peak

    assert peak(30) <= peak(5) + u.nbytes


def test_plain_iteration_gives_its_last_result_while_the_residual_stays_level():
    solution = solve(lambda z: z + 1, torch.zeros(2, 1), solver=Picard(max_iter=30))
    assert solution.z.tolist() == [[30], [30]]


@pytest.mark.parametrize(
    ("experiment", "method", "expected"),
    [
        ({}, "picard", Picard(at_cap="last")),
        ({"method": "picard"}, "anderson", Anderson(at_cap="best")),
        ({"at_cap": "best"}, "picard", Picard(at_cap="best")),
        ({"method": "picard", "at_cap": "last"}, "anderson", Anderson(at_cap="last")),
    ],
)
def test_another_method_has_its_own_rule_at_the_cap_unless_the_config_set_one(experiment, method, expected):
    saved = SolverSettings(**experiment).model_dump()
    of_the_variant = SolverSettings(**saved).overridden({"method": method}).model_dump()
    assert of_the_variant["at_cap"] == expected.at_cap
    assert build_solver(of_the_variant) == expected
