"""Pick a variant's point of the grid: the best validation accuracy, then the lowest loss."""

import json
import math
from pathlib import Path

from deqlab.analysis.scoring import mean_scores
from deqlab.experiments.shift.jobs import Choose
from deqlab.experiments.shift.search import point_of
from deqlab.experiments.shift.tables import SEARCH
from deqlab.io.files import read_json, write_json
from deqlab.io.tables import Row
from deqlab.models.storage import load_network
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task


def choose(job: Job[Choose], worker: Worker, *, data: Path, choice: Path, search: Path) -> None:
    """The trials are scored here, so that a change to the scores repeats none of them."""
    task, validation, rows = build_task(job.settings.task), read_examples(data)["validation"], []
    for trial in job.upstream.values():
        model, outcome = (trial.output(job.run_folder, name) for name in ("model.safetensors", "outcome.json"))
        if model and outcome:
            training = trial.settings["train"]
            further = json.dumps(job.settings.further.get(trial.job.rpartition("/")[2], {}))
            row: Row = SEARCH.pick(training) | {
                "further": further,
                "seed": trial.settings["seed"],
                "status": read_json(outcome)["status"],
            }
            if row["status"] == "ok":
                scores = mean_scores(load_network(model).to(worker.device), task, validation, training["batch_size"])
                row |= SEARCH.pick({f"validation_{name}": value for name, value in scores.items()})
            rows.append(row)
    best = best_trial(rows)
    job.write_rows(search, SEARCH, (row | {"chosen": row is best} for row in rows))
    # Nothing but the point, so that the same choice gives the same bytes.
    write_json(choice, {"point": point_of(best, job.settings.keys)})


def best_trial(rows: list[Row]) -> Row:
    """The loss still tells apart trials that get every example right. One that diverged has neither score."""
    return max(rows, key=lambda row: (row.get("validation_accuracy", -1), -row.get("validation_loss", math.inf)))


if __name__ == "__main__":
    run_on_device(choose)
