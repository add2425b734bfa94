"""A run's tables, figures and page as they are published: without a user's own inputs, unless they ask for that."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from deqlab.experiments.run_config import BOUNDS, Resolved
from deqlab.experiments.summaries import Report
from deqlab.io.tables import read_table
from deqlab.planning.job import PlannedJob
from deqlab.planning.stamps import Stamp
from deqlab.reporting.exports import csv_text
from deqlab.stages.report import render_report

# The tables that hold test inputs, or pictures made of them, each with what the figures that draw it `need`.
_SHOWING_INPUTS = {
    "samples": "samples",
    "states": "states",
    "examples": "examples",
    "mistakes": "mistakes",
    "ct_images": "reconstructions",
    "ct_control_images": "reconstructions",
}


class PublicResults:
    """`withheld` has the tables that lose rows, each with the experiments or data sets that it loses."""

    def __init__(self, run: Resolved, report: Stamp, stamps: Mapping[str, Stamp]) -> None:
        self.run, self.folder, self.report = run, run.config.folder, report
        self.upstream = [stamps[name] for name in report.upstream]
        private = [name for name, facts in run.tasks.items() if facts.is_users_data and not run.config.publish_inputs]
        owners = {name.removeprefix(f"{BOUNDS}/") for name in private}
        self.withheld: dict[str, set[str]] = {}
        for name in _SHOWING_INPUTS:
            table = read_table(self.folder / f"tables/{name}.parquet")
            lost = owners & set(_owners(table).to_pylist())
            if lost:
                self.withheld[name] = lost

    def contents(self) -> dict[str, bytes]:
        """Return each file by its path in the publication."""
        settings = Report(**self.report.settings)
        hidden = {need for name in self.withheld for need in (name, _SHOWING_INPUTS[name])}
        figures = {name: header for name, header in settings.figures.items() if not hidden & set(header.needs)}
        tables, *drawn = self.upstream
        drawn = [stamp for stamp in drawn if stamp.job.removeprefix("figure/") in figures]
        contents = {name: self._table(name) for name in tables.outputs}
        contents["tables/claims.csv"] = csv_text(read_table(self.folder / "tables/claims.parquet").to_pandas()).encode()
        # The page holds each figure's SVG.
        copied = [name for stamp in drawn for name in stamp.outputs if not name.endswith((".ipynb", ".svg"))]
        contents |= {name: (self.folder / name).read_bytes() for name in copied}
        if not self.withheld:
            return contents | {name: (self.folder / name).read_bytes() for name in self.report.outputs}
        with tempfile.TemporaryDirectory() as temporary:
            public = Path(shutil.copytree(self.folder / "tables", Path(temporary) / "tables"))
            for name in self.withheld:
                (public / f"{name}.parquet").write_bytes(contents[f"tables/{name}.parquet"])
            settings = settings.model_copy(update={"figures": figures})
            page, exports = render_report(self.run, settings, public, [tables, *drawn], self.report.provenance)
        return contents | {"report.html": page.encode()} | {f"exports/{name}": file for name, file in exports.items()}

    def incomplete_jobs(self, jobs: Mapping[str, PlannedJob]) -> list[str]:
        """Return the jobs that `reuse` cannot take from the publication, since a figure would miss their rows."""
        return [
            job.name
            for job in jobs.values()
            for table in {Path(path).stem for path in job.products} - {"examples", "mistakes"}
            if job.wildcards.get("experiment", job.wildcards.get("dataset")) in self.withheld.get(table, ())
        ]

    def _table(self, name: str) -> bytes:
        content, stem = (self.folder / name).read_bytes(), Path(name).stem
        if stem not in self.withheld and not stem.endswith("_by_example"):
            return content
        table, written = pq.read_table(pa.BufferReader(content)), pa.BufferOutputStream()
        if stem in self.withheld:
            table = table.filter(pc.invert(pc.is_in(_owners(table), pa.array(sorted(self.withheld[stem])))))
        elif "in_claim" in table.column_names:
            # The examples' scores that no claim rests on, and all predictions, would outweigh the publication.
            table = table.filter(table["in_claim"])
            for field in map(table.field, ("predictions", "targets")):
                table = table.set_column(table.column_names.index(field.name), field, pa.nulls(len(table), field.type))
        pq.write_table(table, written, compression="zstd")
        return bytes(written.getvalue())


def _owners(table: pa.Table) -> pa.ChunkedArray:
    return table["experiment" if "experiment" in table.column_names else "dataset"]
