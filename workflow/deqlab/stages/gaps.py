"""Measure one seed's generalization gaps, for random and for trained weights."""

from functools import partial
from pathlib import Path

from deqlab.bounds.constants import check_trained
from deqlab.bounds.gaps import GapStudy
from deqlab.core.errors import InputError
from deqlab.experiments.bounds.jobs import Gaps
from deqlab.experiments.bounds.tables import GAPS
from deqlab.io.files import read_json
from deqlab.models.network import Network
from deqlab.models.storage import Blueprint
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.problem_file import read_problem
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task


def measure_gaps(job: Job[Gaps], worker: Worker, *, data: Path, problem: Path, gaps: Path) -> None:
    settings, sets = job.settings, read_examples(data)
    sizes, training = settings.n_samples, settings.train
    # The preflight cannot count examples that are yet to be downloaded.
    if max(sizes) > len(sets["train"]):
        raise InputError(f"experiments.bounds.n_samples: there are only {len(sets['train'])} training examples")
    study = GapStudy(build_task(settings.task), sets["train"], sets["test"], settings.seed, settings.batch_size)
    blueprint = Blueprint(read_problem(problem), settings.cell, settings.policy)

    def fresh() -> Network:
        return blueprint.initialise(settings.seed).to(worker.device).eval()

    def trained(size: int) -> dict[str, float]:
        network = fresh()
        row = study.trained_gap(network, size, training, worker.checkpoint(f"n{size}"))
        check_trained(network, read_json(problem)["input_bound"], study.task, study.pool)
        return row

    rows = [row | {"weights": "random"} for row in study.random_gaps(fresh(), sizes, settings.subsamples)]
    for size in sizes:
        rows.append(GAPS.pick(job.remembered(f"n{size}", partial(trained, size))) | {"weights": "trained"})
    job.write_rows(gaps, GAPS, rows, n_held_out=len(sets["test"]))


if __name__ == "__main__":
    run_on_device(measure_gaps)
