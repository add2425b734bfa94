"""Make an experiment's training and validation data, mixed over its training levels."""

from pathlib import Path

from deqlab.experiments.shift.jobs import TrainData
from deqlab.stages.job import Job
from deqlab.stages.problem_file import write_problem
from deqlab.stages.runner import run_stage
from deqlab.tasks.examples import write_examples
from deqlab.tasks.task import build_task, seeded_mixture


def make_train_data(job: Job[TrainData], *, data: Path, problem: Path) -> None:
    task, levels = build_task(job.settings.task), job.settings.levels
    sets = {"train": seeded_mixture(task, "train", levels), "validation": seeded_mixture(task, "validation", levels)}
    write_examples(data, sets, job.provenance)
    write_problem(problem, task.problem(), job.provenance)


if __name__ == "__main__":
    run_stage(make_train_data)
