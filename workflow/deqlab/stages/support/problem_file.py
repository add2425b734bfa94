"""The file in which a data job tells later jobs the shapes of its task, and how its inputs were prepared."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from deqlab.io.files import read_json, write_json
from deqlab.problem import Problem


def write_problem(path: Path, problem: Problem, more: Mapping[str, Any]) -> None:
    write_json(path, {"problem": asdict(problem), **more})


def read_problem(path: Path) -> Problem:
    return Problem.from_json(read_json(path)["problem"])


def read_preparation(path: Path) -> dict[str, Any]:
    """Return the entry `preparation`, if there is one, for a model's header."""
    return {key: value for key, value in read_json(path).items() if key == "preparation"}
