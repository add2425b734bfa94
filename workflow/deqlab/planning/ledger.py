"""Which jobs are finished: here, as planned, or in a place that `reuse` names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from deqlab.bridge.graph import Job
from deqlab.config.resolved import Resolved
from deqlab.planning.digests import digest_of
from deqlab.planning.loaded import edited_files
from deqlab.planning.matching import differences
from deqlab.planning.sources import RunFolder, Source
from deqlab.planning.stamps import Stamp


@dataclass(frozen=True)
class Entry:
    """A job's planned `digest`, and the `stamp` of a result that serves for it, if there is one.

    A reused result has a `source`, and is `to_fetch` until its `files` are in the run's folder.
    """

    digest: str
    handed_on: str
    stamp: Stamp | None = None
    files: frozenset[str] = field(default_factory=frozenset)
    source: Source | None = None
    to_fetch: bool = False


class Ledger:
    """A job's digest covers its settings, its code and what its upstream jobs hand on."""

    def __init__(self, run: Resolved, own: RunFolder, sources: Sequence[Source]) -> None:
        self.run, self.own, self.sources = run, own, list(sources)
        self.mismatches: dict[Source, dict[str, list[str]]] = {source: {} for source in sources}
        self._entries: dict[str, Entry] = {}
        self._refused: set[str] = set()

    def __getitem__(self, job: Job) -> Entry:
        if job.name not in self._entries:
            self._entries[job.name] = self._enter(job)
        return self._entries[job.name]

    def settle(self, last: Job) -> None:
        """Give up each result that lacks a file which an unfinished job must read, as a published model's weights."""
        while lacking := self._lacking(last) - self._refused:
            self._refused |= lacking
            self._entries.clear()
        # A job that is asked for by name later has no part in the one that fetches.
        self.sources = []

    def to_run(self, last: Job) -> list[Job]:
        wanted, found = {last.name}, []
        for job in reversed(last.ancestry.values()):
            if job.name in wanted and self[job].stamp is None:
                found.append(job)
                wanted |= {source.name for source in job.upstream}
        return found

    def _lacking(self, last: Job) -> set[str]:
        return {
            source.name
            for job in self.to_run(last)
            for path, source in job.reads.items()
            if source
            and self[source].stamp
            and path != source.outputs["stamp"]
            and path.relative_to(self.own.folder).as_posix() not in self[source].files
        }

    def _enter(self, job: Job) -> Entry:
        without_code = [job.name, job.stored_settings, {source.name: self[source].handed_on for source in job.upstream}]
        digest, product = digest_of([without_code, job.code.digest]), job.settings.product

        def entry(stamp: Stamp | None, *found: object) -> Entry:
            made = stamp.digest if stamp and product != "data" else digest
            return Entry(digest, digest_of(without_code) if product == "choice" else made, stamp, *found)  # type: ignore[arg-type]

        own, own_files = self.own.stamp(job.name), self.own.files(job)
        if job.name in self._refused:
            return entry(None)
        is_planned = own and own.digest == digest and own_files == own.outputs.keys()
        if own and is_planned and not edited_files(own.loaded) and self._fits(job, own, reused=False):
            return entry(own, frozenset(own.outputs))
        for source in self.sources if product != "summary" else ():
            if (offer := self._offer(job, source)) and (files := source.files(job)) is not None:
                # Data is made again when it is needed, so only a data job's rows are reused.
                files = {name for name in files if product != "data" or name.endswith(".parquet")}
                if product == "data" and not files:
                    break
                if own and own.execution == offer.execution and own_files is not None and own_files >= files:
                    return entry(own, frozenset(files if product == "data" else own_files), source)
                return entry(offer, frozenset(files), source, True)
        return entry(None)

    def _offer(self, job: Job, source: Source) -> Stamp | None:
        stamp = source.stamp(job.name)
        if stamp and (found := differences(stamp.lineage, job, self.run)):
            self.mismatches[source][job.name] = found
            return None
        return stamp if stamp and self._fits(job, stamp, reused=True) else None

    def _fits(self, job: Job, stamp: Stamp, reused: bool) -> bool:
        """Say whether a result was made from the very results that this run uses, so that seeds stay paired."""

        def fits(source: Job) -> bool:
            if source.settings.product == "data" and job.settings.product != "summary":
                return True
            if theirs := self[source].stamp:
                return stamp.made_from(theirs)
            # A choice that is made again mostly comes out the same. The tables check that it did.
            return source.settings.product == "choice" and job.settings.product != "summary" and not reused

        return all(map(fits, job.upstream))

    def is_kept(self, job: Job) -> bool:
        """Say whether a job is finished, although Snakemake, left to itself, might run it."""
        entry = self[job]
        if entry.stamp is None or job.settings.product == "summary":
            return False
        remade = any(self[source].stamp is None or self[source].to_fetch for source in job.upstream)
        return bool(entry.source or entry.stamp.source or remade or not all(path.exists() for path in job.reads))

    def why_again(self, job: Job) -> str:
        """Say why a job that has finished before will run."""
        stamp = self.own.stamp(job.name)
        if stamp is None or self.own.files(job) is None:
            return "a file is damaged or missing"
        if found := differences(stamp.lineage, job, self.run):
            return f"changed: {', '.join(found)}"
        if not stamp.code and stamp.digest != self[job].digest:
            return "other code made them"
        modules = [name for name, digest in job.code.digests.items() if stamp.code.get(name, digest) != digest]
        added = sorted(job.code.digests.keys() ^ stamp.code.keys()) if stamp.code else []
        if edited := [*(sorted(modules) or added), *edited_files(stamp.loaded)]:
            return f"the code changed in {', '.join(edited[:3])}{' and more' * (len(edited) > 3)}"
        reasons = Counter(self.why_again(source) for source in job.upstream if self[source].stamp is None)
        if reasons:
            return reasons.most_common(1)[0][0]
        return (
            "what they were made from was replaced"
            if self[job].stamp is None
            else "Snakemake was asked to, or their rule changed"
        )
