"""New rows of a table. What each column holds was settled in training, so nothing is guessed from them."""

import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, name_key, named_by, value_key
from deqlab.tasks.rows.extremes import MOST_DEVIATIONS, TOO_EXTREME
from deqlab.tasks.table.columns import as_text, blanked
from deqlab.tasks.table.features import column_inputs
from deqlab.tasks.table.file import read_table, tidy
from deqlab.tasks.table.numbers import read_numbers


def read_rows(data: Any, fitted: Mapping[str, Any]) -> NDArray[np.float32]:
    columns = {column["name"]: column for column in fitted["columns"]}
    if isinstance(data, pd.DataFrame):
        source, frame = "the frame", data.reset_index(drop=True)
    elif isinstance(data, str | PathLike):
        source = str(data)
        frame = read_table(Path(data).expanduser(), next(iter(columns)), fitted["encoding"], keep_blank_rows=True)
    else:
        raise InputError(
            "this model was trained on a table, and takes a DataFrame or the path of a CSV or Parquet file, "
            f"with the columns {listed(list(columns))}"
        )
    given = {name: _column(frame, name, source) for name in columns}
    cells = {
        name: blanked(values if values.dtype.kind in "iuf" else tidy(values), fitted["missing"])
        for name, values in given.items()
    }
    delimiter = frame.attrs.get("delimiter")
    # Numbers among a frame's text are not read again: as text, 1.234 may be a thousand.
    ready = {name: _numbers_among_text(given[name]) for name in columns if "categories" not in columns[name]}
    quantities = {name: cells[name].drop(ready[name].index) for name in ready}
    numbers, _ = read_numbers(quantities, fitted["decimal"], delimiter, source, fitted["usual_decimal"])

    blocks = []
    for name, column in columns.items():
        place = f"{source}, column {name!r}"
        if "categories" in column:
            words = as_text(cells[name], fitted["decimal"] or ("," if delimiter == ";" else "."))
            values = _categories(words, column, fitted["spellings"] == "merge", place)
        elif name in numbers:
            values = blanked(pd.concat([numbers[name], ready[name]]).sort_index(), fitted["missing"])
            if len(extreme := values[(values - column["mean"]).abs() > MOST_DEVIATIONS * column["scale"]]):
                raise InputError(f"{place}: {extreme.iloc[0]:g} {TOO_EXTREME}")
        else:
            word = cells[name][cells[name] != ""].iloc[0]
            raise InputError(f"{place} held numbers in training, and holds words such as {word!r}. Correct them.")
        blocks.append(column_inputs(values, column))
    return np.hstack(blocks)


def _column(frame: pd.DataFrame, name: str, source: str) -> pd.Series:
    found = [own for own in frame.columns if name_key(str(own)) == name_key(name)]
    if len(found) != 1:
        raise InputError(
            f"{source} must have one column {name!r}, as in training. It has: {listed(list(map(str, frame)))}"
        )
    if kind := frame.attrs.get("unreadable", {}).get(found[0]):
        raise InputError(f"{source}, column {name!r} holds {kind}. Give each cell one number or word.")
    cells = frame[found[0]]
    return cells.astype(object).infer_objects() if cells.dtype.name in ("object", "category") else cells


def _numbers_among_text(cells: pd.Series) -> pd.Series:
    is_number = cells.map(lambda cell: isinstance(cell, float)) if cells.dtype == object else []
    return cells.loc[is_number].astype(float)


def _categories(words: pd.Series, column: Mapping[str, Any], any_spelling: bool, place: str) -> pd.Series:
    """Return each cell as the category that it had in training, or as missing."""
    known = {name: name for name in column["categories"]} | column.get("dates", {})

    def category(word: str) -> str | None:
        # A reader that took 007 for a number has made it 7.
        matches = named_by(word, list(known))
        # Python writes True where a spreadsheet writes TRUE.
        if not matches and (any_spelling or word.lower() in ("true", "false")):
            matches = [name for name in known if value_key(name) == value_key(word)]
        return known[matches[0]] if len(matches) == 1 else None

    found = {word: category(word) for word in words[words != ""].unique()}
    if unseen := [repr(word) for word, name in found.items() if name is None]:
        warnings.warn(f"{place}: not seen in training, and read as blank: {listed(unseen)}", stacklevel=2)
    return words.map(found | {"": column.get("blank")})
