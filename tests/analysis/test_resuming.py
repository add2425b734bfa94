import pytest
import torch

from deqlab.analysis.probes import Resuming
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.problem import Problem
from tests.support.problems import equilibrium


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
def test_a_deeper_stack_and_a_higher_cap_go_on_from_the_shorter_one(cell, inputs):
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
