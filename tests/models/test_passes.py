"""Damping, random starts, tuple states, dropout and segments, under every policy."""

import copy

import pytest
import torch
from scipy import stats
from torch.nn import functional

import deqlab
from deqlab.analysis.probes import Resuming, budget_policies, probe_policies, sharing_passes
from deqlab.analysis.stability import alignment, spectral_radius
from deqlab.config.training import Training
from deqlab.models.checks.interface import check_cell
from deqlab.models.convolution1d import Convolution1dCell
from deqlab.models.dense import DenseCell
from deqlab.models.equilibrium import Equilibrium
from deqlab.models.network import Network
from deqlab.models.passes import Iteration, depth_of_a_segment
from deqlab.models.state import flat
from deqlab.models.storage import Blueprint, load_network, save_network
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.models.untied import Untied
from deqlab.problem import Problem
from deqlab.tasks.examples import Examples
from deqlab.training.loop import fit
from deqlab.training.measuring import Validation
from deqlab.training.objective import task_objective
from tests.support.cells import Loop, Tanh, TwoParts
from tests.support.problems import equilibrium
from tests.support.small_training import DATA, TASK, start, unroll
from tests.support.unlike_ours import Bytes

PROBLEM = Problem("regression", (4,), 4)
TIGHT = {"method": "anderson", "tol": 1e-12, "max_iter": 300}
UNROLLED = {"fixed": lambda: FixedDepth(3), "untied": lambda: Untied(3), "own": Loop}
POLICIES = UNROLLED | {
    "stochastic": lambda: StochasticDepth(4),
    "truncated": lambda: FixedDepth(4, {"method": "truncated", "steps": 2}),
    "implicit": lambda: Equilibrium(TIGHT, TIGHT),
    "phantom": lambda: Equilibrium(TIGHT, TIGHT, {"method": "phantom"}),
}


@pytest.fixture
def inputs(device):
    return torch.randn(7, 4, dtype=torch.float64).to(device)


def built(kind, inputs, **options):
    torch.manual_seed(0)
    return kind(PROBLEM, **options).to(inputs)


def gradients(outputs, cell):
    return torch.autograd.grad(outputs.square().sum(), list(cell.parameters()), materialize_grads=True)


@pytest.mark.parametrize("policy", UNROLLED.values(), ids=UNROLLED)
def test_damping_is_the_plain_loop_in_results_traces_and_iterates(policy, inputs):
    cell = built(Tanh, inputs)
    network = Network(cell, policy(), Iteration(damping=0.3))
    u = cell.embed(inputs)
    states = [torch.zeros_like(u)]
    for _ in range(3):
        states.append(0.7 * states[-1] + 0.3 * cell(states[-1], u))
    kept = network.begin(inputs).settle(keep=True)
    torch.testing.assert_close(kept.iterates, tuple(states[1:]))
    torch.testing.assert_close(network.trace(inputs)[1][-1], states[-1])
    torch.testing.assert_close(network(inputs), cell.readout(states[-1]))
    if not isinstance(network.policy, Untied):
        actual, expected = (gradients(cell.readout(z), cell) for z in (kept.iterates[1], states[2]))
        torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("kind", [Tanh, DenseCell])
@pytest.mark.parametrize(
    "gradient", [{}, {"method": "jacobian_free"}, {"method": "phantom", "steps": 3, "damping": 0.9}], ids=str
)
def test_damping_changes_neither_a_fixed_point_nor_its_gradient(kind, gradient, inputs):
    cell = built(kind, inputs, width=6)
    plain, damped = (Network(cell, Equilibrium(TIGHT, TIGHT, gradient), Iteration(each))(inputs) for each in (1, 0.4))
    torch.testing.assert_close((damped, gradients(damped, cell)), (plain, gradients(plain, cell)))


class Flip(Tanh):
    """z = u/2.5 is its fixed point, and plain iteration flies from it."""

    def forward(self, z, u):
        return u - 1.5 * z


def test_damping_tames_an_oscillation_in_both_solves_and_in_the_diagnostics(inputs):
    cell, policy = built(Flip, inputs), equilibrium(1e-9, 60, method="picard")
    assert not Network(cell, policy).settle(inputs).converged.any()
    network = Network(cell, policy, Iteration(damping=0.5))
    actual, expected = network(inputs), cell.readout(cell.embed(inputs) / 2.5)
    torch.testing.assert_close((actual, gradients(actual, cell)), (expected, gradients(expected, cell)))
    examples = Examples(inputs, inputs)
    assert spectral_radius(network, Bytes(), examples, 7).tolist() == pytest.approx([0.25] * 7, rel=1e-3)
    assert alignment(network, Bytes(), examples, 7).tolist() == pytest.approx([1] * 7)


@torch.no_grad()
def test_damping_does_not_loosen_the_tolerance(inputs):
    cell = built(Tanh, inputs)
    settled = Network(cell, equilibrium(1e-3, 999, method="picard"), Iteration(damping=0.05)).settle(inputs)
    residual = (cell(settled.state, cell.embed(inputs)) - settled.state).norm(dim=1)
    assert settled.converged.all()
    assert 8e-4 < residual.min() <= residual.max() <= 1e-3


