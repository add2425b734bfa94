"""Comparing the tables of one run on a GPU with those of the same run on the CPU."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.gpu_check.commands import Failure
from deqlab.io.files import read_json

# The column that is compared in each table.
_COLUMNS = {
    "curves": "loss",
    "metrics": "value",
    "detection": "value",
    "bounds": "bound",
    "gaps": "gap",
    "reconstructions": "loss",
    "certificates": "certificate",
}
# A GPU rounds otherwise, and training magnifies that. Here and there a solve then stops an iteration later, or an
# example changes its class. A wrong kernel would move most values of an experiment, and by more.
_RELATIVE, _ABSOLUTE, _SHARE_THAT_MUST_AGREE = 0.02, 1e-3, 0.9


def compare_runs(on_gpu: Path, on_cpu: Path) -> str:
    """Return a table of how well the runs in these two folders agree. Raise Failure with it if they do not."""
    if _devices(on_gpu) & _devices(on_cpu):
        raise Failure(f"Jobs of both runs used {min(_devices(on_gpu) & _devices(on_cpu))}, so nothing was compared.")
    lines = [
        f"A value agrees if it is within {_RELATIVE:.0%} plus {_ABSOLUTE:g} of the CPU's, and in each row "
        f"{_SHARE_THAT_MUST_AGREE:.0%} must.\n",
        "| table | column | experiment | values | agree | largest difference |\n" + "|---" * 6 + "|",
    ]
    shares = []
    for name, column in _COLUMNS.items():
        found, expected = (pd.read_parquet(run / "tables" / f"{name}.parquet") for run in (on_gpu, on_cpu))
        if expected.empty or len(found) != len(expected):
            raise Failure(f"The table `{name}` has {len(found)} rows on the GPU, and {len(expected)} on the CPU.")
        values = pd.DataFrame({"experiment": expected.get("experiment", "bounds")}, index=expected.index)
        values["agrees"] = np.isclose(found[column], expected[column], _RELATIVE, _ABSOLUTE, equal_nan=True)
        values["difference"] = (found[column] - expected[column]).abs()
        for experiment, rows in values.groupby("experiment"):
            shares.append(rows.agrees.mean())
            cells = name, column, experiment, len(rows), f"{shares[-1]:.0%}", f"{rows.difference.max():.2g}"
            lines.append(f"| {' | '.join(map(str, cells))} |")
    if min(shares) < _SHARE_THAT_MUST_AGREE:
        raise Failure("\n".join(lines))
    return "\n".join(lines)


def _devices(run: Path) -> set[str]:
    return {read_json(stamp)["device"] for stamp in (run / "jobs").rglob("*.json")} - {None}
