"""What a stage's function is given, beside its paths."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from deqlab.config.compute import Compute
from deqlab.config.job import JobSettings
from deqlab.io.files import read_json, write_json
from deqlab.io.tables import Row, Table, write_table
from deqlab.planning.stamps import Stamp

S = TypeVar("S", bound=JobSettings)
T = TypeVar("T")


@dataclass(frozen=True)
class Job(Generic[S]):
    """`upstream` holds the stamps of the jobs that it reads from, and `reused` names those that `reuse` supplied.

    `checkpoints` is named by the job's digest, so that no other config, code, data or seed resumes from it.
    `further_outputs` takes the files that it writes, and that its rule cannot name beforehand.
    """

    name: str
    wildcards: Mapping[str, str]
    labels: dict[str, Any]
    settings: S
    provenance: Mapping[str, str]
    compute: Compute
    run_folder: Path
    checkpoints: Path
    upstream: Mapping[str, Stamp]
    reused: frozenset[str]
    further_outputs: list[Path] = field(default_factory=list)

    def write_rows(self, path: Path, table: Table, rows: Iterable[Row], **shared: Any) -> None:
        """Write one of the job's tables. Every row also gets the job's labels and `shared`."""
        labels = self.labels | shared
        write_table(path, table.of(labels | row for row in rows), self.provenance)

    def remembered(self, name: str, compute: Callable[[], T]) -> T:
        """Keep one part of the work, as JSON, so that a resumed job need not repeat it.

        The checkpoint of the same name is then of no more use, and is deleted.
        """
        path = self.checkpoints / f"{name}.json"
        if path.exists():
            with suppress(ValueError):
                return read_json(path)
            print(f"{path} is damaged, so that part is computed again.", flush=True)
        write_json(path, compute())
        path.with_suffix(".safetensors").unlink(missing_ok=True)
        return read_json(path)
