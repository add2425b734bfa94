"""Bring finished jobs into the run's folder, from the other folders and the publications that `reuse` names."""

import functools
import gc
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from deqlab.core.errors import InputError
from deqlab.io.files import atomic, write_json
from deqlab.io.tables import read_table, write_table
from deqlab.planning.digests import checksum
from deqlab.planning.publication import without_machine_paths
from deqlab.planning.saved_plan import Fetch, read_fetches, read_run
from deqlab.planning.sources import REBUILT_FROM_ROWS

_published_table = functools.cache(read_table)


def fetch(job: Fetch, folder: Path) -> None:
    # An older model here must not pass for the one whose rows arrive.
    for path in job.leftovers:
        path.unlink(missing_ok=True)
    for name in job.files:
        if job.labels is None:
            with atomic(folder / name) as temporary:
                shutil.copyfile(job.source / name, temporary)
                if checksum(temporary) != job.stamp.outputs[name]:
                    raise InputError(f"{job.source / name} changed after the run started. Start the run again.")
        else:
            _rebuild(job, job.labels, folder / name)
    source = job.stamp.source or without_machine_paths(str(job.source))
    outputs = {name: checksum(folder / name) for name in job.files}
    job.stamp.model_copy(update={"source": source, "outputs": outputs}).write(folder)


def _rebuild(job: Fetch, labels: Mapping[str, Any], path: Path) -> None:
    """Write a job's file from its rows in a publication."""
    table: pa.Table = _published_table(job.source / "tables" / f"{REBUILT_FROM_ROWS.get(path.name, path.stem)}.parquet")
    for column in labels.keys() & set(table.column_names):
        table = table.filter(
            pc.is_null(table[column]) if labels[column] is None else pc.equal(table[column], labels[column])
        )
    if path.name == "outcome.json":
        (row,) = table.to_pylist()
        write_json(path, row | {"validation": {"accuracy": row["validation_accuracy"]}})
    elif path.name == "choice.json":
        (row,) = table.filter(table["chosen"]).to_pylist()
        write_json(path, {"point": {key: row[key] for key in job.stamp.settings["keys"]}})
    else:
        write_table(path, table, job.stamp.provenance)


def main() -> None:
    gc.enable()
    folder = read_run().config.folder
    try:
        for job in read_fetches():
            fetch(job, folder)
            print(f"{job.stamp.job} from {job.source}")
    except InputError as error:
        sys.exit(f"deqlab: {error}")


if __name__ == "__main__":
    main()
