"""Snakemake measures a job's command. After a warm start that only waits, so the job's stamp has the true cost."""

import csv
import io
from pathlib import Path

from deqlab.io.files import write_text
from deqlab.planning.stamps import Stamp

_TIMES = ("s", "h:m:s")


def correct_benchmark(path: Path, stamp: Stamp) -> None:
    """Keep the times, enter the job's own peak memory and CPU time, and drop what only describes the command."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    if len(rows) != 1:
        return
    (row,), text = rows, io.StringIO()
    load = round(100 * stamp.cpu_seconds / float(row["s"]), 2)
    known = {name: row[name] for name in _TIMES} | {
        "max_rss": stamp.peak_mb,
        "cpu_time": stamp.cpu_seconds,
        "mean_load": load,
    }
    writer = csv.DictWriter(text, list(row), restval="NA", delimiter="\t", lineterminator="\n", extrasaction="ignore")
    writer.writeheader()
    writer.writerow(known)
    write_text(path, text.getvalue())
