import copy
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from torch.nn.functional import cross_entropy, leaky_relu, normalize
from torch.nn.utils import parameters_to_vector

from deqlab.bounds.constants import (
    BoundConstants,
    certified_constants,
    estimated_constants,
    maxima_of_draw,
    spectral_norm,
)
from deqlab.bounds.gaps import GapStudy
from deqlab.core.project import DEFAULT_CONFIG
from deqlab.models import monotone
from deqlab.models.ball import clip_singular_values
from deqlab.models.capped import CappedContractiveCell, CappedGradientDescentCell, CappedMonotoneCell
from deqlab.models.cell import build_cell
from deqlab.models.contractive import ContractiveCell
from deqlab.models.gradient_descent import GradientDescentCell
from deqlab.models.monotone import MonotoneCell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.planning.config_files import load_config
from deqlab.problem import Problem
from deqlab.tasks.ellipses import Ellipses
from deqlab.tasks.mnist import Mnist
from deqlab.tasks.task import build_task
from tests.support.problems import equilibrium
from tests.support.unlike_ours import Signs

CLASSES, CT = Problem("classification", (1, 2, 2), 3), Problem("tomography", (2, 5), 9)
# Only their losses count.
TASKS = {CLASSES: Mnist(), CT: Ellipses()}
CELLS = {ContractiveCell: {"width": 3}, MonotoneCell: {"width": 3}, GradientDescentCell: {"ridge": 0.2}}
CAPPED = dict(zip((CappedContractiveCell, CappedMonotoneCell, CappedGradientDescentCell), CELLS, strict=True))
CELLS |= {capped: CELLS[plain] for capped, plain in CAPPED.items()}
WORKED = BoundConstants(1000, c_data=0, c_state=0, c_out=3, c_params=2, c_loss=5, l_x=0, l_psi=0, l_hat=50, l_loss=2)
ROUNDING = 1 + 1e-6


def matrix_of(cell):
    return cell.linear_part()[0](torch.eye(cell.state_size).double()).T


def test_worked_values():
    assert WORKED.bound("published", 10_000, 0.01) == pytest.approx(21.3228, abs=5e-5)
    assert WORKED.bound("corrected", 10_000, 0.01) == pytest.approx(37.5628, abs=5e-5)


def test_the_corrected_form_is_just_above_dudleys_integral():
    n = 10_000
    entropy = quad(lambda eps: math.sqrt(1000 * math.log1p(2 * n**0.5 * 50 * 2 / eps)), 0, n**0.5 * 3 / 2)[0]
    exact = 2 * (2**0.5 * 2 / n) * 4 * 2**0.5 * entropy + 4 * 5 * math.sqrt(2 * math.log(400) / n)
    assert exact < WORKED.bound("corrected", n, 0.01) < 1.01 * exact


def draw_from_class(cell, shrink, aligned):
    """Weights on the balls' edge, or inside. Aligned rank-one weights come closest to the constants."""
    cell.draw_weights(cell.radii)
    for name, radius in cell.radii.items():
        block = cell.weights[name].data
        if aligned:
            block.copy_(radius * normalize((1 + 0.01 * torch.randn_like(block)).flatten(), dim=0).view_as(block))
        block.mul_(shrink)
    cell.project()


