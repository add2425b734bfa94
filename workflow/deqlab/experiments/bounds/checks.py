"""The preflight of the `bounds` experiment."""

from collections.abc import Mapping
from typing import Any

import torch

from deqlab.experiments.inspection import Inspection
from deqlab.models.ball import BallCell
from deqlab.models.cell import build_cell
from deqlab.tasks.task import Task
from deqlab.training.objective import import_extra_loss


def check(inspection: Inspection) -> None:
    for key, path in inspection.request["losses"].items():
        with inspection.blame(f"{key}.extra_loss"):
            import_extra_loss(path)
    _check_pairs(inspection, inspection.request, [])
    _check_pairs(inspection, inspection.request["untrained"], ["untrained"])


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
            batch = inspection.batch(key, key, name, task, 0.0, shifted=False)
            for architecture, completed in cells.items():
                cell_key = f"{prefix}architectures.{architecture}"
                if (cell := inspection.cell(cell_key, completed, task.problem(), f"on {key}, ")) and batch:
                    inspection.try_cell(cell_key, key, cell, task, {key: batch})
            with inspection.blame(key):
                task.input_bound()
            if not place:
                _check_sizes(inspection, dataset, task, cells)


def _check_sizes(inspection: Inspection, dataset: str, task: Task, cells: Mapping[str, Any]) -> None:
    request, problem, key = inspection.request, task.problem(), f"datasets.{dataset}"
    with inspection.blame(key):
        if dataset in request["certified"] and (problem.kind, len(problem.input_shape)) != ("classification", 3):
            raise ValueError("a certificate needs an image classification task")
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
