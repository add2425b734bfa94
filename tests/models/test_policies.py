"""Gradient methods, untied layers and a user's policy."""

import pytest
import torch
from pydantic import ValidationError
from torch import nn

import deqlab
from deqlab.config.solver import GradientSettings, SolverSettings
from deqlab.models.cell import Cell
from deqlab.models.dense import DenseCell
from deqlab.models.equilibrium import Equilibrium, build_solver
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.policy import build_policy
from deqlab.models.storage import Blueprint, save_network
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.models.untied import Untied
from deqlab.planning.code import code_of
from deqlab.problem import Problem
from deqlab.solvers import Anderson, Broyden, Picard
from deqlab.solvers.methods import scale_free
from tests.support.cells import Tanh

PROBLEM = Problem("classification", (5,), 4)
DENSE = {"class": "deqlab.models.dense:DenseCell", "width": 6}
UNTIED = {"class": "deqlab.models.untied:Untied", "depth": 3}
TIED = {"class": "deqlab.models.unrolled:FixedDepth", "depth": 3}
TIGHT = SolverSettings(tol=1e-12, max_iter=99).model_dump()


class Halving(Cell):
    def embed(self, inputs):
        return inputs

    def forward(self, z, u):
        return z / 2 + u

    def readout(self, z):
        return z


def slope(policy):
    u = torch.ones(1, 1, dtype=torch.float64, requires_grad=True)
    z = Network(Halving(), policy)(u)
    return z.item(), torch.autograd.grad(z, u)[0].item()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, 2),
        ({"method": "jacobian_free"}, 1),
        ({"method": "phantom"}, 1.525390625),
        ({"method": "phantom", "steps": 2, "damping": 1}, 1.5),
    ],
)
def test_an_equilibrium_uses_its_gradient(settings, expected):
    assert slope(Equilibrium(TIGHT, TIGHT, GradientSettings(**settings).model_dump())) == pytest.approx((2, expected))


@pytest.mark.parametrize(("steps", "expected"), [(1, 1), (2, 1.5), (4, 1.875), (9, 1.875)])
def test_a_truncated_gradient_passes_through_the_last_layers(steps, expected):
    gradient = GradientSettings(method="truncated", steps=steps).model_dump()
    assert slope(FixedDepth(4, gradient)) == (1.875, expected)
    assert {slope(StochasticDepth(4, gradient)) for _ in range(40)} == {
        (value, min(value, expected)) for value in (1, 1.5, 1.75, 1.875)
    }


def test_a_gradient_setting_without_effect_is_refused():
    for settings in ({"steps": 3}, {"method": "jacobian_free", "damping": 1}, {"method": "truncated", "damping": 1}):
        with pytest.raises(ValidationError, match="no effect"):
            GradientSettings(**settings)
    with pytest.raises(ValueError, match="needs a fixed point"):
        FixedDepth(3, {"method": "phantom"})
    with pytest.raises(ValueError, match="needs an unrolled"):
        Equilibrium(TIGHT, TIGHT, {"method": "truncated"})


def test_the_backward_solver_follows_the_forward_one_as_in_the_library():
    forward = {"method": "picard", "max_iter": 2000}
    assert Equilibrium(forward).backward == Picard(max_iter=2000, stop="relative", at_cap="best")
    assert Equilibrium(forward, {"max_iter": 6}).backward == Picard(max_iter=6, stop="relative", at_cap="best")
    assert Equilibrium({"ridge_mode": "absolute"}).backward == scale_free(Anderson(ridge_mode="absolute"))


def test_another_method_drops_the_old_methods_keys():
    base = SolverSettings(ridge_mode="absolute", memory=3, tol=0.5)
    for changes, expected in (
        ({"method": "broyden"}, Broyden(tol=0.5)),
        ({"method": "broyden", "memory": 5}, Broyden(tol=0.5, memory=5)),
        ({"method": "picard"}, Picard(tol=0.5)),
        ({"method": "anderson", "tol": 1}, Anderson(tol=1, ridge_mode="absolute", memory=3)),
    ):
        changed = base.overridden(changes)
        assert build_solver(changed.model_dump()) == expected
        assert SolverSettings(**changed.model_dump()) == changed
    assert SolverSettings(method="broyden").overridden({"method": "anderson"}) == SolverSettings(at_cap="best")
    with pytest.raises(ValidationError, match="`ridge` has no effect"):
        base.overridden({"method": "broyden", "ridge": 1})


def test_untied_layers_are_a_plain_deep_network(device):
    network, x = Blueprint(PROBLEM, DENSE, UNTIED).build().to(device), torch.randn(7, 5).to(device)
    for weight in network.parameters():
        nn.init.normal_(weight)
    drive, states = network.cell.embed(x), [torch.zeros(7, 6).to(device)]
    for layer in network.layers():
        states.append((states[-1] @ layer.layer.weight.T + drive).relu())
    torch.testing.assert_close(network(x), network.cell.head(states[-1]))
    torch.testing.assert_close(network.trace(x)[1], torch.stack(states[1:]))
    network(x).square().sum().backward()
    assert all(weight.grad.any() for weight in network.parameters())


