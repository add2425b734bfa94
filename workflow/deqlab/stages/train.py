"""Train one network: a pretrained stack, a trial of the search, or a variant."""

import shutil
from pathlib import Path

from deqlab.core.seeding import seed_globals
from deqlab.experiments.shift.jobs import Train
from deqlab.experiments.shift.tables import CURVES
from deqlab.io.files import read_json, write_json
from deqlab.io.tensors import read_tensors
from deqlab.models.repeatable import check_same_outputs
from deqlab.models.storage import Blueprint, load_network, save_network
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.outcome import judge_model
from deqlab.stages.problem_file import read_problem
from deqlab.tasks.examples import read_examples
from deqlab.tasks.task import build_task
from deqlab.training.loop import Progress, fit
from deqlab.training.objective import task_objective
from deqlab.training.snapshots import Snapshots

_COMPARED_EXAMPLES = 16


def train(
    job: Job[Train],
    worker: Worker,
    *,
    data: Path,
    problem: Path,
    start: Path | None,
    start_outcome: Path | None,
    depth: Path | None,
    choice: Path | None,
    model: Path,
    outcome: Path,
    curves: Path,
    snapshots: Path | None,
) -> None:
    """`start` is a pretrained model, `depth` the outcome of the DEQ that sets the depth, and `choice` the search's."""
    settings, seed = job.settings, job.settings.seed
    task, sets = build_task(settings.task), read_examples(data)
    training = settings.train.model_copy(update=read_json(choice)["point"] if choice else {})
    policy = settings.policy | ({"depth": read_json(depth)["depth"] or 1} if depth else {})
    blueprint = Blueprint(read_problem(problem), settings.cell, policy, settings.iteration)
    network = blueprint.initialise(seed)
    if start:
        network.start_from(read_tensors(start)[0])
    network.to(worker.device)

    kept = Snapshots(network, settings.snapshots, job.checkpoints)
    if not kept.are_whole():
        shutil.rmtree(job.checkpoints)
    earlier = {"pretraining diverged": start_outcome, "the DEQ that sets its depth diverged": depth}
    inherited = [
        f"{cause}: {reason}" for cause, path in earlier.items() if path and (reason := read_json(path)["reason"])
    ]
    if inherited:
        progress = Progress(divergence=inherited[0])
    else:
        objective = task_objective(network, task, training)
        progress = fit(network, objective, sets["train"], training, seed, worker.checkpoint("train"), on_step=kept)

    # A job that resumes after its last update has not drawn what an unbroken one has.
    seed_globals("scoring", seed)
    result = judge_model(network, task, sets["validation"], training.batch_size, progress.divergence)
    result |= {"updates": progress.step, "n_train": len(sets["train"])}
    print(result)
    save_network(model, network, blueprint, {**job.provenance, "status": result["status"]})
    if result["status"] == "ok":
        batch = task.collate(sets["validation"][: min(_COMPARED_EXAMPLES, training.batch_size)].to(worker.device))
        check_same_outputs(network, load_network(model).to(worker.device), batch.inputs)
    job.write_rows(curves, CURVES, progress.curve, seed=seed)
    if snapshots:
        kept.write(snapshots, job.provenance)
    write_json(outcome, {**result, **job.provenance})


if __name__ == "__main__":
    run_on_device(train)
