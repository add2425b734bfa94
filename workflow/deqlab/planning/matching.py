"""Do another run's settings and data equal this run's? Code plays no part here."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from deqlab.config.job import DataSettings
from deqlab.config.resolved import Resolved
from deqlab.core.fingerprints import are_alike
from deqlab.planning.job import PlannedJob

# Processors round differently.
_SAMPLE_TOLERANCE = {"rel_tol": 1e-3, "abs_tol": 1e-5}


def differences(lineage: Mapping[str, Mapping[str, Any]], job: PlannedJob, run: Resolved) -> list[str]:
    """Return what differs between a stamp's `lineage` and the ancestry of `job`, such as `train.lr`."""
    found = [f"use of {name.partition('/')[0]}" for name in lineage.keys() ^ job.ancestry.keys()]
    for name in lineage.keys() & job.ancestry.keys():
        found += _of_one_job(dict(lineage[name]), job.ancestry[name], run)
    return sorted(set(found))


def _of_one_job(stored: dict[str, Any], job: PlannedJob, run: Resolved) -> Iterator[str]:
    sample, ours, typed = stored.pop("sample", []), job.settings, job.typed_settings
    assert typed is not None
    try:
        # Settings that were added since then get their defaults.
        theirs = type(typed).model_validate(stored).model_dump(mode="json")
    except ValidationError:
        yield "the form of the settings"
        return
    # Every job is made from a data job, which answers for the task.
    ignored = {"task"}
    if isinstance(typed, DataSettings) and (facts := typed.facts):
        ignored = {"data_digest", "download", "examples", *(f"task.{option}" for option in facts.path_options)}
        if theirs["data_digest"] != ours["data_digest"]:
            yield "the data"
        elif theirs.get("levels") == ours.get("levels"):
            # Results from before a job held one of these lack it.
            if sample and typed.sample() and not _close(typed.sample(), sample):
                yield "the data"
            if theirs["examples"] and ours["examples"] and not are_alike(theirs["examples"], ours["examples"]):
                yield "the data"
    if ours.get("cell_files"):
        cells = (facts for facts in run.cells.values() if facts.component == ours["cell"])
        ignored |= {f"cell.{option}" for facts in cells for option in facts.path_options}
    yield from _differing_keys(theirs, ours, run.defaults, ignored, "")


def _close(first: list[float], second: list[float]) -> bool:
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(math.isclose(*pair, **_SAMPLE_TOLERANCE) for pair in pairs)


def _differing_keys(
    theirs: Any, ours: Any, defaults: Mapping[str, dict[str, Any]], ignored: set[str], path: str
) -> Iterator[str]:
    if path in ignored:
        return
    if isinstance(theirs, dict) and isinstance(ours, dict):
        if theirs.get("class") != ours.get("class"):
            yield f"{path}.class"
            return
        theirs = defaults.get(ours.get("class", ""), {}) | theirs
        for key in theirs.keys() | ours.keys():
            yield from _differing_keys(theirs.get(key), ours.get(key), defaults, ignored, f"{path}.{key}".lstrip("."))
    elif theirs != ours:
        yield path