@pytest.mark.parametrize(
    ("problem", "cell", "per_layer"),
    [
        (PROBLEM, DENSE, 6 * 6),
        (PROBLEM, {"class": "deqlab.models.monotone:MonotoneCell", "width": 6}, 2 * 6 * 6),
        (
            Problem("sequence", (), 9),
            {"class": "deqlab.models.transformer:TransformerCell", "width": 8},
            12 * 64 + 15 * 8,
        ),
    ],
)
def test_untying_adds_only_the_layers_own_weights(problem, cell, per_layer):
    tied, untied = (Blueprint(problem, cell, policy).initialise(0) for policy in (TIED, UNTIED))
    assert untied.count_weights() == tied.count_weights() + 2 * per_layer
    x = torch.randint(1, 9, (3, 5)) if problem.kind == "sequence" else torch.randn(3, 5)
    assert torch.equal(tied(x), untied(x))


def test_a_network_built_by_hand_shares_weights_from_its_first_batch():
    network = Network(DenseCell(PROBLEM, width=6), Untied(3))
    with torch.inference_mode():
        network(torch.randn(1, 5))
    assert network.count_weights() == Blueprint(PROBLEM, DENSE, UNTIED).build().count_weights()
    with pytest.raises(ValueError, match="one cell"):
        Network(DenseCell(PROBLEM, width=6), network.policy)


def test_an_untied_network_starts_from_a_tied_one_and_survives_its_file(tmp_path):
    blueprint, x = Blueprint(PROBLEM, DENSE, UNTIED), torch.randn(3, 5)
    tied, untied, other = Blueprint(PROBLEM, DENSE, TIED).initialise(1), blueprint.initialise(0), blueprint.build()
    untied.start_from(tied.state_dict())
    assert torch.equal(untied(x), tied(x))
    nn.init.normal_(untied.layers()[2].layer.weight)
    assert not torch.equal(untied(x), tied(x))
    save_network(tmp_path / "model.safetensors", untied, blueprint, {})
    loaded = deqlab.load_model(tmp_path / "model.safetensors")
    other.start_from(untied.state_dict())
    assert torch.equal(loaded(x), untied(x)) and torch.equal(other(x), untied(x))
    assert loaded.count_weights() == untied.count_weights()


def test_every_untied_layer_is_projected():
    network = Blueprint(PROBLEM, {"class": "deqlab.models.contractive:ContractiveCell", "width": 6}, UNTIED).build()
    for weight in network.parameters():
        nn.init.normal_(weight)
    network.project()
    assert [layer.weights["W"].norm().item() for layer in network.layers()] == pytest.approx([0.9] * 3)


def test_a_users_policy_needs_only_run():
    network = Network(Halving(), build_policy({"class": "tests.support.cells:Loop", "steps": 2}))
    settled, steps = network.trace(torch.ones(2, 3))
    assert torch.equal(steps, torch.full((1, 2, 3), 1.5))
    assert settled.iterations.tolist() == [2, 2]


def test_unrolled_training_does_not_depend_on_the_solvers_code():
    modules = ["deqlab.models.unrolled", "deqlab.models.untied", "deqlab.models.storage", "deqlab.training.loop"]
    assert not [module for module in code_of(tuple(modules)).digests if module.startswith("deqlab.solvers")]


@pytest.mark.parametrize("damping", [1.0, 0.5])
def test_an_advancing_phantom_gradient_trains_as_a_truncated_stack_and_is_tested_at_the_cap(damping):
    cell, inputs, iteration = (
        Tanh(Problem("regression", (4,), 4), width=6).double(),
        torch.randn(5, 4).double(),
        Iteration(damping),
    )
    solver = SolverSettings(method="picard", tol=0, max_iter=4).model_dump()
    gradient = {"method": "phantom", "steps": 3, "damping": damping}
    actual = Network(cell, Equilibrium(solver, solver, gradient), iteration)
    stack = Network(cell, FixedDepth(7, {"method": "truncated", "steps": 3}), iteration)
    outputs = [network(inputs) for network in (actual, stack)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), list(cell.parameters())) for out in outputs))
    with torch.no_grad():
        torch.testing.assert_close(actual(inputs), Network(cell, FixedDepth(4), iteration)(inputs))
    torch.testing.assert_close(actual.eval()(inputs), Network(cell, FixedDepth(4), iteration)(inputs))


def test_only_the_gradients_that_make_further_calls_take_advance():
    with pytest.raises(ValueError, match="no effect"):
        GradientSettings(method="truncated", advance=True)
    assert GradientSettings(method="phantom").model_dump()["advance"] is True
    assert GradientSettings(method="phantom", advance=False).model_dump()["advance"] is False
