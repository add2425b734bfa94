"""Compute an architecture's constants on a data set, and the bound over the grid of N and p."""

import itertools
from dataclasses import asdict, replace
from pathlib import Path
from typing import get_args

from deqlab.bounds.constants import Form, ball_cell, checked_constants, estimated_constants, maxima_of_draw
from deqlab.experiments.bounds.jobs import Constants
from deqlab.experiments.bounds.tables import BOUNDS, CONSTANTS
from deqlab.io.files import read_json
from deqlab.io.tables import read_table
from deqlab.models.storage import Blueprint
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.problem_file import read_problem
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task


def compute_constants(
    job: Job[Constants], worker: Worker, *, data: Path, problem: Path, constants: Path, bounds: Path
) -> None:
    settings, task = job.settings, build_task(job.settings.task)
    network = Blueprint(read_problem(problem), settings.cell, settings.policy).build().to(worker.device).eval()
    sets = read_examples(data)
    examples = sets["train"][: settings.examples]
    certified = checked_constants(ball_cell(network), read_json(problem)["input_bound"], task, list(sets.values()))
    kinds = {"certified": certified} if certified else {}
    # Under `draws_per_job`, other jobs have made the draws.
    parts = filter(None, (stamp.output(job.run_folder, "draws.parquet") for stamp in job.upstream.values()))
    draws = [row for part in parts for row in read_table(part).to_pylist()]
    draws = draws or [
        maxima_of_draw(network, task, examples, draw, settings.batch_size) for draw in range(settings.draws)
    ]
    kinds["estimated"] = estimated_constants(ball_cell(network), task, draws)
    effort = {"certified": {}, "estimated": {"draws": len(draws), "n_examples": len(examples)}}
    job.write_rows(constants, CONSTANTS, (asdict(kinds[kind]) | effort[kind] | {"constants": kind} for kind in kinds))

    rows, actual = [], kinds["estimated"].n_params
    grid = itertools.product(kinds, get_args(Form), settings.n_samples, sorted({*settings.n_params, actual}))
    for kind, form, n_samples, n_params in grid:
        sized = replace(kinds[kind], n_params=n_params)
        labels = {"constants": kind, "form": form, "n_samples": n_samples, "actual_params": n_params == actual}
        rows.append(BOUNDS.pick(asdict(sized)) | labels | {"bound": sized.bound(form, n_samples, settings.delta)})
    job.write_rows(bounds, BOUNDS, rows, delta=settings.delta)


if __name__ == "__main__":
    run_on_device(compute_constants)
