"""A network that was trained in segments is tested with all of them, wherever it is measured."""

import pytest
import torch

from deqlab.analysis.probes import budget_policies, probe_policies
from deqlab.analysis.shared_solves import Resuming, sharing_passes
from deqlab.config.training import Training
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.segments import depth_of_a_segment
from deqlab.models.storage import Blueprint, load_network, save_network
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.models.untied import Untied
from deqlab.training.loop import fit
from deqlab.training.measuring import Validation
from deqlab.training.objective import task_objective
from tests.support.small_training import DATA, TASK, start, unroll

X, THREE = DATA.inputs[:4], Iteration(segments=3)
TWO_CALLS = {"method": "picard", "tol": 0, "max_iter": 2}
FIXED = "deqlab.models.unrolled:FixedDepth"


@pytest.mark.parametrize("policy", [FixedDepth(2), StochasticDepth(2), Untied(2), Equilibrium(TWO_CALLS)])
@torch.no_grad()
def test_three_segments_of_two_calls_are_six_layers(policy):
    network = Network(cell := start(), policy, THREE).eval()
    torch.testing.assert_close(network(X), cell.head(unroll(cell, X, 6)))
    settled, states = network.trace(X)
    torch.testing.assert_close(states, torch.stack([unroll(cell, X, depth) for depth in range(1, 7)]))
    assert settled.iterations.tolist() == network.settle(X).iterations.tolist() == [6] * 4


@pytest.mark.parametrize(("test_segments", "calls"), [(None, 6), (1, 2), (5, 10)])
def test_training_validates_and_leaves_the_network_with_its_segments(test_segments, calls):
    network, settings = Network(start(), FixedDepth(2)), Training(steps=6, segments=3, test_segments=test_segments)

    def score(examples):
        return {"iterations": network.settle(examples.inputs).iterations.max().item()}

    validation = Validation(network, score, DATA, count=1, size=4)
    last = fit(network, task_objective(network, TASK), DATA, settings, 0, validation=validation).curve[-1]
    assert (last["iterations"], last["validation_iterations"]) == (2, calls)
    torch.testing.assert_close(network(X), network.cell.head(unroll(network.cell, X, calls)))


def test_a_stored_model_keeps_them(tmp_path):
    cell = {"class": "tests.support.cells:Tanh", "width": 4}
    blueprint = Blueprint(TASK.problem(), cell, {"class": FIXED, "depth": 2}, {"segments": 3})
    save_network(tmp_path / "model.safetensors", network := blueprint.initialise(0), blueprint, {})
    torch.testing.assert_close(load_network(tmp_path / "model.safetensors")(X), Network(network.cell, FixedDepth(6))(X))


@pytest.mark.parametrize("policy", [FixedDepth(2), Equilibrium(TWO_CALLS)])
@pytest.mark.parametrize(("depth", "swapped"), [("auto", 6), (3, 9)])
@torch.no_grad()
def test_probes_and_budgets_count_all_calls(policy, depth, swapped):
    native = Resuming(cell := start(), policy, (), THREE).eval()
    validation = {"iterations": 6, "state_norm": 1}
    probes = probe_policies(native, ["long", "swapped"], {"class": FIXED, "depth": depth}, validation)
    networks = [Resuming(cell, probes[name], [native], THREE.in_one_segment()) for name in ("long", "swapped")]
    of_budgets = [each for budget in (1, 5) for each, _ in budget_policies(native, {}, budget)]
    for network, calls in zip([*networks, *sharing_passes(native, of_budgets)], (24, swapped, 1, 5), strict=True):
        settled = network.settle(X)
        torch.testing.assert_close(settled.state, unroll(cell, X, calls))
        assert settled.iterations.max() == calls


def test_an_automatic_depth_is_shared_among_the_segments():
    assert [depth_of_a_segment(calls, 3) for calls in (12, 13, 1, None)] == [4, 4, 1, 1]


@pytest.mark.parametrize("keys", [{"test_segments": 2}, {"segments": 2, "test_segments": 0}])
def test_test_segments_that_make_no_sense_are_refused(keys):
    with pytest.raises(ValueError, match="test_segments"):
        Training(**keys)
