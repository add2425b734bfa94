"""Checking that the files which a job's task and cell list are the ones that the run was planned with."""

from collections.abc import Iterable
from pathlib import Path

from deqlab.config.resolved import CellFacts, Resolved, TaskFacts
from deqlab.core.errors import InputError
from deqlab.planning.digests import Checksums, last_touches
from deqlab.planning.job import PlannedJob


class ListedFiles:
    """Raises at once if a file has other contents than at the run's start."""

    def __init__(self, job: PlannedJob, run: Resolved) -> None:
        self.job = job
        known: list[TaskFacts | CellFacts] = [*run.tasks.values(), *run.cells.values()]
        own = [facts for facts in known if facts.files and facts.component in job.settings.values()]
        self.paths = [path for facts in own for path in facts.files]
        self._touches = self._last_touches()
        for facts in own:
            if Checksums().of_data(facts.files) != facts.data_digest:
                raise self._refusal(facts.files)

    def check_untouched(self) -> None:
        """Raise if a file was written while the job ran, since it may have been read then."""
        now = self._last_touches()
        touched = [path for path in now.keys() | self._touches.keys() if now.get(path) != self._touches.get(path)]
        if touched:
            raise self._refusal(touched)

    def _last_touches(self) -> dict[Path, list[int]]:
        try:
            return last_touches(self.paths)
        except FileNotFoundError as error:
            raise self._refusal([error.filename]) from None

    def _refusal(self, paths: Iterable[str | Path]) -> InputError:
        first, *others = sorted(map(str, paths))
        files = f"{first} or a file listed with it" if others else first
        return InputError(f"{files} changed after the run started, and {self.job.name} reads it. Start the run again.")
