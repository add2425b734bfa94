"""Score the reconstructions that need no weights on a CT data set's held-out examples."""

import math
from pathlib import Path

import torch

from deqlab.bounds.assumptions import has_unit_loss, is_in_unit_range
from deqlab.bounds.confidence import hold_out_upper
from deqlab.bounds.ct_controls import controls
from deqlab.experiments.bounds.jobs import CtControls
from deqlab.experiments.bounds.tables import CT_CONTROL_IMAGES, CT_CONTROLS
from deqlab.io.tables import Row
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.problem_file import read_problem
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task

_PICTURES = 3
_BATCH = 250


def score_controls(
    job: Job[CtControls], worker: Worker, *, data: Path, problem: Path, ct_controls: Path, ct_control_images: Path
) -> None:
    task, shapes, sets = build_task(job.settings.task), read_problem(problem), read_examples(data)
    test, delta, side = sets["test"], job.settings.delta, math.isqrt(shapes.n_outputs)
    is_bounded = has_unit_loss(task) and all(is_in_unit_range(part.targets) for part in sets.values())
    rows, pictures = [], []
    for control in controls(task, shapes, sets["train"], worker.device):
        scores = []
        for batch in (stored.to(worker.device) for stored in test.batches(_BATCH)):
            images = control.reconstruct(batch.inputs)
            scores.append(CT_CONTROLS.pick(task.score(images, batch)) | {"loss": task.loss(images, batch.targets)})
        row: Row = {name: torch.cat([part[name] for part in scores]).double().mean().item() for name in scores[0]}
        if is_bounded:
            row["hold_out_bound"] = hold_out_upper(row["loss"], len(test), delta)
        rows.append(row | {"method": control.name, "ridge": control.ridge})
        shown = control.reconstruct(test.inputs[:_PICTURES].to(worker.device)).tolist()
        pictures += [{"method": control.name, "example": index, "pixels": pixels} for index, pixels in enumerate(shown)]
    job.write_rows(ct_controls, CT_CONTROLS, rows, n_held_out=len(test), delta=delta)
    job.write_rows(ct_control_images, CT_CONTROL_IMAGES, pictures, shape=[1, side, side])


if __name__ == "__main__":
    run_on_device(score_controls)
