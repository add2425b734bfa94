"""Which jobs are finished: here, as planned, or in a place that `reuse` names."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from deqlab.config.resolved import Resolved
from deqlab.core.fingerprints import are_alike
from deqlab.planning import digests
from deqlab.planning.digests import digest_of
from deqlab.planning.job import PlannedJob
from deqlab.planning.loaded import edited_files
from deqlab.planning.matching import differences
from deqlab.planning.sources import RunFolder, Source
from deqlab.planning.stamps import Stamp

_MOST_FILES_NAMED = 3


class Planner:
    """Gives each job its digest, which covers its settings, its code and its upstream jobs, and finds its result.

    `mismatches` lists, for each source, the settings in which its finished jobs differ from ours.
    A job that `is_forced` runs whatever it has, and so does all that is made from it.
    """

    def __init__(self, run: Resolved, own: RunFolder, sources: Sequence[Source]) -> None:
        self.run, self.own, self.sources = run, own, list(sources)
        self.mismatches: dict[Source, dict[str, list[str]]] = {source: {} for source in sources}
        self.is_forced: Callable[[PlannedJob], bool] = lambda job: False
        self._forced: set[str] = set()
        self._judged: set[str] = set()
        self._must_run: set[str] = set()
        self._reasons: dict[str, str] = {}
        # The fingerprint of each test set. The first result that is accepted sets it.
        self._test_data: dict[str, list[float]] = {}

    def judge(self, job: PlannedJob) -> PlannedJob:
        """Fill in the planner's fields of `job` and of all that it is made from."""
        if job.name not in self._judged:
            self._judged.add(job.name)
            for source in job.upstream:
                self.judge(source)
            self._judge(job)
        return job

    def settle(self, last: PlannedJob) -> None:
        """Give up each result that lacks a file which an unfinished job must read, as a published model's weights."""
        while lacking := _lacking_files(self.judge(last)) - self._must_run:
            self._must_run |= lacking
            self._judged.clear()
            self._test_data.clear()
        # A job that is asked for by name later has no part in the one that fetches.
        self.sources = []

    def _judge(self, job: PlannedJob) -> None:
        if self.is_forced(job) or any(source.name in self._forced for source in job.upstream):
            self._forced.add(job.name)
            self._must_run.add(job.name)
        if job.settings.get("examples") and job.product == "data":
            self._ignore_rounding(job)
        upstream = {source.name: source.digest_for_readers for source in job.upstream}
        without_code = digest_of([job.name, job.settings, upstream])
        job.digest = digest_of([without_code, job.labels, job.code.digest])
        job.result, job.result_files, job.source, job.to_fetch = None, [], None, False
        if job.name not in self._must_run and not self._take_own(job) and job.product != "summary":
            self._take_reused(job)
        if job.product == "choice":
            job.digest_for_readers = without_code
        elif job.product == "data" or job.result is None:
            job.digest_for_readers = job.digest
        else:
            job.digest_for_readers = job.result.digest

    def _ignore_rounding(self, job: PlannedJob) -> None:
        """Keep the fingerprint of a task's examples as it was, if this processor only rounds them differently."""
        stamp = self.own.stamp(job.name)
        if stamp and are_alike(stamp.settings.get("examples", []), job.settings["examples"]):
            job.settings["examples"] = stamp.settings["examples"]

    def _take_own(self, job: PlannedJob) -> bool:
        stamp, files = self.own.stamp(job.name), self.own.files(job)
        if stamp is None or stamp.digest != job.digest or files != stamp.outputs.keys():
            return False
        if edited_files(stamp.loaded, self.own.checksums):
            return False
        if self._has_other_test_data(stamp) or not _was_made_from_ours(job, stamp, is_reused=False):
            return False
        self._take(job, stamp, stamp.outputs)
        return True

    def _take_reused(self, job: PlannedJob) -> None:
        for source in self.sources:
            offer = self._offer(job, source)
            files = source.files(job) if offer else None
            if offer is None or files is None:
                continue
            if job.product == "data":
                # Data is made again when it is needed, so only a data job's rows are reused.
                files = {name for name in files if name.endswith(".parquet")}
                if not files:
                    return
            job.source = source.folder
            own, own_files = self.own.stamp(job.name), self.own.files(job)
            if own and own.execution == offer.execution and own_files is not None and own_files >= files:
                self._take(job, own, files if job.product == "data" else own_files)
            else:
                self._take(job, offer, files)
                job.to_fetch = True
            return

    def _take(self, job: PlannedJob, stamp: Stamp, files: Collection[str]) -> None:
        job.result, job.result_files = stamp, sorted(files)
        for name, fingerprint in stamp.test_data.items():
            self._test_data.setdefault(name, fingerprint)

    def _offer(self, job: PlannedJob, source: Source) -> Stamp | None:
        stamp = source.stamp(job.name)
        if stamp is None:
            return None
        if found := self._differences(job, stamp):
            self.mismatches[source][job.name] = found
            return None
        return stamp if _was_made_from_ours(job, stamp, is_reused=True) else None

    def _differences(self, job: PlannedJob, stamp: Stamp) -> list[str]:
        found = differences(stamp.lineage, job, self.run)
        if not found and self._has_other_test_data(stamp):
            return ["the test data"]
        return found

    def _has_other_test_data(self, stamp: Stamp) -> bool:
        return bool(digests.differing(stamp.test_data, self._test_data))

    def is_kept(self, job: PlannedJob) -> bool:
        """Say whether a job is finished, although Snakemake, left to itself, might run it."""
        if job.result is None or job.product == "summary":
            return False
        if job.source or job.result.source:
            return True
        if any(source.result is None or source.to_fetch for source in job.upstream):
            return True
        inputs = [*job.other_inputs, *(path for paths in job.reads.values() for path in paths)]
        return not all((self.own.folder / path).exists() for path in inputs)

    def why(self, job: PlannedJob) -> str:
        """Say why a job will run."""
        if job.name not in self._reasons:
            self._reasons[job.name] = self._why(job)
        return self._reasons[job.name]

    def _why(self, job: PlannedJob) -> str:
        stamp = self.own.stamp(job.name)
        if job.name in self._forced:
            return "Snakemake was asked to force it"
        if stamp is None and job.name not in self.own.damaged:
            return "it has not finished before"
        if stamp is None or self.own.files(job) != stamp.outputs.keys():
            return "a file is damaged or missing"
        # A summary has no lineage.
        if job.product != "summary" and (changed := self._differences(job, stamp)):
            return f"{', '.join(changed)} changed"
        if not stamp.code and stamp.digest != job.digest:
            return "other code made it"
        if modules := _edited_modules(job, stamp):
            return f"the code changed in {_some(modules)}"
        if files := edited_files(stamp.loaded, self.own.checksums):
            return f"{_some(files)} changed"
        if job.result:
            return "its rule changed"
        if job.name in self._must_run:
            return "a later job needs its files"
        if job.product == "summary":
            return "its settings changed" if stamp.settings != job.settings else "the results that it shows changed"
        reasons = Counter(self.why(source) for source in job.upstream if source.result is None)
        return reasons.most_common(1)[0][0] if reasons else "what it was made from was replaced"


