"""Make a data set of the `bounds` experiment: a training pool and a held-out set, without shift."""

from pathlib import Path

from deqlab.experiments.bounds.jobs import Data
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage
from deqlab.stages.support.problem_file import write_problem
from deqlab.tasks.examples import write_examples
from deqlab.tasks.task import build_task, unshifted_examples


def make_bounds_data(job: Job[Data], *, data: Path, problem: Path) -> None:
    task = build_task(job.settings.task)
    train, test = unshifted_examples(task)
    write_examples(data, {"train": train, "test": test}, job.provenance)
    write_problem(problem, task.problem(), {"input_bound": task.input_bound(), **job.provenance})


if __name__ == "__main__":
    run_stage(make_bounds_data)
