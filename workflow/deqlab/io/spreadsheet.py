"""CSV that is safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*([=@]|[+-](?![\d.]+\Z))")


def csv_text(rows: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula, such as the label `=2+3`, gets an apostrophe before it."""
    texts = rows.select_dtypes(exclude=["number", "bool"])
    safe = rows.assign(**{column: texts[column].map(_as_text) for column in texts})
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
