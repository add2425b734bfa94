"""Gather every job's rows into the run's tables, and judge the claims."""

import itertools
from collections.abc import Iterator

import pyarrow as pa

from deqlab.analysis.bound_claims import bound_claims
from deqlab.analysis.shift_claims import shift_claims
from deqlab.config.job import Job
from deqlab.io.files import read_json
from deqlab.io.tables import Row, from_rows, read_table, write_table
from deqlab.stages.runner import run_stage


def make_tables(job: Job) -> None:
    tables = {}
    for name in job.outputs:
        parts = [
            read_table(source.outputs[name])
            for _, source in sorted(job.upstream.items())
            if name in source.outputs and source.rule != "search_trial"
        ]
        tables[name] = pa.concat_tables([from_rows(name, []), *parts]).combine_chunks()
    tables["experiments"] = from_rows("experiments", job.settings["experiments"])
    tables["runs"] = from_rows("runs", _runs(job))

    frames = {name: table.to_pandas() for name, table in tables.items()}
    claims = [row for experiment in job.settings["experiments"] for row in shift_claims(experiment, frames)]
    if bounds := job.settings["bounds"]:
        claims += bound_claims(bounds, frames["bounds"], frames["gaps"])
    tables["claims"] = from_rows("claims", claims)
    for name, table in tables.items():
        write_table(job.outputs[name], table, job.provenance)


def _runs(job: Job) -> Iterator[Row]:
    for experiment in job.settings["experiments"]:
        for variant, seed in itertools.product(experiment["variants"], experiment["seeds"]):
            row = {"experiment": experiment["experiment"], "variant": variant, "seed": seed}
            name = f"{experiment['experiment']}/{variant}/{seed}"
            if unfinished := [rule for rule in ("train", "evaluate") if f"{rule}/{name}" not in job.upstream]:
                yield row | {"status": "missing", "reason": f"{unfinished[0]} has not finished"}
            else:
                outcome = read_json(job.input(f"train/{name}", "outcome"))
                yield row | outcome | {"validation_accuracy": outcome["validation"].get("accuracy")}


if __name__ == "__main__":
    run_stage("tables", make_tables)
