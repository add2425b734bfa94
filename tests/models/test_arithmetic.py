"""`precision` and `compile` reach the cell under every policy, and leave the state and the solver in float32."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import deqlab
from deqlab.config.precision import reachable_tolerance
from deqlab.config.solver import SolverSettings
from deqlab.models import arithmetic
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.passes import Iteration
from deqlab.models.plain import Plain, PlainCell
from deqlab.models.state import parts_of
from deqlab.models.storage import Blueprint, load_network, save_network
from deqlab.models.unrolled import FixedDepth
from deqlab.models.untied import Untied
from deqlab.problem import Problem
from tests.support import small_training
from tests.support.cells import Loop, Tanh, TwoParts
from tests.support.problems import equilibrium

PROBLEM = Problem("classification", (5,), 3)
POLICIES = {
    "deq": lambda: equilibrium(0.02, 30),
    "fixed": lambda: FixedDepth(4),
    "untied": lambda: Untied(3),
    "own": Loop,
}


def outputs_and_gradient(network, inputs):
    outputs = network(inputs)
    gradients = torch.autograd.grad(outputs.square().sum(), list(network.parameters()), materialize_grads=True)
    return outputs, torch.cat([gradient.flatten() for gradient in gradients])


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("kind", [Tanh, TwoParts])
def test_bfloat16_rounds_the_layer_and_keeps_the_state_in_float32(kind, policy, device):
    cell, inputs, seen = kind(PROBLEM).to(device), torch.randn(9, 5, device=device), set()
    cell.layer.register_forward_hook(lambda _, given, result: seen.add((given[0].dtype, result.dtype)))
    network = Network(cell, POLICIES[policy](), Iteration(damping=0.9))
    expected = outputs_and_gradient(network, inputs)
    seen.clear()
    network.iteration = replace(network.iteration, precision="bfloat16")
    for actual, exact in zip(outputs_and_gradient(network, inputs), expected, strict=True):
        assert 0 < (actual - exact).norm() < 0.03 * exact.norm()
    settled, steps = network.eval().trace(inputs)
    assert {part.dtype for part in (*parts_of(settled.state), *parts_of(steps))} == {torch.float32}
    assert seen == {(torch.float32, torch.bfloat16)}


@pytest.mark.parametrize("stop", ["residual", "relative"])
def test_bfloat16_reaches_the_suggested_tolerance_and_not_a_tenth_of_it(stop):
    tol = reachable_tolerance(SolverSettings(stop=stop, tol=1e-9), "bfloat16", state_size=64)
    cell, inputs = DenseCell(PROBLEM, width=64), 4 * torch.randn(100, 5)

    def converged(tol):
        network = Network(cell, equilibrium(tol, 30, stop=stop), Iteration(precision="bfloat16"))
        return network.eval().settle(inputs).converged.float().mean()

    assert converged(tol) == 1
    assert converged(tol / 10) < 0.9


def switches():
    return torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32


def test_tf32_holds_in_the_cell_and_its_backward_pass_and_nowhere_else(monkeypatch):
    seen, before = {}, switches()

    class Watched(small_training.Small):
        def forward(self, z, u):
            seen["forward"], fz = switches(), super().forward(z, u)
            fz.register_hook(lambda _: seen.update(backward=switches()))
            return fz

        def readout(self, z):
            seen["readout"] = switches()
            return super().readout(z)

    monkeypatch.setattr(small_training, "Iteration", lambda damping: Iteration(damping, precision="tf32"))
    small_training.train(Watched, steps=1)
    assert seen == {"forward": (True, True), "backward": (True, True), "readout": before}
    assert switches() == before


UNDER_THE_OVERRIDE = """
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from deqlab.models.arithmetic import turn_off_tf32
from deqlab.solvers._torch_modes import float32_products, without_default_tf32

def show():
    print(int(torch.backends.cuda.matmul.fp32_precision == "tf32"), int(torch.backends.cudnn.allow_tf32), sep="")

for asked in (False, True):
    if asked:
        torch.set_float32_matmul_precision("high")
    with without_default_tf32(torch.device("cuda")):
        show()
        with float32_products():
            show()
    show()
