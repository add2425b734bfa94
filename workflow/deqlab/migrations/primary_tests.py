"""The record of primary tests, for a run or a publication that has only its tables."""

import json
import math
from pathlib import Path
from typing import Any

from deqlab.io.files import write_text


def adopt(folder: Path) -> None:
    """Write the record into a run's folder that lacks one, before the run replaces the tables that it is read from."""
    record = folder / "looks.json"
    if not record.exists() and (folder / "tables/claims.parquet").exists():
        write_text(record, json.dumps(record_from_tables(folder)) + "\n")


def record_from_tables(folder: Path) -> dict[str, Any]:
    """Return the content of `looks.json`, as far as the folder's tables tell it."""
    experiments = {row["experiment"]: row for row in _rows(folder, "experiments")}
    hypotheses = {(row["experiment"], row["claim"]): row for row in _rows(folder, "hypotheses")}
    tests = [
        _recorded_test(row, experiments[row["experiment"]], hypotheses.get((row["experiment"], row["claim"])))
        for row in _rows(folder, "claims")
        if row.get("primary") and (not row.get("withheld") or row["interim"])
    ]
    finished: dict[tuple[str, str], list[int]] = {}
    for run in _rows(folder, "runs"):
        if run["status"] != "missing":
            finished.setdefault((run["experiment"], run["variant"]), []).append(run["seed"])
    reported = [
        {"experiment": name, "variant": variant, "shift": shift, "seeds": seeds}
        for (name, variant), seeds in finished.items()
        if name in experiments
        for shift in (None, *(experiments[name].get("shifts") or ()))
    ]
    return {"format_version": 1, "looks": tests, "shown": reported}


def _recorded_test(
    row: dict[str, Any], experiment: dict[str, Any], hypothesis: dict[str, Any] | None
) -> dict[str, Any]:
    n_planned = experiment.get("planned_seeds") or len(experiment["seeds"])
    measure = {key: hypothesis[key] for key in ("metric", "shift", "budget", "probe")} if hypothesis else {}
    bounds = {
        side: row[f"holds_{side}"] if math.isfinite(row[f"holds_{side}"]) else None for side in ("above", "below")
    }
    return {
        "experiment": row["experiment"],
        "name": row["claim"] if hypothesis else f"{row['claim']}/{row['variant']}",
        "definition": measure | bounds | {"variant": row["variant"], "baseline": row["baseline"]},
        "n_planned": n_planned,
        "seeds": experiment["seeds"],
        "is_judged": row["p_value"] is not None,
        "covers_examples": row.get("covers", "seeds") != "seeds",
        "effect": row["effect"] if row["n_seeds"] == n_planned and math.isfinite(row["effect"]) else None,
    }


def _rows(folder: Path, table: str) -> list[dict[str, Any]]:
    # The Snakefile imports this module, and a dry run should not wait for pyarrow.
    from deqlab.io.tables import read_table

    path = folder / f"tables/{table}.parquet"
    return read_table(path).to_pylist() if path.exists() else []
