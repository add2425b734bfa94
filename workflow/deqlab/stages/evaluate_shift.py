"""Score one trained model under a further shift."""

from pathlib import Path

import torch

from deqlab.experiments.shift.jobs import EvaluateShift
from deqlab.experiments.shift.tables import SHIFTS
from deqlab.io.tables import Row
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.measured_model import MeasuredModel, write_scores


@torch.no_grad()
def evaluate_shift(
    job: Job[EvaluateShift],
    worker: Worker,
    *,
    model: Path,
    outcome: Path,
    data: Path,
    shifts: Path,
    shifts_by_example: Path,
) -> None:
    rows: list[Row] = []
    measured = MeasuredModel.open(job.settings, worker, model, outcome, data)
    if measured:
        for level in job.settings.test_levels:
            answers, scores = measured.answer(measured.tests[level])
            rows += measured.example_rows(level, scores | measured.custom_scores(level), answers=answers)
    write_scores(job, SHIFTS, rows, shifts, shifts_by_example)


if __name__ == "__main__":
    run_on_device(evaluate_shift)
