"""The convolutional regulariser's constants, ADMM and the solver's error, each against dense linear algebra."""

import numpy as np
import pytest
import torch
from scipy import optimize, signal

from deqlab.bounds.constants import certified_constants, checked_constants
from deqlab.bounds.ct_controls import controls, least_squares
from deqlab.bounds.streaming import checked_solver
from deqlab.core.errors import InputError
from deqlab.models.admm import Admm, check_quadratic
from deqlab.models.checks.interface import check_linearize
from deqlab.models.contractive import ContractiveCell
from deqlab.models.gradient_descent import GradientDescentCell
from deqlab.models.network import Network
from deqlab.models.regulariser import ConvolutionalRegulariserCell
from deqlab.models.unrolled import FixedDepth
from deqlab.tasks.ellipses import Ellipses
from tests.support import unlike_ours as own

SMALL = {"size": 8, "angles": 4, "beams": 11, "train_size": 40, "test_size": 6}
TASK = Ellipses(**SMALL)
A = TASK.operator().matrix.toarray()
TRAIN, TEST = (TASK.examples(split, 0) for split in ("train", "test"))


def regulariser(cell, weights):
    """R as a matrix, by scipy."""
    pixels, filters = np.eye(64).reshape(64, 8, 8), np.reshape(weights, (-1, 1, cell.kernel, cell.kernel))
    return np.vstack([signal.correlate(pixels, each, "valid", "direct").reshape(64, -1).T for each in filters])


def minimum(rows, ridge, sinograms, upper=1):
    """The exact constrained least-squares solutions, by an active-set method."""
    matrix = np.vstack([A, rows, np.sqrt(ridge) * np.eye(64)])
    padded = (np.pad(data, (0, len(matrix) - len(A))) for data in sinograms.flatten(1).double().numpy())
    return np.stack([optimize.lsq_linear(matrix, data, (0, upper), "bvls", tol=1e-14).x for data in padded])


def on_the_sphere(cell, count):
    """Random weights of the largest norm, and the constant and alternating filters, whose gain is the largest."""
    shape = cell.weights["R"].shape
    checkered = (-1.0) ** np.add.outer(*2 * [np.arange(cell.kernel)]).ravel()
    drawn = [np.ones(shape), np.ones(shape) * checkered, *np.random.default_rng(0).normal(size=(count, *shape))]
    return [cell.radii["R"] * weights / np.linalg.norm(weights) for weights in drawn]


@pytest.mark.parametrize("options", [{}, {"filters": 2, "kernel": 3, "radius": 0.5, "ridge": 0.01}])
def test_the_constants_hold_over_the_whole_ball_and_are_nearly_reached(options):
    cell = ConvolutionalRegulariserCell(TASK.problem(), **options).double()
    constants, gains, slopes = certified_constants(cell, TASK.input_bound(), TASK), [], []
    assert (constants.c_out, constants.c_loss, constants.l_loss) == (8, 1, 1 / 8)

    def matrix(weights):
        rows = regulariser(cell, weights)
        return np.eye(64) - cell.step * (A.T @ A + rows.T @ rows + cell.ridge * np.eye(64))

    sphere = on_the_sphere(cell, 60)
    for weights, other in zip(sphere, sphere[::-1], strict=True):
        cell.weights["R"].data.copy_(torch.from_numpy(weights))
        np.testing.assert_allclose(cell.matrix().detach(), matrix(weights), atol=1e-12)
        gains += [np.linalg.norm(matrix(share * weights), 2) for share in (1, 0.5, 0)]
        for moved in (0.99 * weights, 0.9 * weights + 0.1 * other, other / 2):
            change = np.linalg.norm(matrix(weights) - matrix(moved), 2) * constants.c_state
            slopes.append(change / np.linalg.norm(weights - moved))
    assert max(gains) == pytest.approx(constants.l_x, abs=1e-12)
    assert 0.7 * constants.l_psi < max(slopes) <= constants.l_psi


def test_the_exact_output_moves_no_faster_in_the_weights_than_stated():
    cell = ConvolutionalRegulariserCell(TASK.problem())
    l_hat = certified_constants(cell, TASK.input_bound(), TASK).l_hat
    for weights in on_the_sphere(cell, 3):
        here, there = (minimum(regulariser(cell, share * weights), cell.ridge, TEST.inputs) for share in (1, 0.9))
        assert 0 < np.linalg.norm(here - there, axis=1).max() <= l_hat * 0.1 * cell.radii["R"]


