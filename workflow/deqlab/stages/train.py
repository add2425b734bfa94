"""Train one network: a pretrained stack, a trial of the search, or a variant."""

import math
from typing import Any

from deqlab.analysis.scoring import mean_scores
from deqlab.config.job import Job
from deqlab.config.training import Training
from deqlab.io.files import read_json, write_json
from deqlab.io.tensors import read_tensors
from deqlab.models.storage import Blueprint, save_network
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job_files import read_problem, write_rows
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task
from deqlab.training.loop import Progress, fit
from deqlab.training.objective import task_objective

_INHERITED_DIVERGENCE = {"start": "pretraining diverged", "depth": "the DEQ that sets its depth diverged"}


def train(job: Job, worker: Worker) -> None:
    settings, seed = job.settings, job.settings["seed"]
    task, data = build_task(settings["task"]), read_examples(job.input("data", "data"))
    chosen = read_json(job.input("choice", "choice"))["point"] if "choice" in job.upstream else {}
    training = Training(**settings["train"] | chosen)
    earlier = {role: read_json(job.input(role, "outcome")) for role in _INHERITED_DIVERGENCE if role in job.upstream}
    inherited = [f"{_INHERITED_DIVERGENCE[role]}: {was['reason']}" for role, was in earlier.items() if was["reason"]]
    policy = dict(settings["policy"])
    if "depth" in earlier:
        policy["depth"] = earlier["depth"]["depth"] or 1
    blueprint = Blueprint(read_problem(job), settings["cell"], policy)
    network = blueprint.initialise(seed)
    if "start" in earlier:
        network.load_state_dict(read_tensors(job.input("start", "model"))[0])
    network.to(worker.device)

    validation: dict[str, float] = {}
    if inherited:
        progress = Progress(divergence=inherited[0])
    else:
        objective = task_objective(network, task, training.penalty)
        progress = fit(network, objective, data["train"], training, seed, worker.checkpoint("train"))
    if not progress.divergence:
        validation = mean_scores(network, task, data["validation"], training.batch_size)
        if not math.isfinite(validation["loss"]) or validation["diverged"] == 1:
            progress.divergence, validation = "the validation loss was not finite", {}

    outcome: dict[str, Any] = {
        "status": "diverged" if progress.divergence else "ok",
        "reason": progress.divergence or "",
        # For a DEQ, its mean iteration count: what `depth: auto` means.
        "depth": round(validation["iterations"]) if validation else None,
        "updates": progress.step,
        "n_params": sum(weight.numel() for weight in network.parameters()),
        "n_train": len(data["train"]),
        "validation": validation,
    }
    print(outcome)
    save_network(job.outputs["model"], network, blueprint, job.provenance | {"status": outcome["status"]})
    write_rows(job, "curves", progress.curve, phase=job.rule, seed=seed)
    write_json(job.outputs["outcome"], outcome | job.provenance)


if __name__ == "__main__":
    run_on_device("train", train)
