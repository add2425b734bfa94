"""The columns that the tables of earlier releases lack, filled in as they are read."""

import json
from typing import Any

import pandas as pd


def with_later_columns(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    later: dict[str, Any] = {}
    if name == "experiments":
        later = {"labels": rows.variants, "domains": [[]] * len(rows)}
    elif name == "hypotheses":
        later = {"minus_probe": None}
    elif name in ("claims", "contrasts") and "reason_data" not in rows:
        later = {"reason_data": list(map(_as_data, rows.reason))}
    return rows.assign(**{column: values for column, values in later.items() if column not in rows})


def _as_data(sentence: str) -> str:
    return json.dumps([{"code": "text", "template": "{text}", "values": {"text": sentence}}] if sentence else [])