@settings(max_examples=300)
@given(
    seed=st.integers(0, 10_000),
    kind=st.sampled_from(list(CELLS)),
    problem=st.sampled_from([CLASSES, CT]),
    radius=st.sampled_from([0.3, 1.0, 2.0, 2.0, 30.0]),
    shrink=st.sampled_from([1.0, 1.0, 0.5]),
    aligned=st.booleans(),
    distance=st.sampled_from([1e-3, 1.0]),
)
@torch.no_grad()
def test_no_draw_beats_a_certified_constant(seed, kind, problem, radius, shrink, aligned, distance):
    torch.manual_seed(seed)
    cell = kind(problem, radius=radius if kind in CAPPED else min(radius, 2.0), **CELLS[kind]).double()
    certified = certified_constants(cell, 2.0, TASKS[problem])
    draw_from_class(cell, shrink, aligned)
    other = copy.deepcopy(cell)
    for block in other.parameters():
        block.add_(distance * (-block if aligned else torch.randn_like(block)))
    other.project()
    directions = torch.randn(16, math.prod(problem.input_shape)).double()
    directions[0] = 1
    inputs = 2.0 * normalize(directions)
    first, second = (Network(each, equilibrium(1e-12, 2000)) for each in (cell, other))
    state, outputs = first.settle(inputs).state, first(inputs)
    apart = (parameters_to_vector(cell.parameters()) - parameters_to_vector(other.parameters())).norm()
    moved = cell(state, cell.embed(inputs)) - other(state, other.embed(inputs))
    if problem is CT:
        losses = (outputs - torch.randint(2, outputs.shape)).abs().mean(1)
    else:
        losses = cross_entropy(outputs, outputs.argmin(1), reduction="none")

    assert parameters_to_vector(other.parameters()).norm() <= certified.c_params * ROUNDING
    assert torch.linalg.matrix_norm(matrix_of(cell), 2) <= certified.l_x * ROUNDING
    assert state.norm(dim=1).max() <= certified.c_state * ROUNDING
    assert outputs.norm(dim=1).max() <= certified.c_out * ROUNDING
    assert losses.max() <= certified.c_loss * ROUNDING
    assert moved.norm(dim=1).max() <= certified.l_psi * apart * ROUNDING
    assert (outputs - second(inputs)).norm(dim=1).max() <= certified.l_hat * apart * ROUNDING


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(1, 6), st.sampled_from([0.1, 1.5, 100]))
def test_clipping_is_that_of_the_singular_value_decomposition(seed, rows, columns, cap):
    matrix = torch.randn(rows, columns, generator=torch.Generator().manual_seed(seed))
    left, values, right = torch.linalg.svd(matrix.double(), full_matrices=False)
    clip_singular_values(matrix, cap)
    torch.testing.assert_close(matrix, (left * values.clamp(max=cap) @ right).float())


@pytest.mark.parametrize("capped", CAPPED)
def test_at_radius_one_no_cap_binds(capped):
    with_caps, plain = (
        certified_constants(kind(CT, radius=1, **CELLS[kind]), 2.0, TASKS[CT]) for kind in (capped, CAPPED[capped])
    )
    assert (with_caps.c_state, with_caps.c_params, with_caps.l_x) == (plain.c_state, plain.c_params, plain.l_x)


def test_a_wide_capped_layer_contracts_at_its_limit():
    cell = CappedContractiveCell(CLASSES, width=100)
    cell.draw_weights(cell.radii)
    assert spectral_norm(cell) == pytest.approx(cell.contraction(), rel=1e-3) == pytest.approx(0.9, rel=1e-3)


@pytest.mark.parametrize("architecture", ["contractive", "monotone", "gradient_descent"])
def test_the_default_runs_ct_networks_beat_the_mean_image_by_3_db(architecture):
    bounds = load_config([DEFAULT_CONFIG]).bounds
    task = build_task(bounds.datasets["ellipses"] | {"train_size": 100, "test_size": 100})
    pool, held_out = task.examples("train", 0), task.examples("test", 0)
    network = Network(build_cell(bounds.architectures[architecture], task.problem()), equilibrium(1e-3, 100))
    mean_image = task.score(pool.targets.mean(0).expand_as(held_out.targets), held_out)["psnr"].mean()
    assert GapStudy(task, pool, held_out, 0, 100).trained_gap(network, 100, bounds.train)["psnr"] > mean_image + 3
    assert torch.linalg.matrix_norm(matrix_of(network.cell.double()), 2) <= network.cell.contraction() * ROUNDING


@pytest.mark.parametrize("kind", [ContractiveCell, CappedContractiveCell])
def test_aligned_weights_nearly_reach_the_contractive_cells_bound_on_the_state(kind):
    cell = kind(CLASSES, width=3).double()
    draw_from_class(cell, 1.0, aligned=True)
    state = Network(cell, equilibrium()).settle(torch.ones(1, 4).double()).state
    assert state.norm().item() == pytest.approx(certified_constants(cell, 2.0, TASKS[CLASSES]).c_state, rel=0.01)


@pytest.mark.parametrize("formed_size", [0, 1024])
def test_the_monotone_cell_is_its_formula(formed_size, monkeypatch):
    monkeypatch.setattr(monotone, "_MAX_FORMED_SIZE", formed_size)
    cell, x, d = MonotoneCell(CLASSES, width=3, margin=0.7).double(), torch.randn(3).double(), torch.randn(4).double()
    a, b, u, bias = (cell.weights[name] for name in ("A", "B", "U", "b"))
    w = 0.3 * torch.eye(3) - a.T @ a + b - b.T
    expected = leaky_relu((1 - cell.step) * x + cell.step * (w @ x + u @ d + bias))
    torch.testing.assert_close(cell(x[None], cell.embed(d[None]))[0], expected)
    torch.testing.assert_close(cell.linear_part()[1](x[None])[0], matrix_of(cell).T @ x)


