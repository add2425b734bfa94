"""The fast CPU loops and the accelerators' loop, against the reference."""

import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.problem import Problem
from deqlab.solvers import Anderson, Broyden, Picard, Status, solve
from deqlab.solvers._loops import anderson as anderson_loop
from deqlab.solvers._loops import device as device_loop
from deqlab.solvers._loops import picard as picard_loop
from deqlab.solvers._loops import reference
from tests.support.problems import METHODS, contraction, equilibrium

COUNT_COMPILATIONS = (
    "import numpy; from deqlab.solvers._loops.anderson_kernel import _advance, load_kernel;"
    "load_kernel(numpy.dtype('float32')); print(len(_advance.stats.cache_misses))"
)


def mixed_batch(dtype, device="cpu"):
    """Ordinary samples, and one each that is NaN, infinite, already solved, drifting and exploding."""
    weight, u = contraction(16, dtype=dtype), torch.randn(11, 16, dtype=dtype)
    growth = torch.zeros(11, 1, dtype=dtype)
    u[0], u[1], u[2], growth[3], growth[4] = torch.nan, torch.inf, 0, 1, torch.finfo(dtype).max
    weight, u, growth = weight.to(device), u.to(device), growth.to(device)

    def f(z, u, growth):
        return torch.where(growth > 0, growth * z + 1, torch.tanh(z @ weight.T) + u)

    return f, torch.zeros_like(u), (u, growth)


def assert_same(actual, expected, atol):
    assert torch.equal(actual.status, expected.status)
    assert torch.equal(actual.iterations, expected.iterations)
    torch.testing.assert_close(actual.residual, expected.residual, atol=atol, rtol=0)
    # All iterates of the drifting sample have one residual, so rounding picks the best of them.
    others = torch.arange(len(actual.z)) != 3
    torch.testing.assert_close(actual.z[others], expected.z[others], atol=atol, rtol=0)


@given(
    seed=st.integers(0, 1000),
    image=st.booleans(),
    solver=st.builds(
        Anderson,
        tol=st.sampled_from([1e-2, 1e-6]),
        max_iter=st.integers(1, 40),
        stop=st.sampled_from(["residual", "step", "relative"]),
        at_cap=st.sampled_from(["best", "last"]),
        memory=st.integers(1, 7),
        ridge=st.sampled_from([1e-4, 1e-2]),
        ridge_mode=st.sampled_from(["scaled", "absolute"]),
        mixing=st.sampled_from([0.5, 1.0]),
    ),
)
def test_the_fast_loops_agree_with_the_reference(seed, image, solver):
    torch.manual_seed(seed)
    problem = mixed_batch(torch.float64)
    expected = reference.iterate(*problem, solver, image=image)
    for loop in (anderson_loop, device_loop):
        assert_same(loop.iterate(*problem, solver, image=image), expected, atol=1e-8)


@given(
    seed=st.integers(0, 1000),
    image=st.booleans(),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    factor=st.sampled_from([1, 3]),
    solver=st.builds(
        Picard,
        tol=st.sampled_from([0, 1e-1, 1e-5]),
        max_iter=st.integers(1, 40),
        stop=st.sampled_from(["residual", "step", "relative"]),
        at_cap=st.sampled_from(["best", "last"]),
    ),
)
def test_the_picard_loop_is_the_reference_but_for_the_rounding_of_its_residuals(seed, image, dtype, factor, solver):
    """At a factor of 3 the residuals rise and fall."""
    torch.manual_seed(seed)
    f, z0, inputs = mixed_batch(dtype)
    problem = lambda z, *rest: f(factor * z, *rest), z0, inputs, solver
    actual, expected = picard_loop.iterate(*problem, image=image), reference.iterate(*problem, image=image)
    torch.testing.assert_close(actual.residual, expected.residual, atol=0, rtol=4 * torch.finfo(dtype).eps)
    torch.testing.assert_close(vars(actual) | {"residual": expected.residual}, vars(expected), atol=0, rtol=0)


@pytest.mark.parametrize("image", [False, True])
@pytest.mark.parametrize(("cap", "status"), [(3, Status.CAPPED), (60, Status.CONVERGED)])
def test_a_batch_stops_at_once_in_the_fast_loop_as_in_the_reference(image, cap, status):
    f, z0, (u, growth) = mixed_batch(torch.float64)
    growth[3] = 0
    problem = f, z0, (u, growth), Anderson(tol=1e-3, max_iter=cap, stop="batch_step")
    actual = anderson_loop.iterate(*problem, image=image)
    assert_same(actual, reference.iterate(*problem, image=image), atol=1e-8)
    assert actual.diverged.nonzero().flatten().tolist() == [0, 1, 4]
    assert actual.status[~actual.diverged].unique().tolist() == [status]
    assert len(actual.iterations[~actual.diverged].unique()) == 1


@pytest.mark.parametrize("solver", [Picard(tol=1e-3, stop="batch_step"), Anderson(memory=1, stop="batch_step")])
def test_the_batchs_rule_takes_the_norm_over_all_its_samples(solver, device):
    """The k-th step is u/2ᵏ⁻¹, and ‖u‖ is 64: so the 17th is the first below 1e-3. The batch is over one part."""
    u = torch.zeros(2048, 4, device=device)
    u[:1024] = 1
    solution = solve(lambda z, u: z / 2 + u, torch.zeros_like(u), (u,), solver)
    assert solution.converged.all()
    assert solution.iterations.unique().tolist() == [17]


