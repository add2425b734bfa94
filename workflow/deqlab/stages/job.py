"""What a stage's function is given, beside its paths."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from deqlab.config.job import Compute, JobSettings
from deqlab.io.files import read_json, write_json
from deqlab.io.tables import Row, Table, write_table
from deqlab.planning.stamps import Stamp

S = TypeVar("S", bound=JobSettings)
T = TypeVar("T")


@dataclass(frozen=True)
class Job(Generic[S]):
    """The job that a stage is running.

    Attributes:
        name: Its rule and wildcards, such as `train/copy/deq/0`.
        wildcards: The rule's wildcards, by name.
        labels: The columns that mark its rows in a table, such as the experiment, variant and seed.
        settings: Its slice of the config.
        provenance: Its digests, to store in the files that it writes.
        compute: The config's `compute` section, as it applies to this job.
        run_folder: `results/<name>`.
        checkpoints: A folder named by its digest, so that no other config, code, data or seed resumes from it.
        upstream: The stamps of the jobs that it reads from, by name.
        reused: The names of those upstream jobs that `reuse` supplied.
        further_outputs: Append any file that it writes, and that its rule cannot name beforehand.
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
        """Write one of the job's tables. Every row also gets the job's labels.

        Args:
            path: The Parquet file.
            table: Its schema.
            rows: Mappings from column to value.
            **shared: Columns that have one value in all rows.
        """
        labels = self.labels | shared
        write_table(path, table.of(labels | row for row in rows), self.provenance)

    def remembered(self, name: str, compute: Callable[[], T]) -> T:
        """Return the result of one part of the work, and store it so that a resumed job need not repeat that part.

        Args:
            name: Names the part. A training checkpoint of this name is deleted once the part is done.
            compute: Does the work, and returns a value that JSON can hold.
        """
        path = self.checkpoints / f"{name}.json"
        if path.exists():
            with suppress(ValueError):
                return read_json(path)
            print(f"{path} is damaged, so that part is computed again.", flush=True)
        write_json(path, compute())
        path.with_suffix(".safetensors").unlink(missing_ok=True)
        return read_json(path)
