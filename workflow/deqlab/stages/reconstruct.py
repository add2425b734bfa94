"""Train an architecture on a CT data set at several radii, beside two baselines that need no network."""

import math
from functools import partial

import torch
from torch import Tensor

from deqlab.bounds.constants import ball_cell, certified_constants
from deqlab.bounds.gaps import GapStudy
from deqlab.config.job import Job
from deqlab.config.training import Training
from deqlab.core.radon import radon_of
from deqlab.io.files import read_json
from deqlab.io.tables import Row
from deqlab.models.storage import Blueprint
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job_files import read_problem, remembered, write_rows
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task

_SEED = 0
_PICTURES = 3


def reconstruct(job: Job, worker: Worker) -> None:
    settings, task, problem = job.settings, build_task(job.settings["task"]), read_problem(job)
    data = read_examples(job.input("data", "data"))
    pool, test, side = data["train"], data["test"], math.isqrt(problem.n_outputs)

    def baseline(method: str, images: Tensor) -> Row:
        scores = task.score(images, test) | {"loss": task.loss(images, test.targets)}
        means = {name: values.mean().item() for name, values in scores.items()}
        return means | {"method": method, "pictures": images[:_PICTURES].tolist()}

    def trained(radius: float) -> Row:
        blueprint = Blueprint(problem, settings["cell"] | {"radius": radius}, settings["policy"])
        network = blueprint.initialise(_SEED).to(worker.device)
        study = GapStudy(task, pool, test, _SEED, settings["batch_size"])
        scores = study.trained_gap(network, len(pool), Training(**settings["train"]), worker.checkpoint(f"r{radius}"))
        constants = certified_constants(ball_cell(network), read_json(job.input("data", "problem"))["input_bound"])
        with torch.no_grad():
            pictures = network(test.inputs[:_PICTURES].to(worker.device)).tolist()
        bound = {"bound": constants.bound("corrected", len(pool), settings["delta"]), "c_loss": constants.c_loss}
        return scores | bound | {"method": "network", "radius": radius, "pictures": pictures}

    back_projected = radon_of(problem).filtered_back_projection(test.inputs).clamp(0, 1)
    rows = [
        baseline("mean image", pool.targets.mean(0).expand_as(test.targets)),
        baseline("filtered back-projection", back_projected),
        *(remembered(job, f"r{radius}", partial(trained, radius)) for radius in settings["radii"]),
    ]
    write_rows(job, "reconstructions", rows)
    truth: Row = {"method": "truth", "pictures": test.targets[:_PICTURES].tolist()}
    images = (
        row | {"example": index, "pixels": pixels}
        for row in (truth, *rows)
        for index, pixels in enumerate(row["pictures"])
    )
    write_rows(job, "ct_images", images, shape=[1, side, side])


if __name__ == "__main__":
    run_on_device("reconstruct", reconstruct)
