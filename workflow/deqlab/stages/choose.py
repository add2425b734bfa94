"""Pick a variant's point of the grid: the best validation accuracy, then the lowest loss."""

import math

from deqlab.config.job import Job
from deqlab.io.files import read_json, write_json
from deqlab.stages.job_files import write_rows
from deqlab.stages.runner import run_stage


def choose(job: Job) -> None:
    rows = []
    for trial in job.upstream.values():
        outcome = read_json(trial.outputs["outcome"])
        scores = {f"validation_{name}": value for name, value in outcome["validation"].items()}
        rows.append(trial.settings["train"] | scores | {"seed": trial.settings["seed"], "status": outcome["status"]})
    best = max(rows, key=lambda row: (row.get("validation_accuracy", -1), -row.get("validation_loss", math.inf)))
    write_rows(job, "search", (row | {"chosen": row is best} for row in rows))
    write_json(job.outputs["choice"], {"point": {key: best[key] for key in job.settings["keys"]}, **job.provenance})


if __name__ == "__main__":
    run_stage("choose", choose)
