import copy

import pytest
import torch

from deqlab.config.training import Training
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.tasks.copy import SequenceCopy
from deqlab.tasks.examples import Examples
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from deqlab.training.optimizer import Adam, learning_rate
from examples.rings import Rings
from tests.support.problems import equilibrium

TASK = Rings(size=200)
DATA = TASK.examples("train", 0.05)
POLICIES = [equilibrium(1e-4, 30), FixedDepth(4), StochasticDepth(4)]


@pytest.mark.parametrize(("name", "peer"), [("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW)])
@pytest.mark.parametrize("schedule", ["cosine", "step"])
def test_optimizer_and_schedule_are_torchs(name, peer, schedule):
    settings = Training(optimizer=name, lr=0.1, weight_decay=0.3, steps=12, schedule=schedule, decay_every_epochs=2)
    ours, x = torch.nn.Linear(3, 2), torch.randn(5, 3)
    theirs = copy.deepcopy(ours)
    our_optimizer, optimizer = Adam(ours.named_parameters(), settings), peer(theirs.parameters(), 0.1, weight_decay=0.3)
    schedules = torch.optim.lr_scheduler
    scheduler = schedules.CosineAnnealingLR(optimizer, 12) if schedule == "cosine" else schedules.StepLR(optimizer, 6)
    for step in range(12):
        for layer in (ours, theirs):
            layer.zero_grad()
            layer(x).square().sum().backward()
        our_optimizer.step(learning_rate(settings, step, 12, steps_per_epoch=3))
        optimizer.step()
        scheduler.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


class Contracting(DenseCell):
    """Left free, the cell loses its fixed point on this task for about half of all seeds, as rounding decides."""

    def project(self):
        self.layer.weight.mul_((0.9 / torch.linalg.matrix_norm(self.layer.weight, 2)).clamp(max=1))


@pytest.mark.parametrize("policy", POLICIES)
def test_every_variant_learns(policy, device):
    network = Network(Contracting(TASK.problem(), width=24), policy).to(device)
    progress = fit(
        network,
        task_objective(network, TASK, 0),
        DATA,
        Training(lr=0.005, steps=600, schedule="cosine", clip_norm=1),
        0,
    )
    assert progress.curve[-1]["step"] == 600
    assert (network(DATA.inputs.to(device)).argmax(1).cpu() == DATA.targets).float().mean() > 0.9


def test_variants_see_the_same_batches_and_each_example_once_an_epoch():
    def batches(policy, seed):
        network, seen = Network(DenseCell(TASK.problem(), width=4), policy), []
        objective = task_objective(network, TASK, 0)
        fit(
            network,
            lambda batch: seen.append(batch.inputs) or objective(batch),
            DATA,
            Training(epochs=2, batch_size=50),
            seed,
        )
        return torch.cat(seen)

    first, *others = (batches(policy, 0) for policy in POLICIES)
    assert all(torch.equal(first, other) for other in others)
    assert not torch.equal(first, batches(POLICIES[0], 1))
    assert len(first[:200].unique(dim=0)) == 200
    assert not torch.equal(first[:200], first[200:])


@pytest.mark.parametrize("policy", POLICIES)
def test_divergence_is_a_result(policy):
    network = Network(DenseCell(TASK.problem(), width=8), policy)
    progress = fit(network, task_objective(network, TASK, 0), DATA, Training(lr=1e30, steps=20), 0)
    assert "not finite" in progress.divergence
    assert progress.step < 20


def test_the_penalty_is_the_mean_square_over_real_positions():
    task = SequenceCopy(train_size=2)
    network = Network(TransformerCell(task.problem(), width=8, heads=2), FixedDepth(2))
    batch = task.mixture("train", [2, 6])
    plain, penalised = (task_objective(network, task, penalty)(batch)[0] for penalty in (0, 0.5))
    # A fresh LayerNorm's output has a mean square of 1.
    assert (penalised - plain).item() == pytest.approx(0.5, abs=1e-3)


def test_a_set_smaller_than_a_batch_is_one_batch():
    network = Network(DenseCell(TASK.problem(), width=4), FixedDepth(1))
    few = Examples(DATA.inputs[:3], DATA.targets[:3])
    assert fit(network, task_objective(network, TASK, 0), few, Training(epochs=4), 0).step == 4
