"""Take the maxima behind an architecture's estimated constants, for a part of the draws of random weights."""

from functools import partial
from pathlib import Path

from deqlab.bounds.constants import maxima_of_draw
from deqlab.experiments.bounds.jobs import Draws
from deqlab.experiments.bounds.tables import DRAWS
from deqlab.models.storage import Blueprint
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.problem_file import read_problem
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task


def measure_draws(job: Job[Draws], worker: Worker, *, data: Path, problem: Path, draws: Path) -> None:
    settings, task = job.settings, build_task(job.settings.task)
    network = Blueprint(read_problem(problem), settings.cell, settings.policy).build().to(worker.device).eval()
    examples = read_examples(data)["train"][: settings.examples]
    rows = (
        job.remembered(f"draw{draw}", partial(maxima_of_draw, network, task, examples, draw, settings.batch_size))
        for draw in settings.draws
    )
    job.write_rows(draws, DRAWS, rows)


if __name__ == "__main__":
    run_on_device(measure_draws)
