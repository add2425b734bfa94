import pytest
import torch

from deqlab.analysis.probes import Resuming, budget_policies, probe_policies
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.models.untied import Untied
from deqlab.problem import Problem
from deqlab.solvers import Anderson, Picard
from tests.support.problems import equilibrium

ALL = ["long", "relative_stop", "swapped"]
VALIDATION = {"iterations": 6.6, "state_norm": 4.0}

SOLVERS = {"picard": {"method": "picard"}, "anderson": {"method": "anderson", "tol": 0.5}}


def around(policy):
    return Network(DenseCell(Problem("classification", (2,), 2), width=3), policy)


def test_probes_of_a_deq():
    native = equilibrium(0.5, 10)
    probes = probe_policies(
        around(native), ALL, {"class": "deqlab.models.unrolled:FixedDepth", "depth": "auto"}, VALIDATION
    )
    assert probes["long"].solver == Anderson(tol=0.5, max_iter=40)
    assert probes["relative_stop"].solver == Anderson(tol=0.125, max_iter=10, stop="relative")
    assert probes["swapped"] == FixedDepth(7)
    assert native.solver == Anderson(tol=0.5, max_iter=10)


def test_probes_of_a_stack():
    solver = {"method": "picard"}
    deq = {"class": "deqlab.models.equilibrium:Equilibrium", "solver": solver, "backward": solver}
    probes = probe_policies(around(FixedDepth(7)), ALL, deq, VALIDATION)
    assert (probes.keys(), probes["long"], probes["swapped"].solver) == ({"long", "swapped"}, FixedDepth(28), Picard())
    assert probe_policies(around(FixedDepth(7)), [], deq, VALIDATION) == {}


def test_a_budget_caps_every_solver_and_nothing_is_solved_twice():
    (plain, plain_probes), (solved, solved_probes) = budget_policies(around(equilibrium(0.5, 10)), SOLVERS, 3)
    assert (plain, plain_probes) == (FixedDepth(3), ["picard"])
    assert (solved.solver, solved_probes) == (Anderson(tol=0.5, max_iter=3), ["anderson", "native"])
    assert [probes for _, probes in budget_policies(around(FixedDepth(7)), SOLVERS, 3)] == [
        ["picard", "native"],
        ["anderson"],
    ]
    *_, (own, probes) = budget_policies(around(equilibrium(0.1, 10)), SOLVERS, 3)
    assert (own.solver, probes) == (Anderson(tol=0.1, max_iter=3), ["native"])


@pytest.mark.parametrize("method", ["picard", "anderson", "broyden"])
def test_a_budget_of_one_is_one_layer_with_every_solver(method):
    network, inputs = around(equilibrium(1e-6, method=method)), torch.randn(4, 2)
    layer = Network(network.cell, FixedDepth(1)).settle(inputs).state
    assert layer.any()
    for policy, _ in budget_policies(network, {method: {"method": method}}, 1):
        torch.testing.assert_close(Network(network.cell, policy).settle(inputs).state, layer)


@torch.no_grad()
def test_with_last_results_every_budget_is_that_many_layers():
    network, inputs, earlier = around(equilibrium(0, method="picard", at_cap="last")), torch.randn(4, 2), []
    for budget in (1, 2, 5):
        ((native, _),) = budget_policies(network, {}, budget)
        earlier.append(Resuming(network.cell, native, earlier))
        assert torch.equal(earlier[-1](inputs), Network(network.cell, FixedDepth(budget))(inputs))


def test_an_untied_network_runs_only_at_its_own_depth():
    assert (probe_policies(around(Untied(2)), ALL, {}, VALIDATION), budget_policies(around(Untied(2)), SOLVERS, 3)) == (
        {},
        [],
    )
