"""Make a data set of the `bounds` experiment: a training pool and a held-out set, without shift."""

from deqlab.config.job import Job
from deqlab.stages.job_files import write_problem
from deqlab.stages.runner import run_stage
from deqlab.tasks.examples import write_examples
from deqlab.tasks.task import build_task


def make_bounds_data(job: Job) -> None:
    task = build_task(job.settings["task"])
    sets = {"train": task.examples("train", 0), "test": task.examples("test", 0)}
    write_examples(job.outputs["data"], sets, job.provenance)
    write_problem(job, task.problem(), input_bound=task.input_bound())


if __name__ == "__main__":
    run_stage("bounds_data", make_bounds_data)
