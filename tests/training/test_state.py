"""What training leaves: the average of each kind of weight and buffer, and frozen parts as they were."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations

from deqlab.config.training import Training
from deqlab.models.checks.interface import check_cell
from deqlab.models.network import Network
from deqlab.models.plain import Plain, PlainCell
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.models.untied import Untied
from deqlab.training.loop import fit
from deqlab.training.measuring import Validation
from deqlab.training.objective import task_objective
from deqlab.training.recipe import Recipe
from tests.support.problems import equilibrium
from tests.support.small_training import DATA, SEED, STEPS, TASK, Small, assert_same, start, train


def with_layer(wrap):
    def build():
        cell = Small()
        cell.layer = wrap(cell.layer)
        return cell

    return build


def applied_matrix(layer):
    return (layer(torch.eye(5)) - layer.bias).detach()


@pytest.mark.parametrize(
    "wrap",
    [
        nn.utils.spectral_norm,
        parametrizations.spectral_norm,
        lambda layer: parametrizations.spectral_norm(parametrizations.weight_norm(layer)),
    ],
)
def test_an_averaged_layer_under_spectral_norm_has_the_norm_1(wrap):
    cell = train(with_layer(wrap), ema=0.9, lr=0.5)[0]
    assert torch.linalg.matrix_norm(applied_matrix(cell.layer), 2) == pytest.approx(1, abs=1e-5)


def test_an_averaged_orthogonal_layer_is_orthogonal():
    matrix = applied_matrix(train(with_layer(parametrizations.orthogonal), ema=0.9, lr=0.5)[0].layer)
    torch.testing.assert_close(matrix @ matrix.T, torch.eye(5))


class OfEveryKind(Small):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.ones(5))
        self.phase = nn.Parameter(torch.zeros((), dtype=torch.complex64))
        self.coarse = nn.Parameter(torch.zeros((), dtype=torch.bfloat16))


class Scripted(Recipe):
    """Sets the weights to 0 in the first update and to 1 in the others, and prunes in the last."""

    def after_update(self, update):
        cell = update.network.cell
        cell.phase.fill_(1j * bool(update.number)), cell.coarse.fill_(update.number > 0)
        cell.mask[0] = update.number < STEPS - 1


def test_weights_of_any_type_are_averaged_and_a_mask_is_not():
    cell = train(OfEveryKind, ema=0.9, recipe=f"{__name__}:Scripted")[0]
    shares = 0.9 ** torch.arange(STEPS)
    expected = 1 - shares[-1] / shares.sum()
    torch.testing.assert_close(cell.phase.data, 1j * expected)
    assert cell.coarse == expected.bfloat16()
    assert cell.mask.tolist() == [0, 1, 1, 1, 1]


class Rounding(Recipe):
    def tested_weights(self, weights):
        return {name: weight.round(decimals=1) for name, weight in weights.items()}


def test_a_recipes_tested_weights_apply_to_the_average():
    average = train(ema=0.9)[0]
    average.load_state_dict(Rounding().tested_weights(average.state_dict()))
    assert_same(train(ema=0.9, recipe=f"{__name__}:Rounding")[0], average, exactly=True)


def encoder():
    return nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Dropout(0.5), nn.BatchNorm1d(2, affine=False))


def frozen(module):
    return module.requires_grad_(False).eval()


class Encoding(Small):
    def __init__(self, prepare=frozen):
        super().__init__()
        self.encoder = prepare(encoder())

    def embed(self, inputs):
        return self.first(self.encoder(inputs))


def changes(network, part, **keys):
    """Train with validations, which switch the modes back and forth, and name what changed in `part`."""
    before, settings = copy.deepcopy(part.state_dict()), Training(steps=4, batch_size=8, **keys)
    validation = Validation(network, lambda _: {}, DATA, count=2, size=4)
    fit(network, task_objective(network, TASK), DATA, settings, SEED, validation=validation)
    return {name for name, tensor in part.state_dict().items() if not torch.equal(tensor, before[name])}


@pytest.mark.parametrize("policy", [FixedDepth(2), StochasticDepth(2), Untied(2), equilibrium(1e-3, 5), None])
def test_a_frozen_encoder_stays_frozen(policy):
    cell = start(Encoding)
    network = (
        Network(cell, policy) if policy else Network(PlainCell(nn.Sequential(cell.encoder, nn.Linear(2, 3))), Plain())
    )
    assert changes(network, cell.encoder, ema=0.5) == set()
    assert not any(module.training for module in network.train().modules() if module in set(cell.encoder.modules()))
    assert network.cell.training


def test_a_part_can_be_frozen_after_training_too():
    network = Network(start(lambda: Encoding(lambda module: module)), FixedDepth(2))
    assert "3.running_mean" in changes(network, network.cell.encoder)
    frozen(network.cell.encoder)
    assert changes(network, network.cell.encoder) == set()


@pytest.mark.parametrize("prepare", [lambda module: module.requires_grad_(False), nn.Module.eval])
def test_either_half_of_freezing_alone_means_what_it_does_in_torch(prepare):
    network = Network(start(lambda: Encoding(prepare)), FixedDepth(2))
    for _ in range(2):
        assert {"1.running_mean", "3.running_mean"} <= changes(network, network.cell.encoder)


def test_a_frozen_batch_norm_may_stand_in_the_repeated_layer():
    cell = with_layer(lambda layer: nn.Sequential(layer, frozen(nn.BatchNorm1d(5))))()
    assert check_cell(cell, TASK.problem(), DATA.inputs[:4]).shape == (4, 3)
    assert changes(Network(cell, equilibrium(1e-3, 5)), cell.layer) == {"0.weight", "0.bias"}
