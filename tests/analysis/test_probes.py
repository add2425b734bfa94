import pytest
import torch

from deqlab.analysis.probes import Resuming, budget_policies, probe_policies
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth, StochasticDepth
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
    *_, (native, probes) = budget_policies(around(equilibrium(0.1, 10)), SOLVERS, 3)
    assert (native.solver, probes) == (Anderson(tol=0.1, max_iter=3), ["native"])


@pytest.mark.parametrize("method", ["picard", "anderson", "broyden"])
def test_a_budget_of_one_is_one_layer_with_every_solver(method):
    network, inputs = around(equilibrium(1e-6, method=method)), torch.randn(4, 2)
    layer = Network(network.cell, FixedDepth(1)).settle(inputs).state
    assert layer.any()
    for policy, _ in budget_policies(network, {method: {"method": method}}, 1):
        torch.testing.assert_close(Network(network.cell, policy).settle(inputs).state, layer)


def test_an_untied_network_runs_only_at_its_own_depth():
    assert (probe_policies(around(Untied(2)), ALL, {}, VALIDATION), budget_policies(around(Untied(2)), SOLVERS, 3)) == (
        {},
        [],
    )


@pytest.fixture
def cell(device):
    cell = DenseCell(Problem("classification", (5,), 3), width=8).double().to(device).eval()
    cell.rows = []
    cell.register_forward_pre_hook(lambda _, arguments: cell.rows.append(len(arguments[0])))
    return cell


@pytest.fixture
def inputs(device):
    inputs = torch.randn(12, 5).double() * torch.logspace(-3, 6, 12)[:, None]
    inputs[4] = torch.nan
    return inputs.to(device)


def assert_as_a_plain_network(network, inputs):
    """Return how many rows each of the network's calls of the cell had."""
    expected = Network(network.cell, network.policy).settle(inputs)
    network.cell.rows.clear()
    torch.testing.assert_close(vars(network.settle(inputs)), vars(expected), equal_nan=True)
    return network.cell.rows


@torch.no_grad()
def test_only_the_last_batch_or_its_first_rows_are_remembered(cell, inputs):
    network, inputs = Resuming(cell, equilibrium(1e-4, 20)), inputs.nan_to_num()
    network.settle(inputs).state.zero_()
    assert not assert_as_a_plain_network(network, inputs)
    assert not assert_as_a_plain_network(network, inputs[:3])
    assert assert_as_a_plain_network(network, inputs[1:])
    assert assert_as_a_plain_network(network, inputs)
    inputs[0] += 1
    assert assert_as_a_plain_network(network, inputs)


@torch.no_grad()
def test_a_deeper_stack_and_a_higher_cap_resume_from_the_shorter_one(cell, inputs):
    inputs = inputs.nan_to_num()
    stack, deq = Resuming(cell, StochasticDepth(3)), Resuming(cell, equilibrium(1e-4, 9))
    stack.settle(inputs)
    capped = int((~deq.settle(inputs).converged).sum())
    assert 0 < capped < 12
    assert assert_as_a_plain_network(Resuming(cell, FixedDepth(5), [stack, deq]), inputs) == [12, 12]
    assert assert_as_a_plain_network(Resuming(cell, equilibrium(1e-4, 40), [stack, deq]), inputs)[0] == capped


@pytest.mark.parametrize(
    "policy", [FixedDepth(2), FixedDepth(7), equilibrium(1e-4, 4), equilibrium(1e-4, 40), equilibrium(1e-9, 40)]
)
@torch.no_grad()
def test_any_policy_beside_others_gives_its_own_result_also_with_a_diverged_sample(cell, inputs, policy):
    earlier = [Resuming(cell, FixedDepth(3)), Resuming(cell, equilibrium(1e-4, 9))]
    assert_as_a_plain_network(Resuming(cell, policy, earlier), inputs)
