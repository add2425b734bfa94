"""The training loop, its objective and its curve."""

import pytest
import torch

from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.models.untied import Untied
from deqlab.tasks.copy import SequenceCopy
from deqlab.tasks.examples import Examples
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import Progress, fit, tensorboard_events
from deqlab.training.objective import task_objective
from examples.rings import Rings
from tests.support.problems import equilibrium

TASK = Rings(size=200)
DATA = TASK.examples("train", 0.05)
POLICIES = [equilibrium(1e-4, 30), FixedDepth(4), StochasticDepth(4)]


class Contracting(DenseCell):
    """Left free, the cell loses its fixed point on this task for about half of all seeds, as rounding decides."""

    def project(self):
        self.layer.weight.mul_((0.9 / torch.linalg.matrix_norm(self.layer.weight, 2)).clamp(max=1))


@pytest.mark.parametrize("policy", POLICIES)
def test_every_variant_learns(policy, device):
    network = Network(Contracting(TASK.problem(), width=24), policy).to(device)
    progress = fit(
        network,
        task_objective(network, TASK),
        DATA,
        Training(lr=0.005, steps=600, schedule="cosine", clip_norm=1),
        0,
    )
    assert progress.curve[-1]["step"] == 600
    assert (network(DATA.inputs.to(device)).argmax(1).cpu() == DATA.targets).float().mean() > 0.9


def test_variants_see_the_same_batches_and_each_example_once_an_epoch():
    def batches(policy, seed):
        network, seen = Network(DenseCell(TASK.problem(), width=4), policy), []
        objective = task_objective(network, TASK)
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
    progress = fit(network, task_objective(network, TASK), DATA, Training(lr=1e30, steps=20), 0)
    assert "not finite" in progress.divergence
    assert progress.step < 20


def test_the_penalty_is_the_mean_square_over_real_positions():
    task = SequenceCopy(train_size=2)
    network = Network(TransformerCell(task.problem(), width=8, heads=2), FixedDepth(2))
    batch = task.mixture("train", [2, 6])
    plain, penalised = (task_objective(network, task, Training(penalty=penalty))(batch)[0] for penalty in (0, 0.5))
    # A fresh LayerNorm's output has a mean square of 1.
    assert (penalised - plain).item() == pytest.approx(0.5, abs=1e-3)


def test_a_set_smaller_than_a_batch_is_one_batch():
    network = Network(DenseCell(TASK.problem(), width=4), FixedDepth(1))
    few = Examples(DATA.inputs[:3], DATA.targets[:3])
    assert fit(network, task_objective(network, TASK), few, Training(epochs=4), 0).step == 4


@pytest.mark.parametrize("policy", [equilibrium(1e-4, 30), FixedDepth(3), Untied(3)])
def test_the_jacobian_penalty_is_that_of_the_last_layer_at_the_final_state(policy):
    network, batch = Network(DenseCell(TASK.problem(), width=4), policy), DATA[:50]
    weight = network.layers()[-1].layer.weight
    # With a diagonal Jacobian, every draw of signs gives the exact norm.
    weight.data = torch.diag(torch.tensor([0.1, 0.2, 0.3, 0.4]))
    plain, penalised = (task_objective(network, TASK, Training(steps=1, jacobian_penalty=w))(batch)[0] for w in (0, 30))
    injected = network.inject(batch.inputs)
    active = network.layers()[-1](network.settle(batch.inputs).state, *injected) > 0
    expected = 30 * (active * weight.diag() ** 2).mean()
    torch.testing.assert_close(penalised - plain, expected)
    torch.testing.assert_close(*(torch.autograd.grad(term, weight)[0].diag() for term in (penalised - plain, expected)))


