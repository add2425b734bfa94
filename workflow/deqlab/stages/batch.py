"""Save what a lost machine would take with it: the finished jobs that no publication or earlier batch has."""

import gc
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial, reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from deqlab.core.batches import new_batch, reused_folders
from deqlab.experiments.run_config import Resolved
from deqlab.planning import saved_plan
from deqlab.planning.job import PlannedJob
from deqlab.planning.progress.console import counted
from deqlab.planning.progress.reports import reporting
from deqlab.planning.publication import MANIFEST, batches_folder, read_manifest, replace_publication
from deqlab.planning.sources import table_of
from deqlab.planning.stamps import Stamp, history, read_stamp
from deqlab.stages.public_results import PublicTables, packed_table
from deqlab.stages.publish import posteriors, provenance, run_record
from deqlab.stages.reuse import is_row_of


def save_batch(run: Resolved, jobs: Mapping[str, PlannedJob], tables: Stamp) -> str:
    """Return what was saved, in words."""
    config, public = run.config, PublicTables(run)
    stamps = {stamp.job: stamp for stamp in history(tables, partial(read_stamp, config.folder)) if stamp is not tables}
    saved = set(_saved_executions(config.reuse))
    new = {name: stamp for name, stamp in stamps.items() if (name, stamp.digest, stamp.finished) not in saved}
    if all(jobs[name].product == "data" for name in new):
        return "Every finished job is in a batch or a publication already."

    contents = run_record(run) | posteriors(config.folder, new)
    for name, labels in _labels_by_table([jobs[name] for name in new], tables).items():
        table = public.table(name)
        is_new = reduce(pc.or_, (is_row_of(table, each) for each in labels), pa.repeat(False, len(table)))
        contents[f"tables/{name}.parquet"] = packed_table(table.filter(is_new))

    # The settings of the jobs before them are part of the new jobs' identity. Their rows are elsewhere.
    needed = {name: stamps[name] for stamp in new.values() for name in stamp.lineage if name in stamps}
    withheld = sorted({*needed.keys() - new.keys(), *public.incomplete_jobs(jobs)})
    folder = new_batch(batches_folder(config))
    replace_publication(folder, contents, provenance(run, needed) | {"withheld": withheld})
    size = sum(path.stat().st_size for path in folder.rglob("*.*"))
    return f"Saved {counted(len(new), 'job')} in {folder}, {size / 1e6:.1f} MB"


def _saved_executions(reuse: list[str]) -> Iterator[tuple[str, str, str]]:
    for folder in reused_folders(reuse):
        if (folder / MANIFEST).is_file():
            manifest = read_manifest(folder)
            for name in manifest["jobs"].keys() - set(manifest["withheld"]):
                yield name, manifest["jobs"][name]["digest"], manifest["jobs"][name]["finished"]


def _labels_by_table(jobs: list[PlannedJob], tables: Stamp) -> dict[str, list[dict[str, Any]]]:
    """Return the labels of the `jobs` that have rows in each of the run's `tables`."""
    names, labels = {Path(path).stem for path in tables.outputs}, defaultdict(list)
    for job in jobs:
        for name in names & {table_of(Path(path)) for path in job.products}:
            if job.labels is not None:
                labels[name].append(job.labels)
    return labels


def main() -> None:
    gc.enable()
    with reporting(saved_plan.folder(), "batch"):
        run = saved_plan.read_run()
        tables = read_stamp(run.config.folder, "tables")
        assert tables
        print(save_batch(run, saved_plan.read_jobs(), tables))


if __name__ == "__main__":
    main()
