"""Train one seed's network on the start of a streamed sample, and certify its risk from all of that sample."""

from pathlib import Path
from typing import Any

import torch

from deqlab.bounds.constants import ball_cell, check_trained, checked_constants
from deqlab.bounds.streaming import Stream, certified_risks
from deqlab.core.errors import InputError
from deqlab.experiments.bounds.jobs import Streaming
from deqlab.experiments.bounds.tables import RISKS
from deqlab.io.files import read_json
from deqlab.models.admm import Admm, check_quadratic
from deqlab.models.storage import Blueprint, save_network
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.problem_file import read_problem
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task
from deqlab.training.loop import fit
from deqlab.training.objective import task_objective


def certify_risk(job: Job[Streaming], worker: Worker, *, data: Path, problem: Path, risks: Path, model: Path) -> None:
    settings, task = job.settings, build_task(job.settings.task)
    blueprint = Blueprint(read_problem(problem), settings.cell, settings.policy)
    stream, c_data = Stream(task, settings.seed), read_json(problem)["input_bound"]
    train, held_out = stream.first(settings.train_size), read_examples(data)["test"]
    constants = checked_constants(ball_cell(blueprint.build().to(worker.device)), c_data, task, [train, held_out])
    assert constants, "the preflight refuses a pair that has none"
    network = blueprint.initialise(settings.seed).to(worker.device)

    def trained() -> dict[str, Any]:
        objective = task_objective(network, task, settings.train)
        progress = fit(network, objective, train, settings.train, settings.seed, worker.checkpoint("weights"))
        if progress.divergence:
            raise InputError(f"experiments.bounds.streamed.train: {progress.divergence}. Lower the learning rate.")
        return {name: tensor.tolist() for name, tensor in network.state_dict().items()}

    weights = job.remembered("weights", trained)
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    check_trained(network.eval(), c_data, task, train)
    if isinstance(network.policy, Admm):
        check_quadratic(network.cell)
    rows = certified_risks(
        network, stream, settings.n_samples, held_out, constants, settings.delta, worker.checkpoint("stream")
    )
    save_network(model, network, blueprint, job.provenance)
    job.write_rows(risks, RISKS, rows, n_train=len(train), delta=settings.delta)


if __name__ == "__main__":
    run_on_device(certify_risk)
