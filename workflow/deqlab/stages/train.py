"""Train one network: a pretrained stack, a trial of the search, or a variant."""

import shutil
from pathlib import Path

from deqlab.analysis.scoring import mean_scores
from deqlab.experiments.shift.jobs import Train
from deqlab.experiments.shift.tables import COSTS, CURVES
from deqlab.io.files import read_json, write_json
from deqlab.io.tables import Row, write_table
from deqlab.io.tensors import read_header, read_tensors
from deqlab.models.checks.repeatable import check_same_outputs
from deqlab.models.network import Network
from deqlab.models.passes import depth_of_a_segment
from deqlab.models.storage import Blueprint, load_network, save_network
from deqlab.seeding import seed_globals
from deqlab.stages.device import Worker, run_on_device
from deqlab.stages.job import Job
from deqlab.stages.support.outcome import judge_model
from deqlab.stages.support.problem_file import read_preparation, read_problem
from deqlab.tasks.examples import Examples, read_examples
from deqlab.tasks.task import Task, build_task
from deqlab.training.batches import count_updates, rows_of_levels
from deqlab.training.checkpoint import Snapshots
from deqlab.training.costs import testing_costs, training_costs
from deqlab.training.loop import Progress, fit, tensorboard_events
from deqlab.training.measuring import Validation, cheap_size
from deqlab.training.objective import task_objective
from deqlab.training.recipe import LOOP_SCALARS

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
    costs: Path | None,
) -> None:
    """`start` is a pretrained model, `depth` the outcome of the DEQ that sets the depth, and `choice` the search's."""
    settings = job.settings.at(read_json(choice)["point"] if choice else {})
    seed, training = settings.seed, settings.train
    task, sets = build_task(settings.task), read_examples(data)
    segments = training.segments_in_testing()
    policy = settings.policy | ({"depth": depth_of_a_segment(read_json(depth)["depth"], segments)} if depth else {})
    # A variant's own pretraining has the shared stack's iteration, but its own segments.
    iteration = {**settings.iteration, "segments": segments}
    blueprint = Blueprint(read_problem(problem), settings.cell, policy, iteration)
    network = blueprint.initialise(seed)
    if start:
        network.start_from(read_tensors(start)[0])
    network.to(worker.device)

    snapshot_store = Snapshots(network, settings.snapshots, job.checkpoints)
    if not snapshot_store.are_whole():
        shutil.rmtree(job.checkpoints)
    earlier = {"pretraining diverged": start_outcome, "the DEQ that sets its depth diverged": depth}
    reasons = {cause: read_json(path)["reason"] for cause, path in earlier.items() if path}
    inherited = [f"{cause}: {reason}" for cause, reason in reasons.items() if reason]
    if inherited:
        progress = Progress(divergence=inherited[0])
    else:
        counts = read_header(data).get("level_counts")
        with tensorboard_events(job.run_folder / "tensorboard" / job.name) as on_curve:
            progress = fit(
                network,
                task_objective(network, task, training),
                sets["train"],
                training,
                seed,
                worker.checkpoint("train"),
                on_step=snapshot_store if settings.snapshots else None,
                level_rows=rows_of_levels(counts, settings.level_order) if counts else None,
                validation=_validation(network, task, sets, settings),
                on_curve=on_curve,
                on_step_is_due=snapshot_store.is_due,
                measures_costs=True,
            )

    # A job that resumes after its last update has not drawn what an unbroken one has.
    seed_globals("scoring", seed)
    result = judge_model(network, task, sets["validation"], training.batch_size, progress.divergence)
    result |= {"updates": progress.step, "kept_update": progress.kept_update, "n_train": len(sets["train"])}
    print(result)
    save_network(model, network, blueprint, {**job.provenance, **read_preparation(problem), "status": result["status"]})
    if result["status"] == "ok":
        batch = task.collate(sets["validation"][: min(_COMPARED_EXAMPLES, training.batch_size)].to(worker.device))
        check_same_outputs(network, load_network(model).to(worker.device), batch.inputs)
    spent = training_costs(progress.spending, read_json(start_outcome).get("costs", {}) if start_outcome else None)
    if costs:
        is_usable = result["status"] == "ok"
        tested = testing_costs(network, task, sets["validation"], training.batch_size) if is_usable else {}
        write_table(costs, COSTS.of([COSTS.pick({**job.labels, **spent, **tested})]), job.provenance)
    else:
        result["costs"] = spent
    job.write_rows(curves, CURVES, map(_curve_row, progress.curve), seed=seed)
    if snapshots:
        snapshot_store.write(snapshots, job.provenance)
    write_json(outcome, {**result, **job.provenance})


def _validation(network: Network, task: Task, sets: dict[str, Examples], settings: Train) -> Validation | None:
    if not settings.validations:
        return None
    batch_size, (updates, _) = settings.train.batch_size, count_updates(settings.train, len(sets["train"]))

    def score(examples: Examples) -> dict[str, float]:
        scores = mean_scores(network, task, examples, batch_size)
        return {name: value for name, value in scores.items() if name not in ("diverged", "state_norm")}

    if settings.train.keys_that_need_validation():
        # A choice is worth all the examples.
        size = settings.validation_examples or len(sets["validation"])
        return Validation(network, score, sets["validation"], settings.validations, size, task.headline())
    size = settings.validation_examples or cheap_size(settings.validations, updates * batch_size)
    return Validation(network, score, sets["validation"], settings.validations, size)


def _curve_row(point: dict[str, float]) -> Row:
    """A recipe's scalars and a task's further scores have no columns of their own, and go into two lists."""
    columns = (*LOOP_SCALARS, "validation_loss", "validation_accuracy")
    row: Row = {name: point[name] for name in columns if name in point}
    others = sorted(point.keys() - row.keys())
    if others:
        row |= {"scalar_names": others, "scalar_values": [point[name] for name in others]}
    return row


if __name__ == "__main__":
    run_on_device(train)
