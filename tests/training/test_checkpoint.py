"""Training that is killed in a forked process, or whose files are damaged, must end with the same weights."""

import multiprocessing
import os
import signal

import pytest
import torch
from safetensors.torch import save

from deqlab.config.training import Training
from deqlab.core.errors import Interrupted
from deqlab.io import tensors
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.transformer import TransformerCell
from deqlab.models.unrolled import FixedDepth, StochasticDepth
from deqlab.tasks.copy import SequenceCopy
from deqlab.training.checkpoint import Checkpoint, Snapshots, read_snapshots
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from examples.rings import Rings
from tests.support.problems import equilibrium

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
TASK = SequenceCopy(train_size=20)
SETTINGS = Training(optimizer="adamw", lr=1e-2, steps=14, batch_size=8, schedule="cosine", penalty=0.1, clip_norm=1)


def train(policy, checkpoint=None, at_update=lambda count: None):
    """Return the weights, the curve and the number of updates made. Random offsets and depths are in play."""
    torch.manual_seed(0)
    network, calls = Network(TransformerCell(TASK.problem(), width=8, heads=2, positions="learned"), policy), []
    objective = task_objective(network, TASK, SETTINGS)

    def counted(batch):
        calls.append(at_update(len(calls) + 1))
        return objective(batch)

    progress = fit(network, counted, TASK.mixture("train", [3, 5]), SETTINGS, 7, checkpoint)
    return {name: tensor.tolist() for name, tensor in network.state_dict().items()}, progress.curve, len(calls)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_halfway_through_the_next_write():
    def write_half(stored, path, metadata):
        content = save(stored, metadata)
        path.write_bytes(content[: len(content) // 2])
        die()

    tensors.save_file = write_half


@pytest.mark.parametrize("policy", [equilibrium(1e-3, 10), StochasticDepth(4)])
def test_resumes_to_identical_weights_after_kills_at_several_points(policy, tmp_path):
    path, expected = tmp_path / "state.safetensors", train(policy)
    kills = [
        (1, die),
        (4, die),
        (3, die_halfway_through_the_next_write),
        (1, die_halfway_through_the_next_write),
        (4, die),
    ]
    for update, kill in kills:
        arguments = (policy, Checkpoint(path, 0), lambda count, update=update, kill=kill: count == update and kill())
        process = multiprocessing.get_context("fork").Process(target=train, args=arguments)
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    assert train(policy, Checkpoint(path, 0)) == (*expected[:2], 14 - 3 - 2 - 3)


def test_sigterm_saves_and_stops_even_when_sent_twice(tmp_path):
    def terminate_twice(count):
        for _ in range(2 * (count == 6)):
            signal.raise_signal(signal.SIGTERM)

    policy, path = StochasticDepth(3), tmp_path / "state.safetensors"
    with pytest.raises(Interrupted, match="after update 6"):
        train(policy, Checkpoint(path, 3600), terminate_twice)
    assert train(policy, Checkpoint(path, 3600)) == (*train(policy)[:2], 8)


def test_the_early_warning_saves_and_goes_on(tmp_path):
    policy, path = StochasticDepth(3), tmp_path / "state.safetensors"
    assert (
        train(policy, Checkpoint(path, 3600), lambda count: count == 4 and signal.raise_signal(signal.SIGURG))[2] == 14
    )
    assert train(policy, Checkpoint(path, 3600))[2] == 10


RINGS = Rings(size=20)
DAMAGE = {
    "emptied": lambda _: b"",
    "truncated": lambda data: data[:-9],
    "flipped": lambda data: data[:-1] + bytes([data[-1] ^ 1]),
}


def train_briefly(steps, checkpoint=None, snapshots=None):
    torch.manual_seed(0)
    network = Network(DenseCell(RINGS.problem(), width=4), FixedDepth(2))
    kept = Snapshots(network, *snapshots) if snapshots else None
    fit(
        network,
        task_objective(network, RINGS),
        RINGS.examples("train", 0),
        Training(steps=steps),
        0,
        checkpoint,
        **({"on_step": kept, "on_step_is_due": kept.is_due} if kept else {}),
    )
    return {name: tensor.tolist() for name, tensor in network.state_dict().items()}, kept


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_named_and_training_starts_over(tmp_path, capsys, damage):
    path = tmp_path / "state.safetensors"
    train_briefly(3, Checkpoint(path, every_seconds=0))
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert train_briefly(6, Checkpoint(path, every_seconds=0))[0] == train_briefly(6)[0]
    assert f"{path} is damaged" in capsys.readouterr().out


def test_snapshots_are_the_weights_of_shorter_runs_and_damage_shows(tmp_path):
    _, kept = train_briefly(9, snapshots=(3, tmp_path))
    kept.write(tmp_path / "all.safetensors", {})
    actual = {
        step: {name: tensor.tolist() for name, tensor in state.items()}
        for step, state in read_snapshots(tmp_path / "all.safetensors")
    }
    assert actual == {step: train_briefly(step)[0] for step in (3, 6, 9)}
    assert kept.are_whole()
    (tmp_path / "snapshot6.safetensors").write_bytes(b"")
    assert not kept.are_whole()
