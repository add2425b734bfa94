"""A CSV or Parquet file as a frame of cells, indexed by the row numbers that a spreadsheet shows."""

import csv
import io
import re
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, name_key

_DELIMITERS = ",;\t|"
_HEAD_LINES = 100
_NOT_TEXT = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".gz", ".zip", ".bz2", ".xz", ".pkl", ".npz", ".npy"}


def read_table(path: Path, known_column: str, encoding: str) -> pd.DataFrame:
    """Return numeric or text columns, without blank rows. A blank text cell is "".

    The header is the first row that holds `known_column`. `attrs["delimiter"]` is a CSV file's delimiter.
    """
    if not path.is_file():
        raise InputError(f"the source {path} is not a file. Correct it.")
    if path.suffix.lower() in _NOT_TEXT:
        raise InputError(f"{path} is neither CSV nor Parquet. Save or unpack it as one of them.")
    if path.suffix.lower() in (".parquet", ".pq", ".parq"):
        frame = _read_parquet(path)
    else:
        frame = _read_csv(path, known_column, encoding)
    if repeated := [name for name, count in Counter(map(name_key, frame.columns)).items() if count > 1]:
        raise InputError(f"{path} has more than one column named {repeated[0]!r}. Rename one.")
    if frame.empty:
        raise InputError(f"{path} has no rows below its header.")
    return frame


def _tidy(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("").str.normalize("NFC").str.strip()


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        table = parquet.read_table(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Write it again.") from error
    # pandas stores a frame's unnamed index under such a name.
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    frame = table.to_pandas(ignore_metadata=True)
    for name in frame.columns:
        if frame[name].dtype.kind not in "iuf":
            frame[name] = _tidy(frame[name])
    frame.index += 1
    return frame.rename(columns=str.strip)


def _read_csv(path: Path, known_column: str, encoding: str) -> pd.DataFrame:
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"`encoding` is wrong: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}). Save it as CSV UTF-8, or set `encoding`, as to cp1252 or utf-16."
        ) from None
    # Fixed-width exports pad a cell with NULs. Elsewhere they are the sign of UTF-16.
    if "\0" in (text := re.sub(r'\0+(?=["\r\n,;\t|]|$)', "", text)):
        raise InputError(f"{path} is not {encoding} text: it holds NUL bytes. Save it as CSV UTF-8, or set `encoding`.")
    delimiter, above, header = _find_header(path, text, known_column)
    try:
        # One spare column shows a row that is too long, and forgives a delimiter at its end.
        frame = pd.read_csv(
            io.StringIO(text),
            sep=delimiter,
            names=range(len(header) + 1),
            skiprows=above,
            dtype="string",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{path} has a row that does not fit its header ({str(error).strip()}). Correct it.") from None
    frame = frame.apply(_tidy)
    frame.index += above + 1
    # Joined files repeat their header.
    frame = frame[(frame != "").any(axis=1) & (frame != frame.iloc[0]).any(axis=1)]
    frame = _named(path, frame, header)
    frame.attrs["delimiter"] = delimiter
    return frame


def _find_header(path: Path, text: str, known_column: str) -> tuple[str, int, list[str]]:
    """Return the delimiter, the number of rows above the header, and the header."""
    lines = list(islice(io.StringIO(text), _HEAD_LINES))
    try:
        rows = [
            (delimiter, above, [unicodedata.normalize("NFC", cell.strip()) for cell in row])
            for delimiter in _DELIMITERS
            for above, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        ]
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}).") from None
    if not any(any(row) for *_, row in rows):
        raise InputError(f"{path} is empty.")
    # A title above the header may mention the column too, but fills fewer cells.
    headers = [row for row in rows if name_key(known_column) in map(name_key, row[2])]
    delimiter, above, header = max(headers or rows, key=lambda row: (sum(map(bool, row[2])), -row[1]))
    if not headers:
        raise InputError(f"{path} has no column {known_column!r}. Its header seems to be: {listed(header)}")
    return delimiter, above, header


def _named(path: Path, frame: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Name the columns. The first filled one may lack a name: pandas and R number the rows there."""
    names = [*header, ""]
    first_named = next(place for place, name in enumerate(names) if name)
    for place in range(first_named, len(names)):
        if not names[place] and len(filled := frame[place][frame[place] != ""]):
            raise InputError(
                f"{path}, row {filled.index[0]}: {filled.iloc[0]!r} stands in column {place + 1}, which has no name "
                "in the header. Name the column, or quote the cells that hold the delimiter."
            )
    named = [place for place, name in enumerate(names) if name]
    return frame[named].set_axis([names[place] for place in named], axis=1)
