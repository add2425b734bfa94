"""Reading run folders and publications whose stamps have neither a lineage nor checksums.

They do hold each job's digest. Computing it again, as that release did, shows what the job was made from.
"""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from deqlab.config.job import DataSettings
from deqlab.planning.digests import checksum, digest_of
from deqlab.planning.stamps import Stamp

_MAX_HASHED_BYTES = 50_000_000
_NO_FILES = digest_of([])
# The data digests of MNIST's four files, gzipped and not.
_PUBLIC = {"a7fb55b4e29fc263": "mnist", "039b9f9134b3c7e3": "mnist"}
# The code digests of each data job with Mnist, OwnImages and Lodopab. A publication does not record them.
_DATA_CODE = {
    "train_data": ("83e087a65ae229ad", "88ec9823b9f14a52", "7fbabe92dc7c5041"),
    "test_data": ("d4945ca7dd1423b8", "5f9730181c161e44", "7a1da5289c76bf1c"),
    "bounds_data": ("ac31936c4d0732f8", "9ff899794e15a2ec", "c360708906ebb404"),
}
_TRAINED = ("model.safetensors", "outcome.json", "curves.parquet")
_FILES = {
    "train_data": ("data/{0}", ("train.safetensors", "problem.json")),
    "test_data": ("data/{0}", ("test.safetensors", "samples.parquet")),
    "pretrain": ("pretrained/{0}/seed{1}", _TRAINED),
    "search_trial": ("search/{0}/{1}/trial{2}", _TRAINED),
    "choose": ("search/{0}/{1}", ("choice.json", "search.parquet")),
    "train": ("models/{0}/{1}/seed{2}", _TRAINED),
    "evaluate": (
        "evaluations/{0}/{1}/seed{2}",
        ("metrics.parquet", "examples.parquet", "gram.parquet", "detection.parquet"),
    ),
    "bounds_data": ("bounds/{0}", ("train.safetensors", "problem.json")),
    "constants": ("bounds/{0}/{1}", ("constants.parquet", "bounds.parquet")),
    "gaps": ("bounds/{0}/{1}/seed{2}", ("gaps.parquet",)),
    "reconstruct": ("bounds/{0}/{1}", ("reconstructions.parquet", "ct_images.parquet")),
    "certificate": ("certificates/{0}", ("certificates.parquet",)),
}


def possible_sources(name: str, settings: Mapping[str, Any], trials: Iterable[str]) -> Iterator[dict[str, str]]:
    """Yield the sets of jobs, by role, that a job may have read from. The fullest comes first."""
    rule, *parts = name.split("/")
    if rule in ("pretrain", "search_trial", "train"):
        always = {"data": f"train_data/{parts[0]}"}
        if settings["policy"].get("depth") == "auto":
            always["depth"] = f"train/{parts[0]}/deq/{settings['seed']}"
        start = [] if rule == "pretrain" else [{"start": f"pretrain/{parts[0]}/{settings['seed']}"}]
        choice = [{"choice": f"choose/{parts[0]}/{parts[1]}"}] if rule == "train" else []
        yield from (always | first | second for first, second in itertools.product([*start, {}], [*choice, {}]))
    elif rule == "choose":
        yield {trial: "/".join(["search_trial", *parts, trial]) for trial in trials}
    elif rule == "evaluate":
        yield {"model": "/".join(["train", *parts])} | {
            role: f"{role}/{parts[0]}" for role in ("train_data", "test_data")
        }
    elif rule == "certificate":
        yield {"data": f"bounds_data/{settings['certificate']['dataset']}"}
    elif rule in _FILES:
        yield {} if rule in _DATA_CODE else {"data": f"bounds_data/{parts[0]}"}


def completed(stamp: Stamp, folder: Path, read: Callable[[str], Stamp | None]) -> Stamp | None:
    """Complete a run folder's stamp. Return None if the jobs that it was made from have been replaced."""
    for roles in possible_sources(stamp.job, stamp.settings, _trials(stamp, folder)):
        sources = {role: source for role, name in roles.items() if (source := read(name))}
        digests = {role: source.digest for role, source in sources.items()}
        if digest_of([stamp.job, stamp.settings, stamp.code_digest, digests]) == stamp.digest:
            rule, *parts = stamp.job.split("/")
            place, names = _FILES[rule]
            paths = [f"{place.format(*parts)}/{name}" for name in names]
            outputs = {path: checksum(folder / path) if _looks_whole(folder / path) else "" for path in paths}
            return linked(stamp, sources.values()).model_copy(update={"outputs": outputs})
    return None


