"""A run's tables, figures and page as they are published: small, and without a user's own inputs unless they ask."""

import io
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from PIL import Image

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


class PublicTables:
    """`withheld` has the tables that lose rows, each with the experiments or data sets that it loses."""

    def __init__(self, run: Resolved) -> None:
        self.folder = run.config.folder / "tables"
        private = [name for name, facts in run.tasks.items() if facts.is_users_data and not run.config.publish_inputs]
        owners = {name.removeprefix(f"{BOUNDS}/") for name in private}
        self.withheld: dict[str, set[str]] = {}
        for name in _SHOWING_INPUTS:
            lost = owners & set(_owners(read_table(self.folder / f"{name}.parquet")).to_pylist())
            if lost:
                self.withheld[name] = lost

    def table(self, name: str) -> pa.Table:
        """Return the rows that may be published, with the file's metadata."""
        with (self.folder / f"{name}.parquet").open("rb") as file:
            table = pq.ParquetFile(file).read()
        if name in self.withheld:
            return table.filter(pc.invert(pc.is_in(_owners(table), pa.array(sorted(self.withheld[name])))))
        if name.endswith("_by_example") and "in_claim" in table.column_names:
            # The examples' scores that no claim rests on, and all predictions, would outweigh the publication.
            table = table.filter(table["in_claim"])
            for field in map(table.field, ("predictions", "targets")):
                table = table.set_column(table.column_names.index(field.name), field, pa.nulls(len(table), field.type))
        return table

    def incomplete_jobs(self, jobs: Mapping[str, PlannedJob]) -> list[str]:
        """Return the jobs that `reuse` cannot take from the publication, since a figure would miss their rows."""
        return [
            job.name
            for job in jobs.values()
            for table in {Path(path).stem for path in job.products} - {"examples", "mistakes"}
            if job.wildcards.get("experiment", job.wildcards.get("dataset")) in self.withheld.get(table, ())
        ]


def public_files(run: Resolved, public: PublicTables, report: Stamp, stamps: Mapping[str, Stamp]) -> dict[str, bytes]:
    """Return the tables, the figures, the page and its exports, each by its path in the publication."""
    folder, settings = run.config.folder, Report(**report.settings)
    hidden = {need for name in public.withheld for need in (name, _SHOWING_INPUTS[name])}
    figures = {name: header for name, header in settings.figures.items() if not hidden & set(header.needs)}
    tables, *drawn = (stamps[name] for name in report.upstream)
    drawn = [stamp for stamp in drawn if stamp.job.removeprefix("figure/") in figures]
    contents = {name: packed_table(public.table(Path(name).stem)) for name in tables.outputs}
    contents["tables/claims.csv"] = csv_text(read_table(folder / "tables/claims.parquet").to_pandas()).encode()
    # The page holds each figure's SVG.
    for name in (name for stamp in drawn for name in stamp.outputs if not name.endswith((".ipynb", ".svg"))):
        contents[name] = _packed_png(folder / name) if name.endswith(".png") else (folder / name).read_bytes()
    if not public.withheld:
        return contents | {name: (folder / name).read_bytes() for name in report.outputs}
    with tempfile.TemporaryDirectory() as temporary:
        copied = Path(shutil.copytree(folder / "tables", Path(temporary) / "tables"))
        for name in public.withheld:
            (copied / f"{name}.parquet").write_bytes(contents[f"tables/{name}.parquet"])
        settings = settings.model_copy(update={"figures": figures})
        page, exports = render_report(run, settings, copied, [tables, *drawn], report.provenance)
    return contents | {"report.html": page.encode()} | {f"exports/{name}": file for name, file in exports.items()}


def packed_table(table: pa.Table) -> bytes:
    """Return the smaller of two Parquet files. A dictionary suits scores of 0 and 1, and hinders other floats."""
    labels = [field.name for field in table.schema if field.type in (pa.string(), pa.int64())]
    files = []
    for use_dictionary in (True, labels):
        written = pa.BufferOutputStream()
        pq.write_table(table, written, compression="zstd", compression_level=15, use_dictionary=use_dictionary)
        files.append(bytes(written.getvalue()))
    return min(files, key=len)


def _packed_png(path: Path) -> bytes:
    """With 256 colours a chart takes a third of the space. The PDF beside it keeps every colour."""
    written = io.BytesIO()
    with Image.open(path) as image:
        # The other methods tint the white, or change a rare colour by much.
        reduced = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        reduced.save(written, "PNG", dpi=image.info.get("dpi"))
    return written.getvalue()


def _owners(table: pa.Table) -> pa.ChunkedArray:
    return table["experiment" if "experiment" in table.column_names else "dataset"]
