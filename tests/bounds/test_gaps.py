import pytest
import torch

from deqlab.bounds.gaps import GapStudy
from deqlab.config.training import Training
from deqlab.models.contractive import ContractiveCell
from deqlab.models.network import Network
from examples.rings import Rings
from tests.support.problems import equilibrium

TASK = Rings(size=5000)
STUDY = GapStudy(TASK, TASK.examples("train", 0.3), TASK.examples("test", 0.3), seed=0, batch_size=1000)


def losses(network, examples):
    return TASK.loss(network(examples.inputs), examples.targets).detach()


def test_a_random_networks_rms_gap_is_the_standard_error():
    network = Network(ContractiveCell(TASK.problem(), width=8), equilibrium(1e-5))
    for row in STUDY.random_gaps(network, [10, 100], subsamples=2000):
        assert row["rms_gap"] == pytest.approx(
            losses(network, STUDY.pool).std().item() / row["n_samples"] ** 0.5, rel=0.1
        )
    assert {name: block.norm().item() for name, block in network.cell.weights.items()} == pytest.approx(
        network.cell.radii
    )


def test_a_trained_network_stays_in_its_balls_and_is_scored_on_its_own_sample():
    network = Network(ContractiveCell(TASK.problem(), width=8), equilibrium(1e-5))
    gap = STUDY.trained_gap(network, 5, Training(lr=0.1, steps=50))["gap"]
    seen, unseen = (losses(network, part).mean().item() for part in (STUDY.pool[STUDY.sample_rows(5)], STUDY.held_out))
    assert gap == pytest.approx(unseen - seen, abs=1e-4)
    assert all(torch.linalg.norm(network.cell.weights[name]) <= r * 1.0001 for name, r in network.cell.radii.items())
