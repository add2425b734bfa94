"""Gather every job's rows into the run's tables, and judge the claims."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from deqlab.analysis.claims import CLAIMS_TABLE, corrected
from deqlab.config.portable import portable_path
from deqlab.core.errors import InputError
from deqlab.experiments.claims import Gathered
from deqlab.experiments.kinds import KINDS
from deqlab.experiments.schemas import declared_tables
from deqlab.experiments.shift.primary import looks_before
from deqlab.experiments.summaries import Tables
from deqlab.io.files import read_json
from deqlab.io.tables import Row, Table, read_table, write_table
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage

SOURCES = Table("sources", "job:text rule:text source:text commit:text device:text finished:text")


def make_tables(job: Job[Tables], *, claims: Path) -> None:
    """Every table goes beside `claims`."""
    _check_choices(job)
    paths: dict[str, list[Path]] = defaultdict(list)
    records = {}
    for _, stamp in sorted(job.upstream.items()):
        for name in stamp.outputs:
            if name.endswith(".parquet"):
                paths[Path(name).stem].append(job.run_folder / name)
            elif name.endswith(".json"):
                records[name] = read_json(job.run_folder / name)
    declared, settings = declared_tables(), job.settings

    def parts(name: str) -> Iterator[pa.Table]:
        yield declared[name].of([]) if name in declared else pa.table({})
        yield from map(read_table, paths[name])

    looks = looks_before(job.run_folder, settings.sources, settings.plans["shift"])
    gathered = Gathered(parts, records, set(job.upstream), looks, settings.is_partial)
    tables, rows = {"sources": SOURCES.of(_sources(job))}, []
    for kind, plan in settings.plans.items():
        summary = KINDS[kind].summarise.load()(plan, gathered)
        tables |= summary.tables
        rows += summary.claims
    tables["claims"] = CLAIMS_TABLE.of(corrected(rows, looks.n_dropped()))
    tables |= {name: gathered.table(name) for name in settings.names if name not in tables}
    # First, so that no verdict is ever shown without its record.
    looks.write(job.run_folder)
    for name, table in tables.items():
        write_table(claims.with_stem(name), table, job.provenance)


def _check_choices(job: Job[Any]) -> None:
    for name, stamp in job.upstream.items():
        for source in (job.upstream[source] for source in stamp.upstream if source in job.upstream):
            if source.output(job.run_folder, "choice.json") and not stamp.made_from(source):
                raise InputError(f"{source.job} now chooses other settings than {name} had. Start the run again.")


def _sources(job: Job[Any]) -> Iterator[Row]:
    own = portable_path(job.run_folder)
    for name, stamp in sorted(job.upstream.items()):
        source = stamp.source or (own if name in job.reused else None)
        yield stamp.model_dump(include={"job", "commit", "device", "finished"}) | {
            "rule": name.partition("/")[0],
            "source": source,
        }


if __name__ == "__main__":
    run_stage(make_tables)
