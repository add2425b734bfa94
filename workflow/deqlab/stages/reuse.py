"""Bring finished jobs into the run's folder, from the other folders and the publications that `reuse` names."""

import functools
import gc
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from deqlab.core.errors import InputError
from deqlab.experiments.shift.search import point_of
from deqlab.io.files import atomic, write_json
from deqlab.io.tables import read_table, write_table
from deqlab.planning import saved_plan
from deqlab.planning.digests import checksum
from deqlab.planning.job import PlannedJob
from deqlab.planning.progress.reports import reporting
from deqlab.planning.publication import portable_path
from deqlab.planning.sources import table_of
from deqlab.planning.stamps import Stamp

_published_table = functools.cache(read_table)


def fetch(job: PlannedJob, folder: Path) -> None:
    stamp, source = job.result, job.source
    assert stamp
    assert source
    # An older model here must not pass for the one whose rows arrive.
    for name in job.outputs.values():
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(folder / "tensorboard" / job.name, ignore_errors=True)
    for name in job.result_files:
        if (source / "jobs").is_dir():
            with atomic(folder / name) as temporary:
                shutil.copyfile(source / name, temporary)
                if checksum(temporary) != stamp.outputs[name]:
                    raise InputError(f"{source / name} changed after the run started. Start the run again.")
        else:
            _rebuild(folder / name, source, stamp, job.labels or {})
    outputs = {name: checksum(folder / name) for name in job.result_files}
    origin = stamp.source or portable_path(source)
    stamp.model_copy(update={"source": origin, "outputs": outputs}).write(folder)


def _rebuild(path: Path, publication: Path, stamp: Stamp, labels: Mapping[str, Any]) -> None:
    """Write a job's file from its rows in a publication."""
    table: pa.Table = _published_table(publication / "tables" / f"{table_of(path)}.parquet")
    table = table.filter(is_row_of(table, labels))
    if path.name == "outcome.json":
        (row,) = table.to_pylist()
        write_json(path, row | {"validation": {"accuracy": row["validation_accuracy"]}})
    elif path.name == "choice.json":
        (row,) = table.filter(table["chosen"]).to_pylist()
        write_json(path, {"point": point_of(row, stamp.settings["keys"])})
    else:
        write_table(path, table, stamp.provenance)


def is_row_of(table: pa.Table, labels: Mapping[str, Any]) -> pa.ChunkedArray:
    """Say which rows of a table belong to the job with these `labels`."""
    matches = (
        pc.is_null(table[column]) if value is None else pc.equal(table[column], value).fill_null(False)
        for column, value in labels.items()
        if column in table.column_names
    )
    return functools.reduce(pc.and_, matches, pa.repeat(True, len(table)))


def main() -> None:
    gc.enable()
    with reporting(saved_plan.folder(), "reuse"):
        folder = saved_plan.read_run().config.folder
        for job in saved_plan.read_jobs_to_fetch():
            fetch(job, folder)
            print(f"{job.name} from {job.source}")


if __name__ == "__main__":
    main()
