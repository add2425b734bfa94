"""Score one model's weights as they were along its training."""

from pathlib import Path

import torch

from deqlab.experiments.shift.jobs import Measure
from deqlab.experiments.shift.tables import SNAPSHOTS
from deqlab.io.tables import Row
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.measured_model import MeasuredModel
from deqlab.training.checkpoint import read_snapshots


@torch.no_grad()
def evaluate_snapshots(
    job: Job[Measure], worker: Worker, *, model: Path, outcome: Path, weights: Path, data: Path, snapshots: Path
) -> None:
    rows: list[Row] = []
    measured = MeasuredModel.open(job.settings, worker, model, outcome, data)
    if measured:
        for update, state in read_snapshots(weights):
            measured.network.load_state_dict(state)
            for level in job.settings.test_levels:
                rows += measured.rows(level, measured.scores(level), update=update)
    job.write_rows(snapshots, SNAPSHOTS, rows)


if __name__ == "__main__":
    run_on_device(evaluate_snapshots)
