"""Complete a config with what only its tasks and cells know, and freeze it for the run's jobs."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from deqlab.config.departures import departures
from deqlab.config.run import BOUNDS, RunConfig
from deqlab.core.errors import InputError
from deqlab.core.project import IMPORT_ROOT, SCRATCH
from deqlab.engine.digests import code_digest, data_digest, digest_of
from deqlab.io.files import read_json, write_json

_VARIABLE = "DEQLAB_RUN"
_PREFLIGHT = "deqlab.stages.preflight"


class TaskFacts(BaseModel):
    """What the preflight learnt about a task."""

    kind: str
    level_name: str
    has_pictures: bool
    download: str | None
    data_digest: str


class Resolved(BaseModel):
    """A run as its controller saw it at start-up.

    Jobs get this through the environment, so an edit while they are queued cannot change them.
    `facts` is keyed by experiment, or by `bounds/<dataset>`. `missing` lists the unfinished jobs
    that a partial report leaves out.
    """

    config: RunConfig
    facts: dict[str, TaskFacts]
    departures: list[tuple[str, str, str]]
    code: dict[str, str] = {}
    missing: list[str] = []

    def export(self) -> None:
        os.environ[_VARIABLE] = self.model_dump_json()

    @staticmethod
    def inherited() -> "Resolved | None":
        return Resolved.model_validate_json(os.environ[_VARIABLE]) if _VARIABLE in os.environ else None


def modules_of(components: Iterable[Mapping[str, Any]]) -> list[str]:
    return [component["class"].partition(":")[0] for component in components]


def resolve(config: RunConfig) -> Resolved:
    """Check every task and cell, and write their options into the config, typed and with defaults."""
    requests = {name: _request(config, name) for name in config.run}
    answers = _answers(requests)
    settings = config.model_dump()
    facts: dict[str, Any] = {}
    for name, answer in answers.items():
        section = settings["experiments"][name]
        if name == BOUNDS:
            for path, component in (answer["tasks"] | answer["cells"]).items():
                group, _, key = path.partition(".")
                section[group][key] = component
            facts |= {key.replace("datasets.", f"{BOUNDS}/", 1): found for key, found in answer["facts"].items()}
        else:
            section |= answer["tasks"] | answer["cells"]
            facts[name] = answer["facts"]["task"]
    complete = RunConfig.model_validate(settings)
    return Resolved(config=complete, facts=facts, departures=departures(complete))


def _request(config: RunConfig, name: str) -> dict[str, Any]:
    """Return the part of the config that the preflight reads. Its keys are paths below the experiment."""
    request: dict[str, Any] = {
        "experiment": name,
        "sources": {"mnist": config.mnist.source, "lodopab": config.lodopab.source},
        "data_dir": config.data_dir,
        "memory_mb": config.experiment(name).resources.memory_mb,
    }
    if name != BOUNDS:
        experiment = config.shift_experiments[name]
        others = set(experiment.all_levels()) - {*experiment.train_levels, *experiment.test_levels}
        levels = {
            "train_levels": experiment.train_levels,
            "test_levels": experiment.test_levels,
            "gram": sorted(others),
        }
        return request | {"tasks": {"task": experiment.task}, "cells": {"cell": experiment.cell}, "levels": levels}
    bounds = config.experiments.bounds
    radii = bounds.reconstruction.radii if bounds.reconstruction else {}
    return request | {
        "tasks": {f"datasets.{key}": task for key, task in bounds.datasets.items()},
        "cells": {f"architectures.{key}": cell for key, cell in bounds.architectures.items()},
        "levels": {"datasets": [0]},
        "max_samples": max(bounds.n_samples),
        "certified": sorted({f"datasets.{entry.dataset}" for entry in bounds.certificates.values()}),
        "radii": {f"architectures.{key}": values for key, values in radii.items()},
    }


def _answers(requests: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Answer from the cache where the settings, code and data are unchanged, else ask the preflight."""
    paths, answers = {}, {}
    for name, request in requests.items():
        code = code_digest([_PREFLIGHT, *modules_of([*request["tasks"].values(), *request["cells"].values()])])
        paths[name] = SCRATCH / f"preflight-{digest_of([json.dumps(request, sort_keys=True, default=str), code])}.json"
        if paths[name].exists():
            cached = read_json(paths[name])
            if all(data_digest(facts["files"]) == facts["data_digest"] for facts in cached["facts"].values()):
                answers[name] = cached
    if pending := [request for name, request in requests.items() if name not in answers]:
        for name, answer in _run_preflight(pending).items():
            write_json(paths[name], answer)
            answers[name] = answer
    return answers


def job_environment() -> dict[str, str]:
    """Return the variables with which `python -m deqlab...` finds this Python and this package."""
    paths = {"PATH": str(Path(sys.executable).parent), "PYTHONPATH": str(IMPORT_ROOT)}
    return {name: os.pathsep.join(filter(None, [first, os.environ.get(name)])) for name, first in paths.items()}


def _run_preflight(requests: list[dict[str, Any]]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder) / "reply.json"
        process = subprocess.run(
            [sys.executable, "-m", _PREFLIGHT, str(reply)],
            input=json.dumps(requests, default=str),
            env=os.environ | job_environment(),
            capture_output=True,
            text=True,
            check=False,
        )
        if not reply.exists():
            raise InputError(f"checking the tasks and cells failed with status {process.returncode}:\n{process.stderr}")
        content = read_json(reply)
    if "error" in content:
        raise InputError(content["error"])
    return content["answers"]
