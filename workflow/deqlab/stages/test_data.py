"""Make an experiment's test data at every level, and keep a few pictures of it for the report."""

from deqlab.config.job import Job
from deqlab.stages.job_files import write_rows
from deqlab.stages.runner import run_stage
from deqlab.tasks.examples import write_examples
from deqlab.tasks.task import build_task

_PICTURES = 3


def make_test_data(job: Job) -> None:
    task = build_task(job.settings["task"])
    sets = {level: task.examples("test", level) for level in job.settings["levels"]}
    write_examples(job.outputs["data"], {str(level): examples for level, examples in sets.items()}, job.provenance)
    rows = [
        {"level": level, "example": index, "shape": list(picture.shape), "pixels": picture.flatten().tolist()}
        for level, examples in sets.items()
        for index, inputs in enumerate(examples.inputs[:_PICTURES])
        if (picture := task.picture(inputs)) is not None
    ]
    write_rows(job, "samples", rows)


if __name__ == "__main__":
    run_stage("test_data", make_test_data)
