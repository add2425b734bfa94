"""The stamps and the publications' manifests of earlier releases.

The first release's stamps have neither a lineage nor checksums. They do hold each job's digest, and computing that
again, as that release did, shows what the job was made from.
"""

import functools
import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from pydantic import ValidationError

from deqlab.config.job import DataSettings
from deqlab.config.yaml_file import read_yaml
from deqlab.core.errors import InputError
from deqlab.experiments.run_config import Resolved, RunConfig
from deqlab.migrations.settings import from_format_1, with_old_defaults
from deqlab.planning.digests import Checksums, checksum, digest_of, fingerprint, makes_test_data
from deqlab.planning.job import PlannedJob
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


class Store(Protocol):
    """A run's folder, or a publication, which has a `manifest`."""

    folder: Path
    manifest: dict[str, Any] | None
    checksums: Checksums

    def stamp(self, name: str) -> Stamp | None: ...


def upgraded_manifest(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in the keys that earlier manifests lack. The first release published its config, and no job's settings."""
    if manifest.get("format_version", 1) > 1:
        return dict(manifest)
    jobs = {name: {"versions": 0, **job} for name, job in manifest["jobs"].items()}
    missing = {"format_version": 1, "withheld": [], "settings": {name: {} for name in jobs}}
    return {**missing, **manifest, "jobs": jobs, "has_only_config": "settings" not in manifest}


class Converter:
    """Brings stored stamps into today's form. `jobs` are those of the present run, by name."""

    def __init__(self, run: Resolved, jobs: Mapping[str, PlannedJob]) -> None:
        self.run, self.jobs = run, jobs

    def convert(self, stored: Stamp, store: Store) -> Stamp | None:
        """Return `stored` itself if it needs no change, and None if what it was made from cannot be told."""
        stamp: Stamp | None = stored
        if store.manifest is not None and store.manifest.get("has_only_config"):
            stamp = self._from_published_config(stored, store, store.manifest["jobs"])
        elif store.manifest is None and "outputs" not in stored.model_fields_set:
            stamp = _completed(stored, store)
        if stamp is None:
            return None
        return _with_test_data(self._with_present_data_digests(self._with_old_defaults(stamp)), store)

    def _from_published_config(self, stamp: Stamp, store: Store, published: Mapping[str, Any]) -> Stamp | None:
        job = self.jobs.get(stamp.job)
        if job is None or job.typed_settings is None:
            return None
        run = self.run.model_copy(update={"config": _published_config(store.folder)})
        planned, recorded = job.typed_settings, type(job.typed_settings).of(run, **job.wildcards)
        settings = recorded.model_dump(mode="json")
        if isinstance(recorded, DataSettings) and isinstance(planned, DataSettings):
            settings = _published_data(job.name, stamp.digest, recorded, planned)
        prefix = job.name.replace("choose", "search_trial", 1) + "/"
        trials = [name.removeprefix(prefix) for name in published if name.startswith(prefix)]
        for roles in _possible_sources(job.name, settings, trials):
            if all(name in published for name in roles.values()):
                sources = [store.stamp(name) for name in roles.values()]
                if not all(sources):
                    return None
                return _linked(stamp.model_copy(update={"settings": settings}), filter(None, sources))
        return None

    def _with_old_defaults(self, stamp: Stamp) -> Stamp:
        """Today's stamps hold every one of those keys, so only an earlier one changes."""
        lineage = {}
        for name, stored in stamp.lineage.items():
            job = self.jobs.get(name)
            lineage[name] = stored if job is None or job.product == "summary" else with_old_defaults(stored)
            # The releases certified every pair, and `reuse` must not take such rows for a pair that has no bound.
            if job and job.rule in ("constants", "reconstruct"):
                lineage[name].setdefault("certified", True)
            # Today's task tells whether its class has a `split`, as a user's subclass of a built-in one does.
            if job and job.product == "data" and job.settings["task"].get("split") == "random":
                lineage[name]["task"] = {"split": "random", **stored["task"]}
        return stamp if lineage == stamp.lineage else stamp.model_copy(update={"lineage": lineage})

    def _with_present_data_digests(self, stamp: Stamp) -> Stamp:
        """The first release digested data files in another way. Results that were reused since carry its digests."""
        renamed = {}
        for name, settings in stamp.lineage.items():
            planned = self.jobs[name].typed_settings if name in self.jobs else None
            if not isinstance(planned, DataSettings) or settings["data_digest"] == planned.data_digest:
                continue
            if _same_files(settings, planned):
                renamed[name] = settings | {"data_digest": planned.data_digest}
        return stamp.model_copy(update={"lineage": stamp.lineage | renamed}) if renamed else stamp


@functools.cache
def _published_config(folder: Path) -> RunConfig:
    try:
        return RunConfig(**from_format_1(read_yaml(folder / "config.yaml")))
    except ValidationError as error:
        raise InputError(f"reuse: {folder / 'config.yaml'} is no complete config: {error}") from None


def _with_test_data(stamp: Stamp, store: Store) -> Stamp:
    """Add the fingerprints that stamps once lacked, as far as the test sets are still there."""
    if stamp.test_data or store.manifest is not None or stamp.job == "tables":
        return stamp
    fingerprints = {}
    if makes_test_data(stamp.job):
        for name, written in stamp.outputs.items():
            path = store.folder / name
            if path.suffix == ".safetensors" and path.is_file() and store.checksums(path) == written:
                fingerprints[stamp.job] = fingerprint(path)
    for name in filter(makes_test_data, stamp.upstream):
        data = store.stamp(name)
        if data and stamp.made_from(data):
            fingerprints |= data.test_data
    return stamp.model_copy(update={"test_data": fingerprints}) if fingerprints else stamp


def _possible_sources(name: str, settings: Mapping[str, Any], trials: Iterable[str]) -> Iterator[dict[str, str]]:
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


def _completed(stamp: Stamp, store: Store) -> Stamp | None:
    """Complete a run folder's stamp. Return None if the jobs that it was made from have been replaced."""
    for roles in _possible_sources(stamp.job, stamp.settings, _trials(stamp, store.folder)):
        stored = {role: store.stamp(name) for role, name in roles.items()}
        sources = {role: source for role, source in stored.items() if source}
        digests = {role: source.digest for role, source in sources.items()}
        if digest_of([stamp.job, stamp.settings, stamp.code_digest, digests]) == stamp.digest:
            rule, *parts = stamp.job.split("/")
            folder, names = _FILES[rule][0].format(*parts), _FILES[rule][1]
            paths = {f"{folder}/{name}": store.folder / folder / name for name in names}
            outputs = {name: checksum(path) if _looks_whole(path) else "" for name, path in paths.items()}
            return _linked(stamp, sources.values()).model_copy(update={"outputs": outputs})
    return None


def _linked(stamp: Stamp, sources: Iterable[Stamp]) -> Stamp:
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


def _same_files(stored: Mapping[str, Any], planned: DataSettings) -> bool:
    """Say whether a data job's `stored` settings, of any release, stand for the files that this run reads."""
    digest = stored["download"] or _PUBLIC.get(stored["data_digest"], stored["data_digest"])
    return digest == planned.data_digest or digest in _digests(planned)


def _published_data(name: str, digest: str, recorded: DataSettings, planned: DataSettings) -> dict[str, Any]:
    """Return a published data job's settings, with the data digest that reproduces its `digest`."""
    settings = recorded.model_dump(mode="json", exclude={"domains", "examples"})
    if planned.data_digest == _NO_FILES:
        return settings
    candidates: list[tuple[str, str | None]] = [(_NO_FILES, download) for download in ("mnist", "lodopab")]
    candidates += [(known, None) for known in (*_PUBLIC, *_digests(planned))]
    # Publishing cut absolute paths short.
    tasks = (recorded.task, recorded.task | {"source": planned.task.get("source")})
    for (data_digest, download), task, code in itertools.product(candidates, tasks, _DATA_CODE[name.partition("/")[0]]):
        tried = settings | {"task": task, "data_digest": data_digest, "download": download}
        if digest_of([name, tried, code, {}]) == digest:
            return tried
    return settings | {"data_digest": "unknown", "download": None}


def _digests(planned: DataSettings) -> Iterator[str]:
    """Yield the first release's digests of the files that this run reads, listed singly or by their folder."""
    if planned.facts and planned.facts.files:
        for paths in (tuple(planned.facts.files), tuple(planned.task[option] for option in planned.facts.path_options)):
            if paths:
                yield _data_digest(paths, planned.data_digest)


@functools.cache
def _data_digest(paths: tuple[str, ...], _contents: str) -> str:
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
