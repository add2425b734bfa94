"""Bringing the stamps of earlier releases into today's form. No other part of the planner knows of those."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from pydantic import ValidationError

from deqlab.config.job import DataSettings
from deqlab.config.resolved import Resolved
from deqlab.config.run import RunConfig
from deqlab.config.yaml_file import read_yaml
from deqlab.core.errors import InputError
from deqlab.migrations import first_release
from deqlab.migrations.configs import from_format_1
from deqlab.migrations.defaults import with_old_defaults
from deqlab.planning import digests
from deqlab.planning.digests import Checksums
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import Stamp


class Place(Protocol):
    """A run's folder, or a publication, which has a `manifest`."""

    folder: Path
    manifest: dict[str, Any] | None
    checksums: Checksums

    def stamp(self, name: str) -> Stamp | None: ...


class Converter:
    """`jobs` are those of the present run, by name."""

    def __init__(self, run: Resolved, jobs: Mapping[str, PlannedJob]) -> None:
        self.run, self.jobs = run, jobs

    def convert(self, stored: Stamp, place: Place) -> Stamp | None:
        """Return `stored` itself if it needs no change, and None if what it was made from cannot be told."""
        stamp: Stamp | None = stored
        if place.manifest is not None and "settings" not in place.manifest:
            stamp = self._from_published_config(stored, place, place.manifest["jobs"])
        elif place.manifest is None and "outputs" not in stored.model_fields_set:
            stamp = first_release.completed(stored, place.folder, place.stamp)
        if stamp is None:
            return None
        return _with_test_data(self._with_present_data_digests(self._with_old_defaults(stamp)), place)

    def _from_published_config(self, stamp: Stamp, place: Place, published: Mapping[str, Any]) -> Stamp | None:
        """The first release published its config in place of each job's settings."""
        job = self.jobs.get(stamp.job)
        if job is None or job.typed_settings is None:
            return None
        run = self.run.model_copy(update={"config": _published_config(place.folder)})
        ours, theirs = job.typed_settings, type(job.typed_settings).of(run, **job.wildcards)
        settings = theirs.model_dump(mode="json")
        if isinstance(theirs, DataSettings) and isinstance(ours, DataSettings):
            settings = first_release.published_data(job.name, stamp.digest, theirs, ours)
        prefix = job.name.replace("choose", "search_trial", 1) + "/"
        trials = [name.removeprefix(prefix) for name in published if name.startswith(prefix)]
        for roles in first_release.possible_sources(job.name, settings, trials):
            if all(name in published for name in roles.values()):
                sources = [place.stamp(name) for name in roles.values()]
                if not all(sources):
                    return None
                return first_release.linked(stamp.model_copy(update={"settings": settings}), filter(None, sources))
        return None

    def _with_old_defaults(self, stamp: Stamp) -> Stamp:
        """Today's stamps hold every one of those keys, so only an earlier one changes."""
        lineage = {}
        for name, stored in stamp.lineage.items():
            job = self.jobs.get(name)
            lineage[name] = stored if job is None or job.product == "summary" else with_old_defaults(stored)
            # Today's task tells whether its class has a `split`, as a user's subclass of ours does.
            if job and job.product == "data" and job.settings["task"].get("split") == "random":
                lineage[name]["task"] = {"split": "random", **stored["task"]}
        return stamp if lineage == stamp.lineage else stamp.model_copy(update={"lineage": lineage})

    def _with_present_data_digests(self, stamp: Stamp) -> Stamp:
        """The first release digested data files in another way. Results that were reused since carry its digests."""
        renamed = {}
        for name, settings in stamp.lineage.items():
            ours = self.jobs[name].typed_settings if name in self.jobs else None
            if not isinstance(ours, DataSettings) or settings["data_digest"] == ours.data_digest:
                continue
            if first_release.same_files(settings, ours):
                renamed[name] = settings | {"data_digest": ours.data_digest}
        return stamp.model_copy(update={"lineage": stamp.lineage | renamed}) if renamed else stamp


@functools.cache
def _published_config(folder: Path) -> RunConfig:
    try:
        return RunConfig(**from_format_1(read_yaml(folder / "config.yaml")))
    except ValidationError as error:
        raise InputError(f"reuse: {folder / 'config.yaml'} is no complete config: {error}") from None


def _with_test_data(stamp: Stamp, place: Place) -> Stamp:
    """Add the fingerprints that stamps once lacked, as far as the test sets are still there."""
    if stamp.test_data or place.manifest is not None or stamp.job == "tables":
        return stamp
    found = {}
    if digests.makes_test_data(stamp.job):
        for name, written in stamp.outputs.items():
            path = place.folder / name
            if path.suffix == ".safetensors" and path.is_file() and place.checksums(path) == written:
                found[stamp.job] = digests.fingerprint(path)
    for name in filter(digests.makes_test_data, stamp.upstream):
        data = place.stamp(name)
        if data and stamp.made_from(data):
            found |= data.test_data
    return stamp.model_copy(update={"test_data": found}) if found else stamp
