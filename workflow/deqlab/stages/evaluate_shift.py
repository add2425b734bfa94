"""Score one trained model under a further shift."""

from pathlib import Path

import torch

from deqlab.experiments.shift.jobs import EvaluateShift
from deqlab.experiments.shift.tables import SHIFTS
from deqlab.io.tables import Row
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.measured_model import MeasuredModel


@torch.no_grad()
def evaluate_shift(
    job: Job[EvaluateShift], worker: Worker, *, model: Path, outcome: Path, data: Path, shifts: Path
) -> None:
    rows: list[Row] = []
    if measured := MeasuredModel.open(job.settings, worker, model, outcome, data):
        for level in job.settings.test_levels:
            rows += measured.rows(level, measured.all_scores(level))
    job.write_rows(shifts, SHIFTS, rows)


if __name__ == "__main__":
    run_on_device(evaluate_shift)
