"""Complete a config with what only its tasks and cells know. A subprocess with torch checks them."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from deqlab.config.resolved import Resolved, TaskFacts
from deqlab.config.run import RunConfig
from deqlab.core.environment import job_environment
from deqlab.core.errors import InputError
from deqlab.core.project import SCRATCH
from deqlab.experiments.kinds import KINDS
from deqlab.io.files import read_json, write_json
from deqlab.planning.bytecode import check_bytecode_by_content
from deqlab.planning.code import code_of
from deqlab.planning.digests import Checksums, digest_of, listing_digest
from deqlab.planning.loaded import edited_files

_STAGE = "deqlab.stages.preflight"


def resolve(config: RunConfig, checksums: Checksums | None = None) -> Resolved:
    """Check every task and cell, and write their options into the config, typed and with defaults."""
    checksums = checksums or Checksums()
    settings = config.model_dump()
    requests = {name: _request(config, name, checksums) for name in config.run}
    facts: dict[str, dict[str, Any]] = {key: {} for key in ("tasks", "cells", "policies", "defaults")}
    mistakes = []
    for name, answer in _answers(requests, checksums).items():
        known = {key: TaskFacts(**found) for key, found in answer["tasks"].items()}
        mistakes += [*answer["mistakes"], *KINDS[config.kind(name)].mistakes(config, name, known)]
        for (*sections, key), component in answer["completed"]:
            section = settings["experiments"][name]
            for part in sections:
                section = section[part]
            section[key] = component
        for key, found in facts.items():
            found |= answer[key]
    if mistakes:
        raise InputError.listing(mistakes)
    weights = {path: found for request in requests.values() for path, found in request["weights"].items()}
    return Resolved.model_validate({"config": settings, "weights": weights, **facts})


def _request(config: RunConfig, name: str, checksums: Checksums) -> dict[str, Any]:
    """Return the part of the config that the experiment's checks read."""
    request = {
        "experiment": name,
        "kind": config.kind(name),
        "sources": {"mnist": config.mnist.source, "lodopab": config.lodopab.source},
        "data_dir": config.data_dir,
        "memory_mb": config.experiment(name).resources.memory_mb,
        **KINDS[config.kind(name)].to_check(config, name),
    }
    paths = request.get("weights", [])
    return request | {"weights": {path: checksums(Path(path)) if Path(path).is_file() else "" for path in paths}}


def _answers(requests: Mapping[str, dict[str, Any]], checksums: Checksums) -> dict[str, Any]:
    """Answer from the cache where the settings, code and data are unchanged, else ask the subprocess."""
    paths, answers = {}, {}
    for name, request in requests.items():
        code = code_of((_STAGE, KINDS[request["kind"]].check.path, *request["code"]))
        asked = [json.dumps(request, sort_keys=True, default=str), code.digest]
        paths[name] = SCRATCH / f"preflight-{digest_of(asked)}.json"
        with suppress(OSError, ValueError):
            cached = read_json(paths[name])
            if _still_holds(cached, checksums):
                answers[name] = cached
        if name not in answers:
            check_bytecode_by_content(code.files)
    if pending := [request for name, request in requests.items() if name not in answers]:
        for name, answer in _run_preflight(pending).items():
            for facts in _file_facts(answer):
                facts["data_digest"] = checksums.of_data(facts["files"])
                facts["listing"] = listing_digest(facts["folders"])
            # Nothing but making a user's examples again shows whether they have changed.
            if not answer["mistakes"] and not any(facts.get("fingerprints") for facts in answer["tasks"].values()):
                write_json(paths[name], answer)
            answers[name] = answer
    return {name: answers[name] for name in requests}


def _file_facts(answer: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [*answer["tasks"].values(), *answer["cells"].values()]


def _still_holds(answer: Mapping[str, Any], checksums: Checksums) -> bool:
    """A new file in a folder that an option names may be one that the task now lists."""
    if edited_files(answer["loaded"], checksums) or not all(Path(name).exists() for name in answer["loaded"]):
        return False
    return all(
        (checksums.of_data(facts["files"]), listing_digest(facts["folders"]))
        == (facts["data_digest"], facts["listing"])
        for facts in _file_facts(answer)
    )


def _run_preflight(requests: list[dict[str, Any]]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder) / "reply.json"
        process = subprocess.run(
            [sys.executable, "-m", _STAGE, str(reply)],
            input=json.dumps(requests, default=str),
            env=job_environment(),
            capture_output=True,
            text=True,
            check=False,
        )
        if not reply.exists():
            raise InputError(f"checking the tasks and cells failed with status {process.returncode}:\n{process.stderr}")
        return read_json(reply)
