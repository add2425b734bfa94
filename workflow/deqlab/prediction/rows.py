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
from deqlab.tasks.extremes import MOST_DEVIATIONS, TOO_EXTREME
from deqlab.tasks.names import listed, name_key, named_by, value_key
from deqlab.tasks.table_columns import as_text, blanked
from deqlab.tasks.table_features import column_inputs
from deqlab.tasks.table_file import read_table, tidy
from deqlab.tasks.table_numbers import read_numbers


def read_rows(data: Any, fitted: Mapping[str, Any]) -> tuple[NDArray[np.float32], pd.Index]:
    """Return the inputs, and a frame's own index or the row numbers that a spreadsheet shows for a file."""
    columns = {column["name"]: column for column in fitted["columns"]}
    if isinstance(data, pd.DataFrame):
        source, frame, index = "the frame", data.reset_index(drop=True), data.index
    elif isinstance(data, str | PathLike):
        source, frame = str(data), read_table(Path(data).expanduser(), next(iter(columns)), fitted["encoding"])
        # Such a row is a footnote.
        frame = frame[(frame != "").any(axis=1)]
        index = frame.index.rename("row")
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
    quantities = {name: values for name, values in cells.items() if "categories" not in columns[name]}
    numbers, _ = read_numbers(quantities, fitted["decimal"], delimiter, source, fitted["usual_decimal"])

    blocks = []
    for name, column in columns.items():
        place = f"{source}, column {name!r}"
        if "categories" in column:
            words = as_text(cells[name], fitted["decimal"] or ("," if delimiter == ";" else "."))
            # Python writes True where a spreadsheet writes TRUE.
            any_spelling = fitted["spellings"] == "merge" or given[name].dtype.kind == "b"
            values = _categories(words, column, any_spelling, given[name].dtype.kind in "iuf", place)
        elif name in numbers:
            values = blanked(numbers[name], fitted["missing"])
            if len(extreme := values[(values - column["mean"]).abs() > MOST_DEVIATIONS * column["scale"]]):
                raise InputError(f"{place}: {extreme.iloc[0]:g} {TOO_EXTREME}")
        else:
            word = cells[name][cells[name] != ""].iloc[0]
            raise InputError(f"{place} held numbers in training, and holds words such as {word!r}. Correct them.")
        blocks.append(column_inputs(values, column))
    return np.hstack(blocks), index


def _column(frame: pd.DataFrame, name: str, source: str) -> pd.Series:
    found = [own for own in frame.columns if name_key(str(own)) == name_key(name)]
    if len(found) != 1:
        raise InputError(
            f"{source} must have one column {name!r}, as in training. It has: {listed(list(map(str, frame)))}"
        )
    if kind := frame.attrs.get("unreadable", {}).get(found[0]):
        raise InputError(f"{source}, column {name!r} holds {kind}. Give each cell one number or word.")
    return frame[found[0]]


def _categories(
    words: pd.Series, column: Mapping[str, Any], any_spelling: bool, were_numbers: bool, place: str
) -> pd.Series:
    """Return each cell as the category that it had in training, or as missing."""
    known = {name: name for name in column["categories"]} | column.get("dates", {})

    def category(word: str) -> str | None:
        # A reader that took 007 for a number has made it 7.
        matches = [word] if word in known else named_by(word, list(known)) if were_numbers else []
        if not matches and any_spelling:
            matches = [name for name in known if value_key(name) == value_key(word)]
        return known[matches[0]] if len(matches) == 1 else None

    found = {word: category(word) for word in words[words != ""].unique()}
    if unseen := [repr(word) for word, name in found.items() if name is None]:
        warnings.warn(f"{place}: not seen in training, and read as blank: {listed(unseen)}", stacklevel=2)
    return words.map(found)
