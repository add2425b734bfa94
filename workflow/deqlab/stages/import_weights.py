"""Wrap weights that were trained elsewhere as a model, which is then evaluated like any other."""

from pathlib import Path

from deqlab.core.errors import InputError
from deqlab.experiments.shift.jobs import ImportWeights
from deqlab.experiments.shift.tables import COSTS
from deqlab.io.files import read_json, write_json
from deqlab.models.passes import depth_of_a_segment
from deqlab.models.storage import Blueprint, load_foreign_weights, save_network
from deqlab.planning.digests import checksum
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.outcome import judge_model
from deqlab.stages.support.problem_file import read_preparation, read_problem
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task
from deqlab.training.costs import testing_costs


def import_weights(
    job: Job[ImportWeights],
    worker: Worker,
    *,
    weights: Path,
    data: Path,
    problem: Path,
    depth: Path | None,
    model: Path,
    outcome: Path,
    costs: Path,
) -> None:
    settings = job.settings
    if checksum(weights) != settings.checksum:
        raise InputError(f"{weights} changed after the run started. Start the run again.")
    solved = read_json(depth) if depth else None
    segments = settings.iteration.get("segments", 1)
    policy = settings.policy | ({"depth": depth_of_a_segment(solved["depth"], segments)} if solved else {})
    blueprint = Blueprint(read_problem(problem), settings.cell, policy, settings.iteration)
    network = blueprint.initialise(settings.seed)
    load_foreign_weights(network, weights)
    network.to(worker.device).eval()
    divergence = "the DEQ that sets its depth diverged" if solved and solved["reason"] else None
    task, validation = build_task(settings.task), read_examples(data)["validation"]
    result = judge_model(network, task, validation, settings.batch_size, divergence)
    print(result)
    save_network(model, network, blueprint, {**job.provenance, **read_preparation(problem), "status": result["status"]})
    tested = testing_costs(network, task, validation, settings.batch_size) if result["status"] == "ok" else {}
    job.write_rows(costs, COSTS, [dict(tested)])
    write_json(outcome, {**result, "updates": None, "n_train": None, **job.provenance})


if __name__ == "__main__":
    run_on_device(import_weights)
