"""Train an architecture on a CT data set at several radii, beside two baselines that need no network."""

import math
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from deqlab.bounds.constants import ball_cell, check_trained, checked_constants
from deqlab.bounds.gaps import GapStudy
from deqlab.core.radon import radon_of
from deqlab.experiments.bounds.jobs import Reconstruct
from deqlab.experiments.bounds.tables import CT_IMAGES, RECONSTRUCTIONS
from deqlab.io.files import read_json
from deqlab.io.tables import Row
from deqlab.models.storage import Blueprint
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.problem_file import read_problem
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task

_SEED = 0
_PICTURES = 3


def reconstruct(
    job: Job[Reconstruct], worker: Worker, *, data: Path, problem: Path, reconstructions: Path, ct_images: Path
) -> None:
    settings, task, shapes = job.settings, build_task(job.settings.task), read_problem(problem)
    sets, c_data = read_examples(data), read_json(problem)["input_bound"]
    pool, test, side = sets["train"], sets["test"], math.isqrt(shapes.n_outputs)

    def baseline(method: str, images: Tensor) -> Row:
        scores = task.score(images, test) | {"loss": task.loss(images, test.targets)}
        means = {name: values.mean().item() for name, values in scores.items()}
        return means | {"method": method, "pictures": images[:_PICTURES].tolist()}

    def trained(radius: float) -> Row:
        blueprint = Blueprint(shapes, settings.cell | {"radius": radius}, settings.policy)
        constants = checked_constants(ball_cell(blueprint.build().to(worker.device)), c_data, task, [pool, test])
        network = blueprint.initialise(_SEED).to(worker.device)
        study = GapStudy(task, pool, test, _SEED, settings.batch_size)
        scores = study.trained_gap(network, len(pool), settings.train, worker.checkpoint(f"r{radius}"))
        check_trained(network, c_data, task, pool)
        with torch.no_grad():
            pictures = network(test.inputs[:_PICTURES].to(worker.device)).tolist()
        if constants:
            scores |= {"bound": constants.bound("corrected", len(pool), settings.delta), "c_loss": constants.c_loss}
        return scores | {"method": "network", "radius": radius, "pictures": pictures}

    back_projected = radon_of(shapes).filtered_back_projection(test.inputs).clamp(0, 1)
    rows = [
        baseline("mean image", pool.targets.mean(0).expand_as(test.targets)),
        baseline("filtered back-projection", back_projected),
        *(job.remembered(f"r{radius}", partial(trained, radius)) for radius in settings.radii),
    ]
    job.write_rows(reconstructions, RECONSTRUCTIONS, map(RECONSTRUCTIONS.pick, rows))
    truth: Row = {"method": "truth", "pictures": test.targets[:_PICTURES].tolist()}
    images = (
        CT_IMAGES.pick(row) | {"example": index, "pixels": pixels}
        for row in (truth, *rows)
        for index, pixels in enumerate(row["pictures"])
    )
    job.write_rows(ct_images, CT_IMAGES, images, shape=[1, side, side])


if __name__ == "__main__":
    run_on_device(reconstruct)