@pytest.mark.parametrize("problem", [CLASSES, CT])
def test_the_gradient_descent_cell_is_its_formula(problem):
    cell = GradientDescentCell(problem, ridge=0.2).double()
    a = torch.tensor(cell.radon.matrix.toarray()) if problem is CT else torch.eye(4).double()
    r, x, d = cell.weights["R"], torch.randn(a.shape[1]).double(), torch.randn(len(a)).double()
    expected = leaky_relu(x - cell.step * (a.T @ (a @ x - d) + r.T @ r @ x + 0.2 * x), 0 if problem is CT else 0.01)
    torch.testing.assert_close(cell(x[None], cell.embed(d[None]))[0], expected)


@pytest.mark.parametrize("kind", CELLS)
@pytest.mark.parametrize("problem", [CLASSES, CT])
def test_gradients_are_those_of_a_deep_stack(kind, problem, device):
    cell, inputs = kind(problem, **CELLS[kind]).double().to(device), torch.rand(4, *problem.input_shape).double()
    losses = (Network(cell, policy)(inputs.to(device)).square().sum() for policy in (equilibrium(), FixedDepth(500)))
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(cell.parameters())) for loss in losses))


@torch.no_grad()
def test_a_wide_monotone_cell_is_its_formula_and_power_iteration_loses_nothing_by_stopping():
    torch.manual_seed(0)
    cell = MonotoneCell(CLASSES, width=1025).double()
    a, b, vector = cell.weights["A"], cell.weights["B"], torch.randn(1, 1025).double()
    matrix = (1 - cell.step) * torch.eye(1025).double() + cell.step * (b - b.T - a.T @ a)
    for product, expected in zip(cell.linear_part(), (matrix.T, matrix), strict=True):
        torch.testing.assert_close(product(vector), vector @ expected)
    # Blocks this small leave the spectrum as narrow as it is at the paper's size.
    cell.draw_weights({"A": 0.25, "B": 0.25})
    multiply, transposed = cell.linear_part()
    torch.manual_seed(1)
    estimate = spectral_norm(cell)
    torch.manual_seed(1)
    vector = torch.randn(1, 1025).double()
    for _ in range(100):
        vector = normalize(transposed(multiply(vector)))
    assert estimate == pytest.approx(multiply(vector).norm().item(), rel=1e-6)


@pytest.mark.parametrize("side", [4, 24])
def test_gradient_descent_on_ct_is_its_formula_whether_or_not_its_matrix_is_formed(side):
    task = Ellipses(size=side, angles=3, beams=7)
    cell = GradientDescentCell(task.problem(), rank=5, ridge=0.2).double()
    a, r = torch.from_numpy(task.operator().matrix.toarray()), cell.weights["R"]
    identity = torch.eye(side**2).double()
    torch.testing.assert_close(matrix_of(cell), identity - cell.step * (a.T @ a + r.T @ r + 0.2 * identity))


@pytest.mark.parametrize("kind", CELLS)
@pytest.mark.parametrize("task", [Signs(count=30), Ellipses(size=6, angles=4, beams=9, train_size=30)])
def test_estimates_stay_below_certified_constants(kind, task):
    network = Network(kind(task.problem(), **CELLS[kind]), equilibrium(1e-5))
    draws = [maxima_of_draw(network, task, task.examples("train", 0), draw, batch_size=20) for draw in range(2)]
    estimated = vars(estimated_constants(network.cell, task, draws))
    certified = vars(certified_constants(network.cell, task.input_bound(), task))
    assert all(0 < estimated[name] <= certified[name] * 1.0001 for name in estimated.keys() - {"l_loss"})
    exact = torch.linalg.matrix_norm(matrix_of(network.cell.double()), 2).item()
    assert spectral_norm(network.cell) == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *[(ContractiveCell, {"state_radius": 1}), (MonotoneCell, {"step": 0.5}), (GradientDescentCell, {"ridge": 0})],
        *[(CappedContractiveCell, {"state_norm": 1}), (CappedMonotoneCell, {"step": 0.2})],
    ],
)
def test_an_operator_that_is_no_contraction_is_refused(kind, options):
    with pytest.raises(ValueError, match=f"no contraction.*{next(iter(options))}"):
        kind(CT, **options)
