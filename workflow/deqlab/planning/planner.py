"""Which jobs are up to date, in the run's folder or in a place that `reuse` names, and why the others will run."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from deqlab.core.fingerprints import are_alike
from deqlab.experiments.run_config import Resolved
from deqlab.planning import digests
from deqlab.planning.digests import digest_of
from deqlab.planning.job import PlannedJob
from deqlab.planning.loaded import edited_files
from deqlab.planning.progress.console import counted
from deqlab.planning.sources import RunFolder, Source, differences
from deqlab.planning.stamps import Stamp

_MOST_FILES_NAMED = 3


class Planner:
    """Gives each job its digest, which covers its settings, its code and its upstream jobs, and finds its result.

    `mismatches` lists, for each source, the settings in which its finished jobs differ from this run's.
    A job that `is_forced` runs whatever it has, and so does all that is made from it.
    """

    def __init__(self, run: Resolved, run_folder: RunFolder, sources: Sequence[Source]) -> None:
        self.run, self.own, self.sources = run, run_folder, list(sources)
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
        """Plan to run each finished job that lacks a file which another must read, such as a published model."""
        while lacking := _lacking_files(self.judge(last)) - self._must_run:
            self._must_run |= lacking
            self._judged.clear()
            self._test_data.clear()
        # The job `reuse` is now planned, so it cannot fetch a job that is asked for by name later.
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
        if job.name not in self._must_run and not self._take_up_to_date(job) and job.product != "summary":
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

    def _take_up_to_date(self, job: PlannedJob) -> bool:
        stamp, files = self.own.stamp(job.name), self.own.files(job)
        if stamp is None or stamp.digest != job.digest or files != stamp.outputs.keys():
            return False
        if edited_files(stamp.loaded, self.own.checksums):
            return False
        if self._has_other_test_data(stamp) or not _has_same_inputs(job, stamp, is_reused=False):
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
            fetched, present = self.own.stamp(job.name), self.own.files(job)
            if fetched and fetched.execution == offer.execution and present is not None and present >= files:
                self._take(job, fetched, files if job.product == "data" else present)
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
        changed = self._differences(job, stamp)
        if changed:
            self.mismatches[source][job.name] = changed
            return None
        return stamp if _has_same_inputs(job, stamp, is_reused=True) else None

    def _differences(self, job: PlannedJob, stamp: Stamp) -> list[str]:
        changed = differences(stamp.lineage, job, self.run)
        if not changed and self._has_other_test_data(stamp):
            return ["the test data"]
        return changed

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

    def has_only_new_inputs(self, job: PlannedJob) -> bool:
        """Say whether a job will run only because of its inputs, and its last result is whole."""
        stamp = self.own.stamp(job.name)
        if stamp is None or job.result or job.name in self._forced or edited_files(stamp.loaded, self.own.checksums):
            return False
        is_same_job = (stamp.settings, stamp.code_digest) == (job.settings, job.code.digest)
        return is_same_job and self.own.files(job) == stamp.outputs.keys()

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
        changed = self._differences(job, stamp) if job.product != "summary" else []
        if changed:
            return f"{', '.join(changed)} changed"
        if not stamp.code and stamp.digest != job.digest:
            return "other code made it"
        modules, files = _edited_modules(job, stamp), edited_files(stamp.loaded, self.own.checksums)
        if modules:
            return f"the code changed in {_some(modules)}"
        if files:
            return f"{_some(files)} changed"
        if job.result:
            return "its rule changed"
        if job.name in self._must_run:
            return "a later job needs its files"
        if job.product == "summary":
            return "its settings changed" if stamp.settings != job.settings else "the results that it shows changed"
        reasons = Counter(self.why(source) for source in job.upstream if source.result is None)
        return reasons.most_common(1)[0][0] if reasons else "what it was made from was replaced"

    def notes_on_sources(self, last: PlannedJob) -> Iterator[str]:
        """Yield a line for each damaged file, and for each place in `reuse`."""
        for paths in self.own.damaged.values():
            yield from (f"{path} is damaged or was changed, and will be made again." for path in paths)
        for source, mismatches in self.mismatches.items():
            for paths in source.damaged.values() if source is not self.own else ():
                yield from (f"{path} is damaged, and is not reused." for path in paths)
            taken = [job for job in last.ancestry.values() if job.source == source.folder]
            models = sum(job.product == "model" for job in taken)
            line = f"Reusing {counted(len(taken), 'job')} from {source.folder}, with {counted(models, 'model')}."
            if mismatches:
                keys = sorted(set().union(*mismatches.values()))
                line += f" Left out, as they differ in {', '.join(keys)}: {counted(len(mismatches), 'job')}."
            yield line

    def retraining_warning(self, starting: Iterable[PlannedJob]) -> str | None:
        """Say how many finished models the `starting` jobs replace, and why."""
        folder = self.own.folder
        models = (job for job in starting if job.product == "model")
        finished = (job for job in models if self.own.stamp(job.name) or (folder / job.outputs["model"]).exists())
        reasons = Counter(map(self.why, finished))
        if not reasons:
            return None
        lines = [f"{counted(reasons.total(), 'finished model')} will be trained again:"]
        lines += [f"  {count:,}: {reason}" for reason, count in reasons.most_common()]
        lines.append(
            f"To keep those whose settings and data are unchanged, add `reuse: [{folder}]` to your config. "
            "To keep both old and new, choose another `name`."
        )
        return "\n".join(lines)


def to_run(last: PlannedJob) -> list[PlannedJob]:
    """Return the unfinished jobs that `last` needs, itself included."""
    wanted, jobs = {last.name}, []
    for job in reversed(last.ancestry.values()):
        if job.name in wanted and job.result is None:
            jobs.append(job)
            wanted.update(job.reads)
    return jobs


def needed_for(last: PlannedJob, variants: Collection[tuple[str, str]]) -> set[str]:
    """Return the jobs that make and measure these `variants`, by experiment and name, and all that those need."""
    jobs = last.ancestry.values()
    own = (job for job in jobs if (job.wildcards.get("experiment"), job.wildcards.get("variant")) in variants)
    return {name for job in own for name in job.ancestry}


def _lacking_files(last: PlannedJob) -> set[str]:
    """Return the finished jobs that lack a file which an unfinished one reads."""
    return {
        source.name
        for job in to_run(last)
        for source in job.upstream
        if source.result and not {*source.result_files, source.outputs["stamp"]}.issuperset(job.reads[source.name])
    }


def _has_same_inputs(job: PlannedJob, stamp: Stamp, is_reused: bool) -> bool:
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
    planned = job.code.digests
    edited = [name for name in planned if name in stamp.code and stamp.code[name] != planned[name]]
    if edited or not stamp.code:
        return sorted(edited)
    return sorted(planned.keys() ^ stamp.code.keys())
