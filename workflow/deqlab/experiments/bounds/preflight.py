"""The preflight of the `bounds` experiment."""

from collections.abc import Mapping
from typing import Any

import torch

from deqlab.bounds.assumptions import obstacle, stream_obstacle
from deqlab.bounds.certificate import check_labels
from deqlab.bounds.constants import checked_constants
from deqlab.bounds.randomised import check_randomised
from deqlab.bounds.streaming import Stream
from deqlab.experiments.preflight import Inspection
from deqlab.models.admm import check_quadratic
from deqlab.models.ball import BallCell
from deqlab.models.cell import Cell, build_cell
from deqlab.models.checks.repeatable import check_repeatable
from deqlab.models.storage import Blueprint
from deqlab.tasks.checks import Seen, describe_overlap
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task, unshifted_examples
from deqlab.training.objective import import_extra_loss

_TWO_STEPS = {"class": "deqlab.models.unrolled:FixedDepth", "depth": 2}


def check(inspection: Inspection) -> None:
    for key, path in inspection.request["losses"].items():
        with inspection.blame(f"{key}.extra_loss"):
            import_extra_loss(path)
    _check_pairs(inspection, inspection.request, [])
    for key, group in inspection.request["further"].items():
        _check_pairs(inspection, group, [key])


def _check_pairs(inspection: Inspection, group: Mapping[str, Any], place: list[str]) -> None:
    """`place` is where the group's `datasets` and `architectures` stand in the experiment's settings."""
    cells, prefix = {}, "".join(f"{key}." for key in place)
    for name, component in group["architectures"].items():
        if completed := inspection.cell_options(f"{prefix}architectures.{name}", component, BallCell):
            inspection.complete([*place, "architectures", name], completed)
            cells[name] = completed
    for dataset, component in group["datasets"].items():
        key, name = f"{prefix}datasets.{dataset}", f"bounds/{dataset}"
        if task := inspection.task(key, name, component):
            inspection.complete([*place, "datasets", dataset], inspection.answer["tasks"][name]["component"])
            batch = None
            with inspection.blame(key):
                batch = inspection.batch(key, key, name, task, task.unshifted_level(), shifted=False)
            sets = _examples(inspection, key, name, task, batch) if batch else []
            with inspection.blame(key):
                task.input_bound()
            for architecture, completed in cells.items():
                cell_key = f"{prefix}architectures.{architecture}"
                cell = inspection.cell(cell_key, completed, task.problem(), f"on {key}, ")
                if cell and batch:
                    inspection.try_cell(cell_key, key, cell, task, {key: batch})
                if not inspection.answer["mistakes"]:
                    with inspection.blame(cell_key, f"on {key}, "):
                        _check_assumptions(inspection, name, task, sets, architecture, completed, cell)
            with inspection.blame(key):
                for examples in sets if dataset in inspection.request["certified"] else ():
                    if task.problem().kind == "classification":
                        check_labels(task.collate(examples).targets, task.problem().n_outputs)
            if batch and not place:
                _check_certified_cells(inspection, dataset, task, batch)
                _check_sizes(inspection, dataset, task, cells)
            if batch and dataset in inspection.request["streamed"] and not inspection.answer["mistakes"]:
                _check_streamed(inspection, key, task, cells)


def _examples(inspection: Inspection, key: str, name: str, task: Task, probe: Examples) -> list[Examples]:
    """Return what the assumptions are checked on before any job starts. The jobs check them on all examples."""
    with inspection.blame(key):
        if inspection.has_unknown_data(name, task):
            train, test = unshifted_examples(task)
            inspection.fingerprint(name, task, "train unshifted", lambda: train)
            inspection.fingerprint(name, task, "test unshifted", lambda: test)
            if train.groups is not None and len(train.groups.unique()) < len(train):
                raise ValueError("a bound needs independent examples, and the task's `groups` say that these are not")
            level, overlap = task.unshifted_level(), Seen([train]).overlap(test)
            inspection.note(name, describe_overlap({level: overlap}))
            return [train, test]
    return [probe]