def linked(stamp: Stamp, sources: Iterable[Stamp]) -> Stamp:
    """Add the lineage and the upstream jobs."""
    lineage, upstream = {stamp.job: stamp.settings}, {}
    for source in sources:
        lineage |= source.lineage
        upstream[source.job] = source.execution
    return stamp.model_copy(update={"lineage": lineage, "upstream": upstream})


def _trials(stamp: Stamp, folder: Path) -> list[str]:
    table = folder / stamp.job.replace("choose", "search", 1) / "search.parquet"
    if not stamp.job.startswith("choose/") or not _looks_whole(table):
        return []
    # Most runs have no search, and should not wait for Arrow.
    from deqlab.io.tables import read_table

    rows = read_table(table).to_pylist()
    return ["".join(f"_{key}{row[key]!r}" for key in stamp.settings["keys"]).replace("+", "") for row in rows]


def _looks_whole(path: Path) -> bool:
    try:
        content = path.read_bytes() if path.suffix != ".safetensors" else b""
        if path.suffix == ".json":
            return bool(json.loads(content))
        if path.suffix == ".parquet":
            return len(content) > 12 and content.endswith(b"PAR1")
        with path.open("rb") as file:
            size = min(int.from_bytes(file.read(8), "little"), path.stat().st_size)
            ends = [
                entry["data_offsets"][1] for key, entry in json.loads(file.read(size)).items() if key != "__metadata__"
            ]
        return path.stat().st_size == 8 + size + max(ends, default=0)
    except (OSError, ValueError):
        return False


def same_files(stored: Mapping[str, Any], ours: DataSettings) -> bool:
    """Say whether a data job's `stored` settings, of any release, stand for the files that we read."""
    theirs = stored["download"] or _PUBLIC.get(stored["data_digest"], stored["data_digest"])
    return theirs == ours.data_digest or theirs in _digests(ours)


def published_data(name: str, digest: str, theirs: DataSettings, ours: DataSettings) -> dict[str, Any]:
    """Return a published data job's settings, with the data digest that gives its own `digest`."""
    settings = theirs.model_dump(mode="json", exclude={"domains", "examples"})
    if ours.data_digest == _NO_FILES:
        return settings
    candidates: list[tuple[str, str | None]] = [(_NO_FILES, download) for download in ("mnist", "lodopab")]
    candidates += [(known, None) for known in (*_PUBLIC, *_digests(ours))]
    # Publishing cut absolute paths short.
    tasks = (theirs.task, theirs.task | {"source": ours.task.get("source")})
    for (data_digest, download), task, code in itertools.product(candidates, tasks, _DATA_CODE[name.partition("/")[0]]):
        tried = settings | {"task": task, "data_digest": data_digest, "download": download}
        if digest_of([name, tried, code, {}]) == digest:
            return tried
    return settings | {"data_digest": "unknown", "download": None}


_KNOWN_DIGESTS: dict[tuple[str, ...], str] = {}


def _digests(ours: DataSettings) -> Iterator[str]:
    """Yield what that release called our files, listed singly or by their folder."""
    if ours.facts and ours.facts.files:
        for paths in (tuple(ours.facts.files), tuple(ours.task[option] for option in ours.facts.path_options)):
            if paths:
                key = (ours.data_digest, *paths)
                yield _KNOWN_DIGESTS.get(key) or _KNOWN_DIGESTS.setdefault(key, _data_digest(paths))


def _data_digest(paths: Iterable[str]) -> str:
    def identify(file: Path) -> str:
        status = file.stat()
        if status.st_size > _MAX_HASHED_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(file.read_bytes()).hexdigest()

    entries = []
    for path in (Path(name).expanduser() for name in paths):
        below = sorted(path.glob("*/") if path.is_dir() else [])
        files = {path, *path.glob("*"), *(file for folder in below for file in folder.rglob("*"))}
        entries += [
            (str(file.relative_to(path)), identify(file))
            for file in sorted(files)
            if file.is_file() and not file.name.startswith(".")
        ]
    return digest_of(entries)