def test_the_jacobian_penalty_trains_through_fused_attention_and_ignores_padding(device):
    task = SequenceCopy(train_size=40)
    network = Network(TransformerCell(task.problem(), width=8, heads=2), FixedDepth(1)).to(device)

    def penalty(levels):
        batch = task.mixture("train", levels).to(device)
        first, second = (task_objective(network, task, Training(steps=1, jacobian_penalty=w))(batch)[0] for w in (0, 1))
        return second - first

    mixed = penalty([1, 12])
    assert mixed.item() == pytest.approx(penalty([12]).item(), rel=0.15)
    assert torch.autograd.grad(mixed, network.cell.attention_in.weight)[0].any()


def first_bias(network, batch, settled):
    return (network.cell.head.bias[0] - 7).square()


def whole_state(network, batch, settled):
    return settled.state


def test_a_users_loss_term_is_minimised_and_not_logged():
    network = Network(DenseCell(TASK.problem(), width=4), FixedDepth(1))
    training = Training(steps=100, lr=0.2, extra_loss=f"{__name__}:first_bias")
    progress = fit(network, task_objective(network, TASK, training), DATA, training, 0)
    assert network.cell.head.bias[0].item() == pytest.approx(7, abs=0.3)
    assert progress.curve[0].keys() == {"step", "loss", "iterations"} and progress.curve[0]["loss"] < 2
    for name, message in (("whole_state", "scalar tensor"), ("missing", "cannot import")):
        with pytest.raises(InputError, match=message):
            task_objective(network, TASK, Training(steps=1, extra_loss=f"{__name__}:{name}"))(DATA)


def test_the_curve_shows_a_capped_backward_solve():
    def last_row(policy):
        network = Network(DenseCell(TASK.problem(), width=8), policy)
        return fit(network, task_objective(network, TASK), DATA, Training(steps=2), 0).curve[-1]

    capped, free = last_row(equilibrium(1e-9, 2)), last_row(equilibrium(1e-4, 30))
    assert capped["backward_iterations"] == pytest.approx(2, abs=0.1) and capped["backward_converged"] < 0.1
    assert free["backward_iterations"] > 2 and free["backward_converged"] == 1


def test_a_scalar_that_only_some_updates_log_is_averaged_over_those():
    progress = Progress(window=[{"loss": 1}, {"loss": 3, "backward_iterations": 8}])
    assert progress.close_window() == {"loss": 2, "backward_iterations": 8}


def test_an_untied_run_that_stops_in_on_step_repeats_that_step_and_ends_the_same(tmp_path):
    def train(checkpoint, stop_at=None):
        torch.manual_seed(0)
        network, seen = Network(DenseCell(TASK.problem(), width=4), Untied(3)), []

        def on_step(step, total):
            if step == stop_at:
                raise KeyboardInterrupt
            seen.append((step, total, network.training))
            network.eval()

        fit(network, task_objective(network, TASK), DATA, Training(steps=4), 0, checkpoint, on_step)
        return network.state_dict(), seen

    checkpoint = Checkpoint(tmp_path / "checkpoint", every_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint, stop_at=3)
    weights, seen = train(checkpoint)
    assert seen == [(3, 4, True), (4, 4, True)]
    torch.testing.assert_close(weights, train(None)[0], atol=0, rtol=0)


def test_tensorboard_shows_points_during_training_and_each_once_after_resuming(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    folder, checkpoint = tmp_path / "events", Checkpoint(tmp_path / "checkpoint", every_seconds=0)

    def losses():
        return events.EventAccumulator(str(folder)).Reload().Scalars("training/loss")

    def train(on_step=None):
        torch.manual_seed(0)
        network = Network(DenseCell(TASK.problem(), width=4), FixedDepth(2))
        arguments = task_objective(network, TASK), TASK.examples("train", 0.05), Training(steps=5), 0
        with tensorboard_events(folder) as on_curve:
            return fit(network, *arguments, checkpoint, on_step, on_curve=on_curve).curve

    def stop_at_three(step, total):
        assert [point.step for point in losses()] == list(range(1, step + 1))
        if step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(stop_at_three)
    curve = train()
    assert [point.value for point in losses()] == pytest.approx([point["loss"] for point in curve])
