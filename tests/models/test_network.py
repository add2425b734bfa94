import json

import pytest
import torch
from safetensors.torch import save_file

import deqlab
from deqlab.core.errors import InputError
from deqlab.models.checks.interface import check_cell, check_linearize
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.storage import Blueprint, save_network
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.problem import Problem
from tests.support.problems import equilibrium

PROBLEM = Problem("classification", (1, 3, 3), 4)
DENSE = {"class": "deqlab.models.dense:DenseCell", "width": 6}
SOLVER = {"method": "broyden", "tol": 1e-4}
DEQ = {"class": "deqlab.models.equilibrium:Equilibrium", "solver": SOLVER, "backward": SOLVER}
FIXED = {"class": "deqlab.models.unrolled:FixedDepth", "depth": 3}


def test_the_dense_cell_is_the_papers():
    cell, x, z = DenseCell(PROBLEM, width=6), torch.randn(2, 1, 3, 3), torch.randn(2, 6)
    expected = ((z + x.flatten(1) @ cell.input.weight.T) @ cell.layer.weight.T + cell.layer.bias).relu()
    torch.testing.assert_close(cell(z, cell.embed(x)), expected)


def test_a_deep_stack_has_the_outputs_and_gradients_of_the_equilibrium(device):
    cell, x = DenseCell(PROBLEM, width=6).double().to(device), torch.randn(5, 1, 3, 3).double().to(device)
    outputs = [Network(cell, policy)(x) for policy in (equilibrium(), FixedDepth(200))]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), list(cell.parameters())) for out in outputs))


def test_stochastic_depth_is_random_only_in_training():
    network, x = Network(DenseCell(PROBLEM, width=6), StochasticDepth(4)), torch.randn(1, 1, 3, 3)
    for training, depths in ((True, {1, 2, 3, 4}), (False, {4})):
        assert {network.train(training).settle(x).iterations.item() for _ in range(60)} == depths


def test_a_trace_keeps_a_stopped_samples_last_value():
    cell, x = DenseCell(PROBLEM, width=6), torch.randn(9, 1, 3, 3)
    settled, steps = Network(cell, equilibrium(1e-3, 20)).trace(x)
    assert len(steps) == 20
    torch.testing.assert_close(steps[0], cell.embed(x).relu())
    for row, count in enumerate(settled.iterations):
        assert (steps[count - 2 :, row] == settled.state[row]).all()
        assert count < 3 or not torch.equal(steps[count - 3, row], settled.state[row])


def test_variants_of_a_seed_share_their_initial_weights():
    deq, fixed, other = (
        Blueprint(PROBLEM, DENSE, policy).initialise(seed).cell.layer.weight
        for policy, seed in ((DEQ, 1), (FIXED, 1), (DEQ, 2))
    )
    assert torch.equal(deq, fixed)
    assert not torch.equal(deq, other)


@pytest.mark.parametrize("policy", [DEQ, FIXED])
def test_load_model_rebuilds_a_saved_network(policy, tmp_path):
    blueprint, x = Blueprint(PROBLEM, DENSE, policy), torch.randn(3, 1, 3, 3)
    network = blueprint.initialise(0)
    save_network(tmp_path / "model.safetensors", network, blueprint, {})
    assert torch.equal(deqlab.load_model(str(tmp_path / "model.safetensors"))(x), network(x))


def test_load_model_names_a_file_it_cannot_read(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(b"12345")
    save_file({"x": torch.ones(1)}, tmp_path / "foreign.safetensors")
    save_file({}, tmp_path / "future.safetensors", {"deqlab": json.dumps({"format_version": 99})})
    for name, cause in (("cut", "damaged"), ("foreign", "not written by deqlab"), ("future", "upgrade")):
        with pytest.raises(InputError, match=f"{name}.safetensors.*{cause}"):
            deqlab.load_model(tmp_path / f"{name}.safetensors")


@pytest.mark.parametrize(
    ("method", "body", "message"),
    [
        ("forward", lambda self, z, u: u[:, :2], r"\(4, 2\).*state.*\(4, 6\)"),
        ("forward", lambda self, z, u: z.add_(u), "in place"),
        ("forward", lambda self, z, u: torch.dropout(u, 0.5, self.training), "deterministic"),
        ("forward", lambda self, z, u: u - u.mean(0), "independently"),
        ("readout", lambda self, z: z, r"needs \(4, 4\)"),
    ],
)
def test_a_broken_cell_is_told_what_is_wrong(method, body, message):
    with pytest.raises(ValueError, match=message):
        check_cell(type("Broken", (DenseCell,), {method: body})(PROBLEM, width=6), PROBLEM, torch.randn(4, 1, 3, 3))


def test_a_new_layer_does_not_inherit_its_parents_jacobian():
    assert type("Tanh", (DenseCell,), {"forward": lambda self, z, u: z.tanh()}).linearize is None
    assert type("Renamed", (DenseCell,), {}).linearize is DenseCell.linearize


class TanhMixin:
    def forward(self, z, drive):
        return torch.tanh(z @ self.layer.weight.T + drive)


def hooked(cell):
    cell.register_forward_hook(lambda module, arguments, output: output.tanh())
    return cell


@pytest.mark.parametrize(
    "build",
    [lambda: type("Mixed", (TanhMixin, DenseCell), {})(PROBLEM, width=6), lambda: hooked(DenseCell(PROBLEM, width=6))],
)
def test_a_layer_changed_by_a_mixin_or_a_hook_gets_the_right_gradient(build):
    cell, x = build().double(), torch.randn(5, 1, 3, 3).double()
    outputs = [Network(cell, policy)(x).square().sum() for policy in (equilibrium(), FixedDepth(150))]
    torch.testing.assert_close(*(torch.autograd.grad(output, list(cell.parameters())) for output in outputs))


def test_a_wrong_jacobian_product_is_refused():
    cell = DenseCell(PROBLEM, width=6)
    injected, weight = [cell.embed(torch.randn(4, 1, 3, 3))], cell.layer.weight
    check_linearize(cell, torch.zeros(4, 6), injected)
    for linearize, message in (
        (lambda z, u: (lambda v, active: (v * active) @ weight.T, [cell(z, u).sign()]), "off autograd"),
        (lambda z, u: (lambda v, active: (v * active) @ weight, [(u > 0).float()]), "off autograd"),
        (lambda z, u: (lambda v: (v * cell(z, u).sign()) @ weight, []), "finished samples"),
    ):
        cell.linearize = linearize
        with pytest.raises(ValueError, match=message):
            check_linearize(cell, torch.zeros(4, 6), injected)
