"""Measure one seed's generalization gaps, for random and for trained weights."""

from deqlab.bounds.gaps import GapStudy
from deqlab.config.job import Job
from deqlab.config.training import Training
from deqlab.core.errors import InputError
from deqlab.models.network import Network
from deqlab.models.storage import Blueprint
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job_files import read_problem, remembered, write_rows
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task


def measure_gaps(job: Job, worker: Worker) -> None:
    settings, data = job.settings, read_examples(job.input("data", "data"))
    sizes, training = settings["n_samples"], Training(**settings["train"])
    # The preflight cannot count examples that are yet to be downloaded.
    if max(sizes) > len(data["train"]):
        raise InputError(f"experiments.bounds.n_samples: there are only {len(data['train'])} training examples")
    study = GapStudy(
        build_task(settings["task"]), data["train"], data["test"], settings["seed"], settings["batch_size"]
    )
    blueprint = Blueprint(read_problem(job), settings["cell"], settings["policy"])

    def fresh() -> Network:
        return blueprint.initialise(settings["seed"]).to(worker.device).eval()

    def trained(size: int) -> dict[str, float]:
        name = f"n{size}"
        return remembered(job, name, lambda: study.trained_gap(fresh(), size, training, worker.checkpoint(name)))

    rows = [row | {"weights": "random"} for row in study.random_gaps(fresh(), sizes, settings["subsamples"])]
    rows += [trained(size) | {"weights": "trained"} for size in sizes]
    write_rows(job, "gaps", rows, n_held_out=len(data["test"]))


if __name__ == "__main__":
    run_on_device("gaps", measure_gaps)
