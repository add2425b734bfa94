"""A damaged file in a job's checkpoint folder costs time, and nothing else."""

import pytest
import torch

from deqlab.config.training import Training
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from deqlab.training.snapshots import Snapshots, read_snapshots
from examples.rings import Rings

TASK = Rings(size=20)
DAMAGE = {
    "emptied": lambda _: b"",
    "truncated": lambda data: data[:-9],
    "flipped": lambda data: data[:-1] + bytes([data[-1] ^ 1]),
}


def train(steps, checkpoint=None, snapshots=None):
    torch.manual_seed(0)
    network = Network(DenseCell(TASK.problem(), width=4), FixedDepth(2))
    kept = Snapshots(network, *snapshots) if snapshots else None
    fit(
        network,
        task_objective(network, TASK, 0),
        TASK.examples("train", 0),
        Training(steps=steps),
        0,
        checkpoint,
        on_step=kept,
    )
    return {name: tensor.tolist() for name, tensor in network.state_dict().items()}, kept


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_named_and_training_starts_over(tmp_path, capsys, damage):
    path = tmp_path / "state.safetensors"
    train(3, Checkpoint(path, every_seconds=0))
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert train(6, Checkpoint(path, every_seconds=0))[0] == train(6)[0]
    assert f"{path} is damaged" in capsys.readouterr().out


def test_snapshots_are_the_weights_of_shorter_runs_and_damage_shows(tmp_path):
    _, kept = train(9, snapshots=(3, tmp_path))
    kept.write(tmp_path / "all.safetensors", {})
    found = {
        step: {name: tensor.tolist() for name, tensor in state.items()}
        for step, state in read_snapshots(tmp_path / "all.safetensors")
    }
    assert found == {step: train(step)[0] for step in (3, 6, 9)}
    assert kept.are_whole()
    (tmp_path / "snapshot6.safetensors").write_bytes(b"")
    assert not kept.are_whole()