def test_damping_is_refused_where_it_cannot_reach_every_layer(inputs):
    class TwoLayers(Loop):
        def layers(self, cell):
            return [cell, copy.deepcopy(cell)]

    with pytest.raises(ValueError, match=r"damping.*TwoLayers"):
        Network(built(Tanh, inputs), TwoLayers(), Iteration(damping=0.5))


def test_a_random_start_in_evaluation_follows_from_the_seed_and_the_example_alone(device):
    cell = Convolution1dCell(Problem("tagging", (5,), 2), width=8).to(device)
    network, other = (Network(cell, FixedDepth(2), Iteration(0.5, "random", seed)).eval() for seed in (0, 1))
    tokens = torch.tensor([[1, 2, 3, 0, 0], [2, 1, 3, 4, 4], [1, 2, 4, 0, 0]], device=device)
    start = network.begin(tokens).start
    torch.manual_seed(99)
    assert torch.equal(network.begin(tokens[:1, :3]).start[0], start[0, :3])
    assert torch.equal(network.begin(functional.pad(tokens.flip(0), (0, 2))).start[:, :5], start.flip(0))
    assert not start[0, 3:].any()
    assert (start[0, :3] != start[2, :3]).all()
    assert (start[1] != other.begin(tokens).start[1]).all()
    torch.testing.assert_close(network(tokens[:1, :3])[0], network(tokens)[0, :3])


@pytest.mark.parametrize("training", [False, True])
def test_a_random_start_is_standard_normal_and_new_in_each_training_pass(training):
    inputs = torch.eye(4).repeat(50, 1) * torch.arange(200)[:, None]
    network = Network(built(TwoParts, inputs, width=50), FixedDepth(1), Iteration(start="random")).train(training)
    start = flat(network.begin(inputs).start)
    assert stats.kstest(start.flatten(), "norm").pvalue > 0.001
    for noise in (start, start.T):
        correlations = noise.corrcoef().triu(1)
        assert correlations.abs().max() < 5.5 / noise.shape[1] ** 0.5
    assert torch.equal(flat(network.begin(inputs).start), start) != training


def test_a_stored_model_keeps_its_damping_and_its_start(tmp_path):
    cell, policy = {"class": "tests.support.cells:TwoParts"}, {"class": "tests.support.cells:Loop"}
    blueprint = Blueprint(PROBLEM, cell, policy, {"damping": 0.5, "start": "random", "seed": 3})
    network, inputs = blueprint.initialise(3).eval(), torch.randn(5, 4)
    save_network(tmp_path / "model", network, blueprint, {})
    assert torch.equal(deqlab.load_model(tmp_path / "model")(inputs), network(inputs))
    assert not torch.allclose(Network(network.cell, Loop())(inputs), network(inputs))


@pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
def test_a_state_cut_in_two_gives_what_the_whole_does(policy, inputs):
    results = []
    for kind in (Tanh, TwoParts):
        cell = built(kind, inputs, dropout=0.2)
        network = Network(cell, policy(), Iteration(damping=0.8))
        run = network.begin(inputs)
        settled = run.settle()
        loss = cell.readout(settled.state).square().sum() + run.jacobian_penalty(settled).sum()
        slopes = torch.autograd.grad(loss, list(cell.parameters()))
        with torch.no_grad():
            _, steps = network.eval().trace(inputs)
            last = cell.features(steps[-1] if kind is Tanh else tuple(part[-1] for part in steps))
        examples = Examples(inputs, inputs)
        diagnostics = [measure(network, Bytes(), examples, 7) for measure in (alignment, spectral_radius)]
        results.append((flat(settled.state), slopes, last, diagnostics))
        check_cell(cell, PROBLEM, inputs)
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
def test_dropout_has_one_mask_in_a_pass_and_another_in_the_next(policy, inputs):
    network = Network(built(Tanh, inputs, width=20, dropout=0.5), policy())
    run = network.begin(inputs)
    settled = run.settle(keep=True)
    dropped = settled.state == 0
    assert 0.3 < dropped.double().mean() < 0.7
    for z in (*settled.iterates, run.settle(settled.state).state):
        assert torch.equal(z == 0, dropped)
    assert not torch.equal(network.settle(inputs).state == 0, dropped)
    assert network.eval().settle(inputs).state.all()


def test_the_implicit_gradient_with_dropout_is_that_of_a_long_loop_with_the_same_mask(inputs):
    cell = built(Tanh, inputs, dropout=0.3)
    settled = Network(cell, Equilibrium(TIGHT, TIGHT), Iteration(damping=0.7)).settle(inputs)
    mask, u = (settled.state != 0).double() / 0.7, cell.embed(inputs)
    z = torch.zeros_like(u)
    for _ in range(100):
        z = mask * torch.tanh(cell.layer(z) / 2 + u)
    torch.testing.assert_close(gradients(cell.readout(settled.state), cell), gradients(cell.readout(z), cell))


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


def test_a_stored_model_keeps_its_segments(tmp_path):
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
