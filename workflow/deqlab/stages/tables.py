"""Gather every job's rows into the run's tables, and judge the claims."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from deqlab.analysis.claims import CLAIMS_TABLE, REPLICATION
from deqlab.analysis.power import add_study_sizes
from deqlab.analysis.primary_tests import PrimaryRecord, judge_all
from deqlab.core.errors import InputError
from deqlab.experiments.bounds import claims as bounds
from deqlab.experiments.bounds.report import replication as wu_fung
from deqlab.experiments.claims import SOURCES, Gathered, Summary
from deqlab.experiments.shift import claims as shift
from deqlab.experiments.shift.primary_checks import record_so_far
from deqlab.experiments.shift.report import replication as liang
from deqlab.experiments.summaries import Tables
from deqlab.io.files import read_json
from deqlab.io.tables import Row, read_table, write_table
from deqlab.planning.publication import portable_path
from deqlab.reporting.results import Results
from deqlab.stages.job import Job
from deqlab.stages.runner import run_stage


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
    settings, gathered = job.settings, Gathered(lambda name: map(read_table, paths[name]), records, set(job.upstream))
    record = record_so_far(job.run_folder, settings.sources, settings.shift_plans)
    summaries = [shift.summarise(settings.shift_plans, gathered), bounds.summarise(settings.bounds_plans, gathered)]
    tables = judged_tables(summaries, record, settings.is_partial) | {"sources": SOURCES.of(_sources(job))}
    tables |= {name: gathered.table(name) for name in settings.names if name not in tables}
    # First, so that no verdict is ever shown without its record.
    record.write(job.run_folder)
    for name, table in tables.items():
        write_table(claims.with_stem(name), table, job.provenance)
    write_table(claims.with_stem("replication"), replication_table(Results(claims.parent)), job.provenance)


def replication_table(results: Results) -> pa.Table:
    """Set each paper's figures, numbers and claims beside the other tables of `results`."""
    return REPLICATION.of(item.row(paper.PAPER) for paper in (liang, wu_fung) for item in paper.items(results))


def judged_tables(summaries: Sequence[Summary], record: PrimaryRecord, is_partial: bool) -> dict[str, pa.Table]:
    """Return the summaries' tables and the table `claims`. The `record` gets what these report."""
    tests = [test for summary in summaries for test in summary.tests]
    results = judge_all(tests, record, is_partial)
    add_study_sizes(tests, results, record.n_dropped())
    tables = {"claims": CLAIMS_TABLE.of(result.row() for result in results)}
    for summary in summaries:
        tables |= summary.tables
        for scores in summary.reported:
            record.add_reported(scores)
    return tables


def _check_choices(job: Job[Any]) -> None:
    for name, stamp in job.upstream.items():
        for source in (job.upstream[source] for source in stamp.upstream if source in job.upstream):
            if source.output(job.run_folder, "choice.json") and not stamp.made_from(source):
                raise InputError(f"{source.job} now chooses other settings than {name} had. Start the run again.")


def _sources(job: Job[Any]) -> Iterator[Row]:
    this_run = portable_path(job.run_folder)
    for name, stamp in sorted(job.upstream.items()):
        source = stamp.source or (this_run if name in job.reused else None)
        yield stamp.model_dump(include={"job", "commit", "device", "finished"}) | {
            "rule": name.partition("/")[0],
            "source": source,
        }


if __name__ == "__main__":
    run_stage(make_tables)
