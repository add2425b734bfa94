"""The curve as TensorBoard reads it. The package is optional: `pip install tensorboard` runs this."""

import pytest
import torch

from deqlab.config.training import Training
from deqlab.models.dense import DenseCell
from deqlab.models.network import Network
from deqlab.models.unrolled import FixedDepth
from deqlab.training.board import tensorboard_events
from deqlab.training.checkpoint import Checkpoint
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective
from examples.rings import Rings

events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
TASK = Rings(size=200)


def losses_in(folder):
    return {point.step: point.value for point in events.EventAccumulator(str(folder)).Reload().Scalars("training/loss")}


def test_points_show_while_training_goes_on_and_once_each_after_resuming(tmp_path):
    folder, checkpoint = tmp_path / "events", Checkpoint(tmp_path / "checkpoint", every_seconds=0)

    def train(on_step=None):
        torch.manual_seed(0)
        network = Network(DenseCell(TASK.problem(), width=4), FixedDepth(2))
        arguments = task_objective(network, TASK, 0), TASK.examples("train", 0.05), Training(steps=5), 0
        with tensorboard_events(folder) as on_curve:
            return fit(network, *arguments, checkpoint, on_step, on_curve=on_curve).curve

    def stop_at_three(step, total):
        assert list(losses_in(folder)) == list(range(1, step + 1))
        if step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(stop_at_three)
    curve = train()
    assert losses_in(folder) == pytest.approx({point["step"]: point["loss"] for point in curve})
    assert len(events.EventAccumulator(str(folder)).Reload().Scalars("training/loss")) == 5