def test_deqlabs_own_checks_pass_and_its_jacobian_is_right(device):
    cell = ConvolutionalRegulariserCell(TASK.problem()).to(device)
    found = checked_constants(cell, TASK.input_bound(), TASK, [TRAIN, TEST])
    assert found == certified_constants(cell, TASK.input_bound(), TASK)
    check_linearize(cell, 3 * torch.rand(6, 64, device=device) - 1, [cell.embed(TEST.inputs.to(device))])


class Optimist(ConvolutionalRegulariserCell):
    def contraction(self):
        return super().contraction() - 1e-4


class Unclipped(ConvolutionalRegulariserCell):
    def forward(self, z, drive):
        return (self.linear_part()[0](z) + drive).relu()


@pytest.mark.parametrize(
    ("kind", "task", "message"),
    [
        (Optimist, TASK, r"Optimist\.contraction"),
        (Unclipped, TASK, r"leaves \[0, 1\]"),
        (ConvolutionalRegulariserCell, own.BrightEllipses(**SMALL), "BrightEllipses"),
    ],
)
def test_what_would_make_the_constants_false_is_refused(kind, task, message):
    with pytest.raises(InputError, match=message):
        checked_constants(kind(task.problem()), task.input_bound(), task, [task.examples("train", 0)])


@pytest.mark.parametrize("policy", [Admm(1), Admm(8), Admm(30), Admm(400), FixedDepth(1), FixedDepth(300)])
def test_the_solvers_error_is_never_understated(policy, device):
    torch.manual_seed(0)
    cell = ConvolutionalRegulariserCell(TASK.problem(), ridge=1e-3, radius=0.05)
    exact = minimum(regulariser(cell, cell.weights["R"].detach().double().numpy()), cell.ridge, TEST.inputs)
    solved = checked_solver(Network(cell, policy).to(device))(TEST.inputs.to(device))
    errors = np.linalg.norm(solved.outputs.cpu().numpy() - exact, axis=1)
    assert (errors <= solved.distances.cpu().numpy()).all()
    if getattr(policy, "steps", 0) == 400:
        assert solved.distances.max() < 1e-3


def test_admm_also_solves_the_papers_cell():
    cell = GradientDescentCell(TASK.problem(), rank=3)
    check_quadratic(cell)
    exact = minimum(cell.weights["R"].detach().double().numpy(), cell.ridge, 3 * TEST.inputs, upper=np.inf)
    assert exact.max() > 1
    np.testing.assert_allclose(Network(cell, Admm(200))(3 * TEST.inputs).detach(), exact, atol=1e-3)


def test_admms_gradient_is_that_of_the_exact_fixed_point():
    cell = ConvolutionalRegulariserCell(TASK.problem(), ridge=1e-2, radius=0.2).double()
    weights, direction = on_the_sphere(cell, 2)[2:]
    cell.weights["R"].data.copy_(torch.from_numpy(weights))
    Network(cell, Admm(300))(TEST.inputs.double()).square().sum().backward()
    up, down = (minimum(regulariser(cell, weights + h * direction), cell.ridge, TEST.inputs) for h in (1e-5, -1e-5))
    slope = (cell.weights["R"].grad.numpy() * direction).sum()
    assert slope == pytest.approx((up**2 - down**2).sum() / 2e-5, rel=1e-3)


@pytest.mark.parametrize(
    ("cell", "message"),
    [(ContractiveCell(TASK.problem()), "symmetric"), (GradientDescentCell(own.Signs().problem()), "ReLU")],
)
def test_admm_refuses_a_cell_that_minimises_no_quadratic(cell, message):
    with pytest.raises(ValueError, match=message):
        check_quadratic(cell)


def test_the_weightless_control_is_constrained_least_squares(device):
    found = least_squares(TASK.operator(), 1e-3, device)(TEST.inputs.to(device))
    np.testing.assert_allclose(found.cpu(), minimum(np.zeros((0, 64)), 1e-3, TEST.inputs), atol=2e-3)


def test_more_noise_gets_a_larger_ridge_and_no_constant_beats_the_best(device):
    ridges = []
    for task in (TASK, Ellipses(**SMALL, noise=0.2)):
        train = task.examples("train", 0)
        constant, _, squares = controls(task, task.problem(), train, device)
        ridges.append(squares.ridge)
    assert ridges[0] < ridges[1]
    best = constant.reconstruct(train.inputs).cpu()
    assert all(task.loss(best, train.targets).mean() < task.loss(best + h, train.targets).mean() for h in (0.01, -0.01))
