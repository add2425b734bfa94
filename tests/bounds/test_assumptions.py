"""Nothing is certified that is not stated for the loss and the layer in use, or that an observation refutes."""

import pytest
import torch

from deqlab.bounds.assumptions import obstacle
from deqlab.bounds.constants import (
    certified_constants,
    check_trained,
    checked_constants,
    estimated_constants,
    maxima_of_draw,
)
from deqlab.bounds.gaps import GapStudy
from deqlab.core.errors import InputError
from deqlab.models.capped import CappedContractiveCell, CappedGradientDescentCell, CappedMonotoneCell
from deqlab.models.contractive import ContractiveCell
from deqlab.models.gradient_descent import GradientDescentCell
from deqlab.models.monotone import MonotoneCell
from deqlab.models.network import Network
from deqlab.tasks.ellipses import Ellipses
from deqlab.tasks.mnist import Mnist
from tests.support import unlike_ours as own
from tests.support.problems import equilibrium

SMALL_CT = {"size": 6, "angles": 4, "beams": 9, "train_size": 30, "test_size": 30}
PLAIN = [ContractiveCell, MonotoneCell, GradientDescentCell]
CAPPED = [CappedContractiveCell, CappedMonotoneCell, CappedGradientDescentCell]


def sets(task):
    return [task.examples(split, 0) for split in ("train", "test")]


def checked(cell, task):
    return checked_constants(cell, task.input_bound(), task, sets(task))


@pytest.mark.parametrize("kind", PLAIN + CAPPED)
@pytest.mark.parametrize("task", [Mnist(max_train=30, max_test=30), Ellipses(**SMALL_CT), own.Signs()])
def test_the_built_in_cells_and_the_papers_losses_pass(kind, task, device):
    cell = kind(task.problem()).to(device)
    assert checked(cell, task) == certified_constants(cell, task.input_bound(), task)


@pytest.mark.parametrize(
    ("kind", "task", "reason"),
    [
        (ContractiveCell, own.Bytes(), "Bytes states no loss_constants"),
        (ContractiveCell, own.Weighted(), "Weighted states no loss_constants"),
        (own.Squashed, own.Signs(), "Squashed overrides forward"),
        (own.OwnHead, own.Signs(), "readout"),
        (own.FreeGain, own.Signs(), "extra in no ball"),
    ],
)
def test_what_is_not_stated_is_only_estimated(kind, task, reason):
    cell = kind(task.problem(), width=4)
    assert reason in obstacle(cell, task)
    assert checked(cell, task) is None
    estimated = estimated_constants(
        cell, task, [maxima_of_draw(Network(cell, equilibrium(1e-5)), task, sets(task)[0], 0, 100)]
    )
    assert estimated.c_data <= task.input_bound()
    assert estimated.bound("corrected", 100, 0.01) > 0


def test_the_estimated_slope_of_a_squared_loss_is_its_own():
    task = own.Bytes()
    network, train = Network(ContractiveCell(task.problem(), width=4), equilibrium(1e-5)), sets(task)[0]
    at_zero = train.targets.norm(dim=1).max().item() / 2
    draws = [maxima_of_draw(network, task, train, draw, 100) for draw in range(2)]
    assert estimated_constants(network.cell, task, draws).l_loss == pytest.approx(at_zero, rel=0.02)
    with pytest.raises(InputError, match="loss_constants"):
        certified_constants(network.cell, 2.0, task)


@pytest.mark.parametrize("kind", [ContractiveCell, own.StatedSquashed])
def test_a_regression_that_states_its_constants_gets_a_bound_above_its_gaps(kind):
    task = own.StatedBytes()
    network = Network(kind(task.problem(), width=4), equilibrium(1e-5))
    constants = checked(network.cell, task)
    assert constants.c_loss > 255**2
    for row in GapStudy(task, *sets(task), 0, 100).random_gaps(network, [10, 100], 20):
        assert 100 < row["rms_gap"] < constants.bound("corrected", row["n_samples"], 0.01)


@pytest.mark.parametrize(
    ("kind", "task", "message"),
    [
        (ContractiveCell, own.StatedBytes(largest=1), r"StatedBytes\.loss_constants.*the loss reaches"),
        (ContractiveCell, own.FlatBytes(), r"FlatBytes\.loss_constants.* is 0\.5,.*slope"),
        (ContractiveCell, own.BrightEllipses(**SMALL_CT), r"BrightEllipses\.loss_constants"),
        (ContractiveCell, own.Signs(bound=1), r"Signs\.input_bound\(\) is 1,"),
        (ContractiveCell, own.Outlier(), r"Outlier\.input_bound\(\) is 4,"),
        (own.Steep, own.Signs(), r"Steep\.contraction\(\) is 0\.9,"),
        (own.Loud, own.Signs(), r"Loud\.drive_bound"),
        (own.Sensitive, own.Signs(), r"Sensitive\.weight_lipschitz.*in W"),
        (own.Unprojected, own.Signs(), "radius of W"),
    ],
)
def test_a_stated_constant_that_an_observation_exceeds_is_refused(kind, task, message):
    with pytest.raises(InputError, match=message):
        checked(kind(task.problem(), width=4), task)


def test_trained_weights_are_checked_against_the_caps():
    task = own.Signs()
    network = Network(CappedContractiveCell(task.problem(), width=4), equilibrium(1e-5))
    check_trained(network, task.input_bound(), task, sets(task)[0])
    network.cell.weights["W"].data.copy_(torch.diag(torch.tensor([1.2, 0, 0, 0])))
    with pytest.raises(InputError, match=r"cap on W is 0\.9.*1\.2"):
        check_trained(network, task.input_bound(), task, sets(task)[0])