def test_the_anderson_loop_agrees_with_the_reference_in_float32():
    problem, solver = mixed_batch(torch.float32), Anderson()
    actual = anderson_loop.iterate(*problem, solver)
    assert actual.status.tolist() == [2, 2, 1, 0, 2, *[1] * 6]
    assert_same(actual, reference.iterate(*problem, solver), atol=1e-4)


@pytest.mark.parametrize("memory", [3, 5, 12])
def test_the_anderson_loop_agrees_with_the_reference_over_several_blocks_and_a_strided_output(memory):
    weight, u = contraction(37, 0.95), torch.randn(150, 37).double() * torch.logspace(-6, 0, 150)[:, None]
    problem = lambda z, u: (torch.tanh(weight @ z.T) + u.T).T, torch.zeros_like(u), (u,)
    solver = Anderson(tol=1e-9, max_iter=60, memory=memory)
    actual = anderson_loop.iterate(*problem, solver)
    assert actual.iterations.min() < actual.iterations.max() > memory
    assert_same(actual, reference.iterate(*problem, solver), atol=1e-8)


@pytest.mark.slow
def test_jobs_that_start_together_compile_the_kernel_once(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    jobs = [
        subprocess.Popen([sys.executable, "-c", COUNT_COMPILATIONS], env=environment, stdout=subprocess.PIPE)
        for _ in range(3)
    ]
    assert sorted(int(job.communicate()[0]) for job in jobs) == [0, 0, 1]


@pytest.mark.parametrize("supplied", [False, True])
def test_solving_a_large_batch_in_parts_changes_no_output_gradient_or_trace(supplied, monkeypatch):
    cell, inputs = DenseCell(Problem("classification", (5,), 3), width=6).double(), torch.randn(11, 5).double()
    if not supplied:
        cell.linearize = None
    network = Network(cell, equilibrium(1e-8, 40))

    def results():
        settled, steps = network.trace(inputs)
        return settled.iterations, steps, torch.autograd.grad(network(inputs).square().sum(), list(cell.parameters()))

    whole = results()
    monkeypatch.setattr(anderson_loop, "_PART_SIZE", 4)
    torch.testing.assert_close(results(), whole)


@pytest.mark.slow
def test_a_job_compiles_the_kernel_again_after_damage_and_the_next_one_loads_it(tmp_path):
    def compilations():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return int(subprocess.check_output([sys.executable, "-c", COUNT_COMPILATIONS], env=environment))

    assert compilations() == 1
    for file in tmp_path.rglob("*.nb[ic]"):
        file.write_bytes(file.read_bytes()[:100])
    assert [compilations(), compilations()] == [1, 0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("stop", ["residual", "step", "relative"])
@pytest.mark.parametrize(("dtype", "tol", "cap"), [(torch.float64, 1e-8, 61), (torch.float32, 1e-2, 6)])
@pytest.mark.parametrize("at_cap", ["best", "last"])
def test_the_device_loop_agrees_with_the_reference(method, stop, dtype, tol, cap, at_cap, device):
    problem, solver = mixed_batch(dtype, device), method(tol=tol, max_iter=cap, stop=stop, at_cap=at_cap)
    assert_same(device_loop.iterate(*problem, solver), reference.iterate(*problem, solver), atol=tol / 100)


@pytest.mark.parametrize("shape", [(0, 3), (4,), (2, 3, 4, 5)])
def test_the_device_loop_takes_any_shape_and_a_singular_system(shape, device):
    u = torch.randn(shape, device=device)
    for solver in (Anderson(ridge=0, tol=1e-5, stop="step"), Broyden(tol=1e-5), Picard(tol=1e-5)):
        for start in (0 * u, 2 * u):
            solution = device_loop.iterate(lambda z, u: z / 2 + u, start, (u,), solver)
            assert solution.converged.all()
            torch.testing.assert_close(solution.z, 2 * u, atol=1e-4, rtol=0)


@pytest.mark.parametrize("stop", ["residual", "step", "relative"])
@pytest.mark.parametrize(("method", "limit"), [(Anderson, 35), (Picard, 25)])
def test_the_device_loop_issues_few_operations_and_seldom_waits(method, limit, stop, device):
    """Views, setting up and dropping samples all count."""

    class Operations(TorchDispatchMode):
        names, in_f, batches = [], False, []

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.names += [] if self.in_f else [str(function)]
            return function(*args, **kwargs or {})

    def f(z, rates):
        seen.in_f = True
        seen.batches.append(len(z))
        fz = rates * z + 1
        seen.in_f = False
        return fz

    rates = (torch.logspace(-2, 0, 40)[:, None] * torch.linspace(-0.95, 0.95, 30)).to(device)
    problem, seen = (f, torch.zeros_like(rates), (rates,), method(tol=1e-4, stop=stop)), Operations()
    device_loop.iterate(*problem)
    seen.batches.clear()
    with seen:
        device_loop.iterate(*problem)
    assert len(seen.batches) == 30 and len(set(seen.batches)) > 2
    assert len(seen.names) <= limit * 30
    waits = [name for name in seen.names if any(word in name for word in ("_local_scalar", "nonzero", "check_errors"))]
    assert len(waits) == 30 // 4
