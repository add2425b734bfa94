"""Whatever feature of torch meets `solve`, the result is right or the error names the feature."""

import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.autograd import grad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.utils import parametrizations, parametrize
from torch.utils.checkpoint import checkpoint

from deqlab.solvers import Anderson, Phantom, solve
from tests.support.problems import METHODS, unrolled


class Model(nn.Module):
    def __init__(self, solver=Anderson(tol=1e-6, max_iter=60), **options):  # noqa: B008
        super().__init__()
        self.first, self.second, self.solver, self.options = nn.Linear(4, 8), nn.Linear(8, 4), solver, options

    def layer(self, z, u):
        return self.second(torch.tanh(self.first(z))) / 2 + u

    def forward(self, u):
        return solve(self.layer, torch.zeros_like(u), (u,), self.solver, **self.options).z

    def stacked(self, u):
        return unrolled(self.layer, torch.zeros_like(u), (u,), depth=30)


def assert_right(model, run, tolerance=1e-4):
    u = torch.randn(6, 4).to(model.second.bias).requires_grad_()
    results = []
    for forward in (run, model.stacked):
        model.zero_grad()
        u.grad, z = None, forward(u)
        z.square().sum().backward()
        results.append([z, u.grad, *(weight.grad for weight in model.parameters())])
    for actual, expected in zip(*results, strict=True):
        assert (actual - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_a_compiled_cell_and_a_compiled_model(backend, device):
    torch.compiler.reset()
    model = Model().to(device)
    layer = torch.compile(model.layer, backend=backend, dynamic=True)
    # An ordinary backward pass first, which lets the compiled graph reuse its buffers.
    layer(*torch.randn(2, 6, 4, device=device, requires_grad=True)).sum().backward()
    assert_right(model, lambda u: solve(layer, torch.zeros_like(u), (u,), model.solver).z)
    assert_right(model, torch.compile(model, backend=backend))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpointed_solve_is_not_repeated_for_each_backward_iteration(reentrant):
    model, starts = Model(), []
    model.first.register_forward_pre_hook(lambda _, arguments: starts.append(not arguments[0].any()))
    assert_right(model, lambda u: checkpoint(model, u, use_reentrant=reentrant))
    assert sum(starts) <= 3


def test_a_checkpoint_inside_f_and_offloaded_activations():
    model = Model()

    def inside(u):
        return solve(lambda *both: checkpoint(model.layer, *both, use_reentrant=False), 0 * u, (u,), model.solver).z

    assert_right(model, inside)
    assert_right(model, lambda u: offloaded(model, u))


def offloaded(model, u):
    with torch.autograd.graph.save_on_cpu():
        return model(u)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("options", [{}, {"gradient": Phantom(steps=10, damping=1)}])
@pytest.mark.filterwarnings("ignore::deqlab.solvers.ConvergenceWarning")
def test_autocast_reaches_f_and_every_weight_gets_its_gradient(method, options, device):
    model, dtypes = Model(method(tol=1e-2), **options).to(device), set()
    model.first.register_forward_hook(lambda _, arguments, output: dtypes.add(output.dtype))
    assert_right(model, torch.autocast(device.type, torch.bfloat16)(model.forward), tolerance=0.05)
    assert torch.bfloat16 in dtypes


@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm", "orthogonal"])
@pytest.mark.parametrize("cached", [False, True])
def test_parametrised_weights(name, cached):
    model = Model()
    getattr(parametrizations, name)(model.first)
    for _ in range(100):
        _ = model.first.weight  # lets spectral_norm's power iteration settle
    assert_right(model, parametrize.cached()(model) if cached else model, tolerance=1e-3)


def test_swapped_weights():
    model = Model()
    assert_right(model, lambda u: torch.func.functional_call(Model(), dict(model.named_parameters()), u))


NEEDS_TRACE = pytest.mark.skipif(not hasattr(getattr(torch, "jit", None), "trace"), reason="no torch.jit.trace")


@NEEDS_TRACE
def test_a_traced_cell():
    model = Model()
    traced = torch.jit.trace(model.first, torch.zeros(2, 4))
    assert_right(
        model, lambda u: solve(lambda z, u: model.second(traced(z).tanh()) / 2 + u, 0 * u, (u,), model.solver).z
    )


@pytest.mark.parametrize("method", METHODS)
def test_inference_mode(method, device):
    model, u = Model(method(tol=1e-6)).to(device), torch.randn(3, 4, device=device)
    with torch.inference_mode():
        torch.testing.assert_close(model(u.clone()), model.stacked(u))


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("torch.func", lambda model, u: torch.func.grad(lambda u: model(u).sum())(u)),
        ("torch.func", lambda model, u: torch.func.jvp(model, (u,), (u,))),
        ("torch.func", lambda model, u: torch.func.jacrev(model)(u)),
        ("torch.func", lambda model, u: torch.func.functionalize(model)(u)),
        ("vmap", lambda model, u: torch.vmap(model)(u[None])),
        ("vectorize", lambda model, u: torch.autograd.functional.jacobian(model, u, vectorize=True)),
        ("vectorize", lambda m, u: torch.autograd.functional.jacobian(m, u, vectorize=True, strategy="forward-mode")),
        ("is_grads_batched", lambda model, u: grad(model(u), u, u[None], is_grads_batched=True)),
        pytest.param("torch.jit.trace", lambda model, u: torch.jit.trace(model, u), marks=NEEDS_TRACE),
        ("torch.export", lambda model, u: torch.export.export(model, (u,))),
        ("make_fx", lambda model, u: make_fx(model)(u)),
        ("torch.fx", lambda model, u: torch.fx.symbolic_trace(model)),
    ],
)
def test_what_cannot_follow_a_solve_is_refused_by_name(name, use):
    with pytest.raises(NotImplementedError, match=name):
        use(Model(), torch.randn(3, 4, requires_grad=True))


def test_the_library_imports_only_what_it_needs():
    script = "import sys, deqlab.solvers; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "deqlab.solvers.fixed_point" in loaded
    assert not {"snakemake", "pandas", "matplotlib", "pydantic", "numba", "torch._dynamo"} & set(loaded)
