"""A CSV or Parquet file as a frame of cells, indexed by the row numbers that a spreadsheet shows."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from deqlab.core.errors import InputError
from deqlab.tasks.names import name_key
from deqlab.tasks.table.csv_rows import read_rows

_NOT_TEXT = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".gz", ".zip", ".bz2", ".xz", ".pkl", ".npz", ".npy"}
# What pandas calls a first column without a name. It is read only if it holds more than row numbers.
ROW_NAMES = "Unnamed: 0"


def read_table(path: Path, known_column: str, encoding: str, keep_blank_rows: bool = False) -> pd.DataFrame:
    """Return numeric or text columns. A blank text cell is "".

    The header is the first row that holds `known_column`. `attrs["delimiter"]` is a CSV file's delimiter.
    `attrs["unreadable"]` says what each Parquet column holds that is neither numbers nor text. It is left blank.
    """
    if not path.is_file():
        raise InputError(f"the source {path} is not a file. Correct it.")
    if path.suffix.lower() in _NOT_TEXT:
        raise InputError(f"{path} is neither CSV nor Parquet. Save or unpack it as one of them.")
    if path.suffix.lower() in (".parquet", ".pq", ".parq"):
        frame = _read_parquet(path)
    else:
        frame = _read_csv(path, known_column, encoding, keep_blank_rows)
    if repeated := [name for name, count in Counter(map(name_key, frame.columns)).items() if count > 1]:
        raise InputError(f"{path} has more than one column named {repeated[0]!r}. Rename one.")
    if frame.empty:
        raise InputError(f"{path} has no rows below its header.")
    return frame


def tidy(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("").str.normalize("NFC").str.strip()


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        table = parquet.read_table(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Write it again.") from error
    # pandas stores a frame's unnamed index under such a name.
    unnamed = [name for name in table.column_names if name.startswith("__index_level_")]
    if unnamed and ROW_NAMES not in table.column_names and not pa.types.is_integer(table[unnamed[0]].type):
        table = table.append_column(ROW_NAMES, table[unnamed[0]])
    table = table.drop_columns(unnamed)
    unreadable = {}
    for place, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        if not _has_plain_cells(column):
            unreadable[field.name.strip()] = str(field.type)
            table = table.set_column(place, field.name, pa.nulls(len(table), pa.string()))
    frame = table.to_pandas(ignore_metadata=True)
    for name in frame.columns:
        if frame[name].dtype.kind not in "iuf":
            frame[name] = tidy(frame[name])
    frame.index += 1
    frame = frame.rename(columns=str.strip)
    frame.attrs["unreadable"] = unreadable
    return frame


def _has_plain_cells(column: pa.ChunkedArray) -> bool:
    """Lists, records and bytes that are not text have no form as text."""
    # pandas writes out its own types, such as the intervals of `cut`.
    if getattr(column.type, "extension_name", "").startswith("pandas."):
        return True
    try:
        column.cast(pa.large_string())
    except pa.ArrowException:
        return False
    return True


def _read_csv(path: Path, known_column: str, encoding: str, keep_blank_rows: bool) -> pd.DataFrame:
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
    delimiter, header, rows = read_rows(path, text, known_column, keep_blank_rows)
    frame = pd.DataFrame(list(rows.values()), list(rows), range(len(header)), dtype="string")
    frame = _named(path, frame.apply(tidy), header)
    frame.attrs["delimiter"] = delimiter
    return frame


def _named(path: Path, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Name the columns. The first filled one may lack a name: pandas and R number the rows there."""
    first_named = next(place for place, name in enumerate(names) if name)
    for place in range(first_named, len(names)):
        if not names[place] and len(filled := frame[place][frame[place] != ""]):
            raise InputError(
                f"{path}, row {filled.index[0]}: {filled.iloc[0]!r} stands in column {place + 1}, which has no name "
                "in the header. Name the column, or quote the cells that hold the delimiter."
            )
    if first_named and ROW_NAMES not in names and not frame[0].str.fullmatch("[0-9]*").all():
        names = [ROW_NAMES, *names[1:]]
    named = [place for place, name in enumerate(names) if name]
    return frame[named].set_axis([names[place] for place in named], axis=1)
