"""Complete a config with what only its tasks and cells know. A subprocess with torch checks them."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from deqlab.config.base import IMPORT_PATH
from deqlab.core.environment import THREAD_VARIABLES, job_environment
from deqlab.core.errors import InputError
from deqlab.core.project import SCRATCH
from deqlab.experiments.run_config import BOUNDS, Facts, PreflightResult, Resolved, RunConfig
from deqlab.experiments.shift.study import weights_path
from deqlab.io.files import read_json, write_json
from deqlab.planning.code import check_bytecode_by_content, code_of
from deqlab.planning.digests import Checksums, digest_of, listing_digest
from deqlab.planning.loaded import edited_files

_STAGE = "deqlab.stages.preflight"
# The keys of an experiment that the subprocess does not read, so that its cached result outlasts a change to them.
_NOT_READ: dict[str, Any] = {
    **dict.fromkeys(["title", "seeds", "seeds_so_far", "hypotheses", "primary", "paper_claims", "min_accuracy"], True),
    **dict.fromkeys(["search", "probes", "budgets", "budget_solvers", "snapshots", "eval_batch_size"], True),
    **dict.fromkeys(
        ["question", "supersedes", "validation_examples", "subsamples", "delta", "curves", "estimation"], True
    ),
    "gram": {"definition", "both_definitions", "orders", "train_examples", "test_examples"},
    "resources": {"train_minutes", "other_minutes", "gpus"},
}
_KEYS_OF_CODE = ("class", "policy", "optimizer", "extra_loss", "make")


def resolve(config: RunConfig, checksums: Checksums | None = None) -> Resolved:
    """Check every task and cell, and write their options into the config, typed and with defaults."""
    checksums = checksums or Checksums()
    settings, facts, mistakes = config.model_dump(), Facts(), []
    for name, result in _results(config, checksums).items():
        mistakes += result.mistakes
        if name != BOUNDS:
            mistakes += config.shift_experiments[name].mistakes_given_tasks(name, config.variants, result.tasks)
        for (*sections, key), component in result.completed:
            section = settings["experiments"][name]
            for part in sections:
                section = section[part]
            section[key] = component
        facts.tasks |= result.tasks
        facts.cells |= result.cells
        facts.policies |= result.policies
        facts.defaults |= result.defaults
        facts.call_flops |= result.call_flops
        facts.gpu_mistakes |= result.gpu_mistakes
    if mistakes:
        raise InputError.listing(mistakes)
    weights = {path: digest for name in config.run for path, digest in _weights(config, name, checksums).items()}
    return Resolved(config=RunConfig.model_validate(settings), weights=weights, **dict(facts))


def _results(config: RunConfig, checksums: Checksums) -> dict[str, PreflightResult]:
    """Take an experiment's result from the cache if its settings, code and data are unchanged, and else check it."""
    results, pending = {}, {}
    for name in config.run:
        settings = _settings_read(config, name)
        code = code_of((_STAGE, *sorted({*_named_code(settings), *settings.get("metrics", {}).values()})))
        key = [name, json.dumps(settings, sort_keys=True, default=str), _weights(config, name, checksums), code.digest]
        cache = SCRATCH / f"preflight-{digest_of(key)}.json"
        cached = _read_cache(cache, checksums)
        if cached:
            results[name] = cached
        else:
            pending[name] = cache
            check_bytecode_by_content(code.files)
    for name, result in _run_preflight(config, list(pending)).items() if pending else ():
        for facts in (*result.tasks.values(), *result.cells.values()):
            facts.data_digest = checksums.of_data(facts.files)
        result.listing = listing_digest(result.folders)
        # Nothing but making a user's examples again shows whether they have changed.
        if not result.mistakes and not any(facts.fingerprints for facts in result.tasks.values()):
            write_json(pending[name], result.model_dump())
        results[name] = result
    return {name: results[name] for name in config.run}


def _settings_read(config: RunConfig, name: str) -> dict[str, Any]:
    """Return the part of the config that the checks of one experiment depend on."""
    settings = config.experiment(name).model_dump(exclude=_NOT_READ)
    if name != BOUNDS:
        experiment = config.shift_experiments[name]
        if experiment.precision != "float32":
            settings["solver_of_probes"] = experiment.solves_every_cell() and config.variants["deq"].solver
        variants = experiment.variants_to_check(config.variants)
        settings["variants"] = {key: variant.model_dump(exclude={"label"}) for key, variant in variants.items()}
    return settings | config.model_dump(include={"mnist", "lodopab", "data_dir"})


def _named_code(settings: Mapping[str, Any]) -> Iterator[str]:
    """Yield the import paths among the settings, except torch's."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _named_code(value)
        elif key in _KEYS_OF_CODE and re.fullmatch(IMPORT_PATH, str(value)) and not value.startswith("torch."):
            yield value


def _weights(config: RunConfig, name: str, checksums: Checksums) -> dict[str, str]:
    """Return the checksum of each file of weights that an experiment imports. The subprocess refuses a missing one."""
    if name == BOUNDS:
        return {}
    experiment = config.shift_experiments[name]
    imported = (variant for variant in experiment.variants_to_check(config.variants).values() if variant.weights)
    paths = [weights_path(variant, seed) for variant in imported for seed in experiment.running_seeds()]
    return {path: checksums(Path(path)) if Path(path).is_file() else "" for path in paths}


def _read_cache(path: Path, checksums: Checksums) -> PreflightResult | None:
    """Return a cached result, unless a file that it rests on has changed."""
    try:
        result = PreflightResult.model_validate(read_json(path))
        components = (*result.tasks.values(), *result.cells.values())
        is_current = (
            all(Path(name).exists() for name in result.loaded)
            and not edited_files(result.loaded, checksums)
            and all(checksums.of_data(facts.files) == facts.data_digest for facts in components)
            # A new file in a folder that an option names may be one that the task now lists.
            and listing_digest(result.folders) == result.listing
        )
    except (OSError, ValueError):
        return None
    return result if is_current else None


def _run_preflight(config: RunConfig, names: list[str]) -> dict[str, PreflightResult]:
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder) / "reply.json"
        process = subprocess.run(
            [sys.executable, "-m", _STAGE, str(reply), *names],
            # Pydantic's JSON would turn an option's infinity into null.
            input=json.dumps(config.model_dump(), default=str),
            env=job_environment() | dict.fromkeys(THREAD_VARIABLES, str(config.compute.threads)),
            capture_output=True,
            text=True,
            check=False,
        )
        if not reply.exists():
            raise InputError(f"checking the tasks and cells failed with status {process.returncode}:\n{process.stderr}")
        return {name: PreflightResult.model_validate(result) for name, result in read_json(reply).items()}
