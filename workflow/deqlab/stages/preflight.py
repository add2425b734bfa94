"""Check tasks and cells before any job starts. Reads requests from stdin, and writes a JSON reply."""

import gc
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from deqlab.config.base import describe_error
from deqlab.core.errors import InputError
from deqlab.core.plugins import import_class, options_of
from deqlab.core.problem import Problem
from deqlab.engine.digests import data_digest
from deqlab.io.files import write_json
from deqlab.models.ball import BallCell
from deqlab.models.cell import Cell, build_cell, cell_options
from deqlab.models.checks import check_cell
from deqlab.tasks.examples import Examples
from deqlab.tasks.task import Task

# Float32 weights, their gradient, Adam's two moments, and as much again for temporaries.
_BYTES_PER_WEIGHT = 32
_MAX_TRIED_WEIGHTS = 5_000_000


class Preflight:
    """The checks of one experiment."""

    def __init__(self, request: Mapping[str, Any]) -> None:
        self.request = request
        self.for_bounds = "max_samples" in request

    @contextmanager
    def blame(self, key: str, context: str = "") -> Iterator[None]:
        """Turn whatever a user's code raises into one message that starts with the config key."""
        path = f"experiments.{self.request['experiment']}.{key}"
        try:
            yield
        except ValidationError as error:
            raise InputError(describe_error(error, path)) from None
        except Exception as error:
            cause = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            raise InputError(f"{path}: {context}{cause}") from None

    def answer(self) -> dict[str, Any]:
        answer: dict[str, Any] = {"tasks": {}, "cells": {}, "facts": {}}
        for key, component in self.request["cells"].items():
            with self.blame(key):
                cell = import_class(component["class"], BallCell if self.for_bounds else Cell)
                options = cell_options(cell, options_of(component)).model_dump(mode="json")
                answer["cells"][key] = {"class": component["class"], **options}
        for key, component in self.request["tasks"].items():
            with self.blame(key):
                task, download = self._build_task(component)
                answer["tasks"][key] = {"class": component["class"], **task.model_dump(mode="json")}
                files = [] if download else [str(path) for path in task.files()]
                task = task.stand_in() if download else task
                problem = task.problem()
            facts = self._try_together(key, task, problem, answer["cells"])
            answer["facts"][key] = facts | {"download": download, "files": files, "data_digest": data_digest(files)}
            if self.for_bounds:
                self._check_bounds(key, task, answer["cells"], counted=not download)
        return answer

    def _build_task(self, component: Mapping[str, Any]) -> tuple[Task, str | None]:
        """Return the task, and the data set that has to be downloaded for it."""
        kind, options = import_class(component["class"], Task), options_of(component)
        if kind.dataset:
            options.setdefault("source", self.request["sources"][kind.dataset])
            if options["source"] == "download":
                return kind(**options | {"source": str(Path(self.request["data_dir"]) / kind.dataset)}), kind.dataset
        return kind(**options), None

    def _try_together(self, key: str, task: Task, problem: Problem, cells: Mapping[str, Any]) -> dict[str, Any]:
        batches: dict[float, Examples] = {}
        for levels_key, levels in self.request["levels"].items():
            with self.blame(key if self.for_bounds else levels_key):
                batches |= {level: task.collate(task.probe_batch(level)) for level in levels}
        for cell_key, component in cells.items():
            with self.blame(cell_key, f"on {key}, " if self.for_bounds else ""):
                cell = self._build_cell(component, problem)
            if cell is None:
                continue
            for level, batch in batches.items():
                with self.blame(cell_key, f"on {key} at level {level:g}, "):
                    outputs = check_cell(cell, problem, batch.inputs)
                with self.blame(key):
                    _check_scores(task, outputs, batch, needs_accuracy=not self.for_bounds)
        with self.blame(key):
            has_pictures = task.picture(next(iter(batches.values())).inputs[0]) is not None
            return {"kind": problem.kind, "level_name": task.level_name(), "has_pictures": has_pictures}

    def _build_cell(self, component: Mapping[str, Any], problem: Problem) -> Cell | None:
        """Return the cell, or None for one that fits a job but is too large to try here."""
        # Only cells whose size grows with the square of the image are worth sizing without memory.
        sized_first = issubclass(import_class(component["class"], Cell), BallCell)
        with torch.device("meta" if sized_first else "cpu"):
            cell = build_cell(component, problem)
        weights, allowed = sum(weight.numel() for weight in cell.parameters()), self.request["memory_mb"]
        if (needed := weights * _BYTES_PER_WEIGHT // 10**6) > allowed:
            raise ValueError(
                f"its {weights:,} weights need about {needed:,} MB to train, and a job has {allowed:,} MB. "
                "Shrink the problem, or raise resources.memory_mb."
            )
        if not sized_first:
            return cell
        return build_cell(component, problem) if weights <= _MAX_TRIED_WEIGHTS else None

    def _check_bounds(self, key: str, task: Task, cells: Mapping[str, Any], counted: bool) -> None:
        problem = task.problem()
        with self.blame(key):
            task.input_bound()
            if key in self.request["certified"] and (problem.kind, len(problem.input_shape)) != ("classification", 3):
                raise ValueError("a certificate needs an image classification task")
        with self.blame("n_samples"):
            if counted and self.request["max_samples"] > task.train_count():
                raise ValueError(f"{key} has only {task.train_count()} training examples")
        for cell_key, radii in self.request["radii"].items() if problem.kind == "tomography" else ():
            for radius in radii:
                with self.blame(cell_key, f"at reconstruction radius {radius:g}, "), torch.device("meta"):
                    build_cell(cells[cell_key] | {"radius": radius}, problem)


def _check_scores(task: Task, outputs: torch.Tensor, batch: Examples, needs_accuracy: bool) -> None:
    scores = task.score(outputs, batch) | {"loss": task.loss(outputs, batch.targets)}
    if needs_accuracy and "accuracy" not in scores:
        raise ValueError("score() must return an `accuracy`")
    for name, values in scores.items():
        if values.shape != (len(batch),):
            raise ValueError(f"`{name}` must have one value per example, but has shape {tuple(values.shape)}")


def main() -> None:
    gc.freeze()
    gc.enable()
    torch.set_num_threads(1)
    try:
        reply: Any = {
            "answers": {request["experiment"]: Preflight(request).answer() for request in json.load(sys.stdin)}
        }
    except InputError as error:
        reply = {"error": str(error)}
    write_json(Path(sys.argv[1]), reply)


if __name__ == "__main__":
    main()
