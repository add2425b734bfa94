"""Make an experiment's training and validation data, mixed over its training levels."""

from deqlab.config.job import Job
from deqlab.stages.job_files import write_problem
from deqlab.stages.runner import run_stage
from deqlab.tasks.examples import write_examples
from deqlab.tasks.task import build_task


def make_train_data(job: Job) -> None:
    task, levels = build_task(job.settings["task"]), job.settings["levels"]
    sets = {"train": task.mixture("train", levels), "validation": task.mixture("validation", levels)}
    write_examples(job.outputs["data"], sets, job.provenance)
    write_problem(job, task.problem())


if __name__ == "__main__":
    run_stage("train_data", make_train_data)
