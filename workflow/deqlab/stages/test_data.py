"""Make an experiment's test data at every level, and keep a few pictures of it for the report."""

from pathlib import Path

from deqlab.experiments.shift.jobs import TestData
from deqlab.experiments.shift.levels import columns
from deqlab.experiments.shift.tables import SAMPLES
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage
from deqlab.tasks.duplicates import with_copies_grouped
from deqlab.tasks.examples import write_examples
from deqlab.tasks.task import build_task, seeded_examples

_PICTURES = 3


def make_test_data(job: Job[TestData], *, data: Path, samples: Path | None) -> None:
    task = build_task(job.settings.task)
    sets = with_copies_grouped({level: seeded_examples(task, "test", level) for level in job.settings.levels})
    write_examples(data, {str(level): examples for level, examples in sets.items()}, job.provenance)
    if samples:
        rows = []
        for level, examples in sets.items():
            for index, picture in enumerate(map(task.picture, task.collate(examples[:_PICTURES]).inputs)):
                if picture is not None:
                    pixels = {"shape": list(picture.shape), "pixels": picture.flatten().tolist()}
                    rows.append(columns(level, job.settings.domains) | {"example": index, **pixels})
        job.write_rows(samples, SAMPLES, rows)


if __name__ == "__main__":
    run_stage(make_test_data)
