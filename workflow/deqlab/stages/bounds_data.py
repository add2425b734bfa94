"""Make a data set of the `bounds` experiment: a training pool and a held-out set, without shift."""

from pathlib import Path

from deqlab.experiments.bounds.jobs import Data
from deqlab.stages.job import Job
from deqlab.stages.problem_file import write_problem
from deqlab.stages.runner import run_stage
from deqlab.tasks.examples import write_examples
from deqlab.tasks.task import build_task, seeded_examples


def make_bounds_data(job: Job[Data], *, data: Path, problem: Path) -> None:
    task = build_task(job.settings.task)
    write_examples(
        data, {"train": seeded_examples(task, "train", 0), "test": seeded_examples(task, "test", 0)}, job.provenance
    )
    write_problem(problem, task.problem(), {"input_bound": task.input_bound(), **job.provenance})


if __name__ == "__main__":
    run_stage(make_bounds_data)
