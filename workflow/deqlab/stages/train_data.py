"""Make an experiment's training and validation data, mixed over its training levels."""

from pathlib import Path

from deqlab.experiments.shift.jobs import TrainData
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage
from deqlab.stages.support.problem_file import write_problem
from deqlab.tasks.examples import write_examples
from deqlab.tasks.task import build_task, counted_mixture, seeded_mixture


def make_train_data(job: Job[TrainData], *, data: Path, problem: Path) -> None:
    task, levels = build_task(job.settings.task), job.settings.levels
    train, counts = counted_mixture(task, "train", levels)
    sets = {"train": train, "validation": seeded_mixture(task, "validation", levels)}
    write_examples(data, sets, {**job.provenance, "level_counts": counts})
    write_problem(problem, task.problem(), {**job.provenance, "preparation": task.preparation()})


if __name__ == "__main__":
    run_stage(make_train_data)
