"""Filling in a job's stamp: what it read and wrote, and where and how long it ran."""

import platform
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from deqlab.core.project import ROOT
from deqlab.planning import digests
from deqlab.planning.digests import checksum, digest_of
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import Stamp
from deqlab.stages.job import Job

_RECORDED_PACKAGES = ("torch", "numpy", "numba", "scipy", "pandas", "snakemake")
_RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


class Stamping:
    """Made as the job's work begins. `stamp` is then as far as it is known beforehand."""

    def __init__(self, planned: PlannedJob) -> None:
        self.planned = planned
        self.stamp = Stamp(
            job=planned.name,
            digest=planned.digest,
            config_digest=digest_of(planned.settings),
            code_digest=planned.code.digest,
            settings=planned.settings,
            lineage=planned.lineage,
            code=planned.code.digests,
            commit=_commit(),
            versions={"python": platform.python_version()} | {name: version(name) for name in _RECORDED_PACKAGES},
        )
        self._started = time.monotonic()

    def finished(self, job: Job[Any], loaded: Mapping[str, str], device: str | None) -> Stamp:
        stamp, folder = self.stamp, job.run_folder
        stamp.loaded = dict(loaded)
        for source in self.planned.upstream:
            theirs, read = job.upstream[source.name], self.planned.reads[source.name]
            stamp.upstream[source.name] = theirs.execution
            stamp.inputs |= {path: theirs.outputs[path] for path in read if path in theirs.outputs}
            if source.product == "data" and self.planned.product != "summary":
                # Making data again outdates nothing, so what the data's job loaded must count here too.
                stamp.loaded |= theirs.loaded
                stamp.test_data |= theirs.test_data
        if digests.makes_test_data(job.name):
            stamp.test_data[job.name] = digests.fingerprint(folder / self.planned.outputs["data"])
        further = (path.relative_to(folder).as_posix() for path in job.further_outputs)
        stamp.outputs = {path: checksum(folder / path) for path in (*self.planned.products, *further)}
        stamp.seconds = round(time.monotonic() - self._started, 2)
        stamp.cpu_seconds = round(time.process_time(), 2)
        stamp.peak_mb = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_PER_MB)
        stamp.finished = datetime.now(UTC).isoformat(timespec="seconds")
        stamp.device = device
        return stamp


def _commit() -> str | None:
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        return None
    # `git describe --dirty` would lock the index, which many jobs at once cannot share.
    git = ["git", "--no-optional-locks", "-C", str(ROOT)]
    head, changes = (
        subprocess.run([*git, *command], capture_output=True, text=True, check=False).stdout.strip()
        for command in (["rev-parse", "--short=12", "HEAD"], ["status", "--porcelain", "--untracked-files=no"])
    )
    return f"{head}, with uncommitted changes" if changes else head or None
