"""Compute an architecture's constants on a data set, and the bound over the grid of N and p."""

import itertools
from dataclasses import asdict, replace
from typing import get_args

from deqlab.bounds.constants import ball_cell, certified_constants, estimated_constants
from deqlab.bounds.covering import Form
from deqlab.config.job import Job
from deqlab.io.files import read_json
from deqlab.models.storage import Blueprint
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job_files import read_problem, write_rows
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task


def compute_constants(job: Job, worker: Worker) -> None:
    settings, task = job.settings, build_task(job.settings["task"])
    network = Blueprint(read_problem(job), settings["cell"], settings["policy"]).build().to(worker.device).eval()
    examples = read_examples(job.input("data", "data"))["train"][: settings["examples"]]
    kinds = {
        "certified": certified_constants(ball_cell(network), read_json(job.input("data", "problem"))["input_bound"]),
        "estimated": estimated_constants(network, task, examples, settings["draws"], settings["batch_size"]),
    }
    write_rows(job, "constants", (asdict(constants) | {"constants": kind} for kind, constants in kinds.items()))

    rows, actual = [], kinds["certified"].n_params
    grid = itertools.product(kinds, get_args(Form), settings["n_samples"], sorted({*settings["n_params"], actual}))
    for kind, form, n_samples, n_params in grid:
        constants = replace(kinds[kind], n_params=n_params)
        labels = {"constants": kind, "form": form, "n_samples": n_samples, "actual_params": n_params == actual}
        rows.append(asdict(constants) | labels | {"bound": constants.bound(form, n_samples, settings["delta"])})
    write_rows(job, "bounds", rows, delta=settings["delta"])


if __name__ == "__main__":
    run_on_device("constants", compute_constants)