def _check_assumptions(
    inspection: Inspection,
    name: str,
    task: Task,
    sets: list[Examples],
    architecture: str,
    component: Mapping[str, Any],
    cell: Cell | None,
) -> None:
    """`cell` is None if it is too large to try here."""
    problem = task.problem()
    with torch.device("meta"):
        outline = build_cell(component, problem)
    assert isinstance(outline, BallCell)
    if reason := obstacle(outline, task):
        inspection.answer["tasks"][name].setdefault("uncertified", []).append(architecture)
        inspection.note(name, f"No certified bound for {architecture}, since {reason}.")
    if isinstance(cell, BallCell):
        checked_constants(cell, task.input_bound(), task, sets)
        check_repeatable(Blueprint(problem, component, _TWO_STEPS), task.collate(sets[0][:2]).inputs)


def _check_certified_cells(inspection: Inspection, dataset: str, task: Task, batch: Examples) -> None:
    for name, own in inspection.request["certified_cells"].items():
        key, place = f"certificates.{name}.cell", f"datasets.{dataset}"
        if own["dataset"] != dataset or not (completed := inspection.cell_options(key, own["cell"])):
            continue
        cell = inspection.cell(key, completed, task.problem(), f"on {place}, ")
        if cell and inspection.try_cell(key, place, cell, task, {place: batch}) is not None:
            with inspection.blame(key):
                inputs = task.collate(batch).inputs
                check_repeatable(Blueprint(task.problem(), completed, _TWO_STEPS), inputs)
                check_randomised(cell, inputs)


def _check_streamed(inspection: Inspection, key: str, task: Task, cells: Mapping[str, Any]) -> None:
    with inspection.blame("streamed", f"on {key}, "):
        if reason := stream_obstacle(task):
            raise ValueError(reason)
        first, again, second = (Stream(task, 0).chunk(index) for index in (0, 0, 1))
        if not torch.equal(first.inputs, again.inputs) or torch.equal(first.inputs, second.inputs):
            raise ValueError("fresh_examples() must draw from the generator that it is given, and from no other")
        stored = task.probe_batch(0.0)
        if (first.inputs.shape[1:], first.targets.shape[1:]) != (stored.inputs.shape[1:], stored.targets.shape[1:]):
            raise ValueError("fresh_examples() must give examples of the shape of those of examples()")
        for name, component in cells.items():
            cell = build_cell(component, task.problem())
            assert isinstance(cell, BallCell)
            if reason := obstacle(cell, task):
                raise ValueError(f"architectures.{name} can have no certified risk, since {reason}")
            if inspection.request["admm"]:
                with inspection.blame("streamed.admm_steps", f"for architectures.{name}, "):
                    check_quadratic(cell)


def _check_sizes(inspection: Inspection, dataset: str, task: Task, cells: Mapping[str, Any]) -> None:
    request, problem, key = inspection.request, task.problem(), f"datasets.{dataset}"
    with inspection.blame(key):
        if dataset in request["certified"] and problem.kind != "classification":
            raise ValueError("a certificate needs a classification task")
        if dataset in request["of_images"] and len(problem.input_shape) != 3:
            raise ValueError("a convolutional certificate, or one on edge features, needs an image classification task")
        if dataset in request["convolved"] and min(problem.input_shape[1:]) < 4:
            raise ValueError("a convolutional certificate needs images of at least 4 × 4 pixels")
    with inspection.blame("n_samples"):
        counted = not inspection.answer["tasks"][f"bounds/{dataset}"]["download"]
        if counted and request["max_samples"] > task.train_count():
            raise ValueError(f"{key} has only {task.train_count()} training examples")
    for name, radii in request["radii"].items() if problem.kind == "tomography" else ():
        for radius in radii if name in cells else ():
            with (
                inspection.blame(f"architectures.{name}", f"at reconstruction radius {radius:g}, "),
                torch.device("meta"),
            ):
                build_cell(cells[name] | {"radius": radius}, problem)