def to_run(last: PlannedJob) -> list[PlannedJob]:
    """Return the unfinished jobs that `last` needs, itself included."""
    wanted, found = {last.name}, []
    for job in reversed(last.ancestry.values()):
        if job.name in wanted and job.result is None:
            found.append(job)
            wanted.update(job.reads)
    return found


def _lacking_files(last: PlannedJob) -> set[str]:
    """Return the finished jobs that lack a file which an unfinished one reads."""
    return {
        source.name
        for job in to_run(last)
        for source in job.upstream
        if source.result and not {*source.result_files, source.outputs["stamp"]}.issuperset(job.reads[source.name])
    }


def _was_made_from_ours(job: PlannedJob, stamp: Stamp, is_reused: bool) -> bool:
    """Say whether a result was made from the very results that this run uses, so that seeds stay paired."""
    is_summary = job.product == "summary"
    for source in job.upstream:
        if source.product == "data" and not is_summary:
            continue
        if source.result:
            if not stamp.made_from(source.result):
                return False
        # A choice that is made again mostly comes out the same. The tables check that it did.
        elif source.product != "choice" or is_summary or is_reused:
            return False
    return True


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_FILES_NAMED]) + (" and more" if len(names) > _MOST_FILES_NAMED else "")


def _edited_modules(job: PlannedJob, stamp: Stamp) -> list[str]:
    """Return the modules that differ, or else those that were added or dropped."""
    ours = job.code.digests
    edited = [name for name in ours if name in stamp.code and stamp.code[name] != ours[name]]
    if edited or not stamp.code:
        return sorted(edited)
    return sorted(ours.keys() ^ stamp.code.keys())
