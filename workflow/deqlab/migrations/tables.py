"""The columns that the tables of earlier releases lack, filled in as they are read."""

import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from deqlab.analysis.claims import REPLICATION
from deqlab.experiments.shift.settings import PAPER_TASKS
from deqlab.experiments.shift.tables import COSTS, MISTAKES
from deqlab.io.tables import read_table


def read_upgraded(path: Path) -> pd.DataFrame:
    """Read a run's table. One that the run's release did not have yet has no rows."""
    later = {table.name: table for table in (COSTS, MISTAKES, REPLICATION)}
    is_later = path.stem in later and not path.exists() and path.with_stem("runs").exists()
    return with_later_columns(path.stem, (later[path.stem].of([]) if is_later else read_table(path)).to_pandas())


def with_later_columns(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    later: dict[str, Any] = {}
    if name == "experiments":
        later = {"labels": rows.variants, "domains": [[]] * len(rows), "test_size": None, "question": ""}
        # Only a built-in task had a description.
        is_papers = rows.experiment.isin(PAPER_TASKS) & (rows.about != "" if "about" in rows else True)
        later |= {"supersedes": [[]] * len(rows), "repeats": rows.experiment.where(is_papers, "")}
        later["sweeps"] = [[""] * len(variants) for variants in rows.variants]
    elif name == "replication":
        later = {"cannot_show": ""}
    elif name == "search":
        later = {"further": "{}"}
    elif name == "runs":
        later = {"n_frozen": None}
    elif name == "constants" and "in_paper" not in rows:
        later = _paper_data(rows)
    elif name == "gaps":
        later = {"backward_converged": math.nan}
    elif name == "hypotheses":
        later = {"minus_probe": None, "baseline_budget": None}
    elif name in ("claims", "contrasts") and "reason_data" not in rows:
        later = {"reason_data": list(map(_as_data, rows.reason))}
    return rows.assign(**{column: values for column, values in later.items() if column not in rows})


def _paper_data(constants: pd.DataFrame) -> dict[str, pd.Series]:
    """Those releases knew the paper's data by its name, and an image's side from the ℓ1 loss's constant, 1 / side."""
    names = {"mnist": "mnist", "ellipses": "ellipses", "ellipses_128": "ellipses", "lodopab": "lodopab"}
    data = constants.dataset.map(names)
    is_replaced = (constants.dataset == "ellipses") & ("ellipses_128" in set(constants.dataset))
    side = (1 / constants.l_loss).round().where(data.isin(["ellipses", "lodopab"]))
    return {"paper_data": data, "side": side, "in_paper": data.notna() & ~is_replaced}


def _as_data(sentence: str) -> str:
    return json.dumps([{"code": "text", "template": "{text}", "values": {"text": sentence}}] if sentence else [])