turn_off_tf32()
show()
"""


def test_a_solve_and_a_job_use_tf32_only_if_the_program_asks_for_it():
    environment = os.environ | {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", UNDER_THE_OVERRIDE], env=environment, text=True)
    assert printed.split() == ["00", "00", "11", "11", "01", "11", "00"]


def test_a_stored_model_keeps_its_precision_and_needs_no_compiler_outside_a_run(tmp_path):
    policy = {"class": "deqlab.models.unrolled:FixedDepth", "depth": 2}
    settings = {"precision": "bfloat16", "compile": True}
    blueprint = Blueprint(PROBLEM, {"class": "tests.support.cells:Tanh"}, policy, settings)
    save_network(tmp_path / "model", blueprint.build(), blueprint, {})
    assert load_network(tmp_path / "model").iteration == Iteration(**settings)
    assert deqlab.load_model(tmp_path / "model").iteration == Iteration(precision="bfloat16")


@pytest.mark.parametrize("policy", [*POLICIES, "plain"])
def test_compile_is_given_the_layer_of_every_policy_and_the_whole_of_a_plain_model(policy, monkeypatch):
    inside, calls = [], []

    def call(function, *arguments):
        inside.append(True)
        result = function(*arguments)
        inside.pop()
        return result

    monkeypatch.setattr(arithmetic, "_compiled_call", lambda: call)
    cell = Tanh(PROBLEM)
    (cell.input if policy == "plain" else cell.layer).register_forward_hook(lambda *_: calls.append(bool(inside)))
    parts = (PlainCell(cell.input), Plain()) if policy == "plain" else (cell, POLICIES[policy]())
    network = Network(*parts, Iteration(compile=True))
    # An untied stack first looks at which weights its layer uses.
    network.inject(torch.randn(4, 5))
    calls.clear()
    network(torch.randn(4, 5))
    assert calls and all(calls)


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["deq", "untied"])
def test_a_compiled_cell_gives_the_same_outputs_and_gradient(policy, device):
    network, inputs = Network(Tanh(PROBLEM, dropout=0.2), POLICIES[policy]()).to(device), torch.randn(9, 5).to(device)
    results = []
    for is_compiled in (False, True):
        network.iteration = Iteration(compile=is_compiled)
        torch.manual_seed(1)
        results.append(outputs_and_gradient(network, inputs))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() != "AVX512", reason="needs AVX-512")
def test_only_large_products_of_a_fixed_shape_go_to_onednn_and_keep_their_values():
    from deqlab.models.onednn import ProductsByOneDNN

    def products(x, weight, bias):
        taken = torch.addmm(bias, x, weight.t()), x @ weight[:, :128]
        scaled, by_rows = torch.addmm(bias, x, weight.t(), alpha=2), torch.addmm(x[:, :1], x, weight.t())
        return *taken, scaled, by_rows, x[:2] @ weight, x.t() @ x, x.double() @ weight.double()

    given = torch.randn(200, 160), torch.randn(160, 160), torch.randn(160)
    for mode, count in (("fake", 2), ("symbolic", 0)):
        traced = make_fx(products, tracing_mode=mode)(*given)
        ProductsByOneDNN()(traced.graph)
        traced.recompile()
        assert traced.code.count("deqlab.product") == count
        torch.testing.assert_close(traced(*given), products(*given), atol=1e-3, rtol=1e-4)


@pytest.mark.slow
def test_a_compiled_cell_with_large_products_gives_the_same_outputs_and_gradient():
    cell, inputs = Tanh(PROBLEM, width=128), torch.randn(200, 5)
    # Other tests have shown the compiler other shapes.
    torch.compiler.reset()
    with torch.profiler.profile() as profile:
        compiled = outputs_and_gradient(Network(cell, FixedDepth(2), Iteration(compile=True)), inputs)
    torch.testing.assert_close(
        compiled, outputs_and_gradient(Network(cell, FixedDepth(2)), inputs), atol=1e-3, rtol=1e-4
    )
    uses_onednn = any(event.key == "deqlab::product" for event in profile.key_averages())
    assert uses_onednn == (torch.backends.cpu.get_cpu_capability() == "AVX512")
