"""A CSV or Parquet file as a frame of cells, indexed by the row numbers that a spreadsheet shows.

Python's `csv` parses the text, and refuses a quote that is never closed or is followed by more text. It accepts these,
which are refused here because cells may have moved to other columns or rows: a row with too few or too many cells, a
header that is one cell short, and two stray quote marks that make one cell of several rows. A title above the header,
blank rows, a repeated header, footnotes and a delimiter at a row's end are passed over.
"""

import csv
import io
import statistics
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, name_key

_NOT_TEXT = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".gz", ".zip", ".bz2", ".xz", ".pkl", ".npz", ".npy"}
# What pandas calls a first column without a name. It is read only if it holds more than row numbers.
ROW_NAMES = "Unnamed: 0"
_DELIMITERS = ",;\t|"
_HEAD_LINES = 100
_LONGEST_CELL = 2**31 - 1
_QUOTE_REMEDY = 'Remove the mark, or write the cell in quotes with the mark doubled: """" for a ditto mark.'

# Each row's cells, by the number that a spreadsheet shows for it.
NumberedRows = dict[int, list[str]]


def read_table(path: Path, known_column: str, encoding: str, keep_blank_rows: bool = False) -> pd.DataFrame:
    """Return numeric or text columns. A blank text cell is "".

    A CSV file's header is the first row that holds `known_column`, and `attrs["delimiter"]` is its delimiter. With
    `keep_blank_rows`, a row of blank cells counts too, as it does for pandas. An empty line never does.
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
    repeated = [name for name, count in Counter(map(name_key, frame.columns)).items() if count > 1]
    if repeated:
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
    # pandas can write out its extension types, such as the intervals of `cut`.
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
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}). Save it as CSV UTF-8, or set `encoding`, as to cp1252 or utf-16."
        ) from None
    csv.field_size_limit(_LONGEST_CELL)
    delimiter, header_row, header = _find_header(path, text, known_column)
    if len(header) == 1:
        # One column has no delimiter, so a comma belongs to its cell.
        delimiter = next((unused for unused in _DELIMITERS if unused not in text), delimiter)
    parsed = _parse(path, text, delimiter, header_row, len(header))
    rows = _example_rows(path, parsed, header, known_column, keep_blank_rows)
    frame = _named(path, pd.DataFrame(list(rows.values()), list(rows), range(len(header)), dtype="string"), header)
    frame.attrs["delimiter"] = delimiter
    return frame


def _find_header(path: Path, text: str, known_column: str) -> tuple[str, int, list[str]]:
    """Return the delimiter, the header's row number, and the header up to its last name."""
    lines = list(islice(io.StringIO(text), _HEAD_LINES))
    rows = [
        (delimiter, number, _without_blank_end(list(map(_tidy_cell, row))))
        for delimiter in _DELIMITERS
        for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1)
    ]
    if not any(row for *_, row in rows):
        raise InputError(f"{path} is empty.")
    # A title above the header may mention the column too, but fills fewer cells.
    headers = [row for row in rows if name_key(known_column) in map(name_key, row[2])]
    delimiter, number, header = max(headers or rows, key=lambda row: (sum(map(bool, row[2])), -row[1]))
    if not headers:
        raise InputError(
            f"{path} has no column {known_column!r}. Its header seems to be: {listed(list(map(repr, header)))}. "
            "Correct the name, or set `encoding` if the header is garbled."
        )
    # Where row names have no heading, a row whose class is named like its column fills one cell more than the header.
    filled = sum(map(bool, header))
    first = next(row for row in headers if row[0] == delimiter and sum(map(bool, row[2])) >= filled - 1)
    return first if len(first[2]) > 2 else (delimiter, number, header)


def _parse(path: Path, text: str, delimiter: str, header_row: int, width: int) -> NumberedRows:
    """Return the rows below the header."""
    lines, rows = io.StringIO(text), {}
    # A title need not be valid CSV.
    list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), header_row))
    try:
        for number, row in enumerate(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), header_row + 1
        ):
            rows[number] = row
    except csv.Error as error:
        raise InputError(
            f'{path}, row {header_row + len(rows) + 1}: a quote mark (") opens a cell, and none closes it at its end '
            f"({error}). {_QUOTE_REMEDY}"
        ) from None
    _refuse_swallowed_rows(path, rows, delimiter, width)
    return {number: list(map(_tidy_cell, row)) for number, row in rows.items()}


def _example_rows(
    path: Path, rows: NumberedRows, header: list[str], known_column: str, keep_blank_rows: bool
) -> NumberedRows:
    """Return the rows that stand for examples, each as wide as the header."""
    width = len(header)
    # Joined files repeat their header.
    filled = {number: row for number, row in rows.items() if any(row) and row[:width] != header}
    # A line such as `Source: our survey` is far too short for an example, and counts as a row without a value.
    longest_note = max(1, min(list(map(name_key, header)).index(name_key(known_column)), width // 2))
    full = {number: row for number, row in filled.items() if len(row) > longest_note or len(row) == width}
    numbers = list(filled)
    if keep_blank_rows:
        # To pass over a short line would shift all rows below it, so only those at the end are notes.
        end = max(full, default=0)
        full = {number: row for number, row in filled.items() if number <= end or len(row) > 1}
        numbers = [
            number for number, row in rows.items() if number in full or (len(row) >= min(2, width) and not any(row))
        ]
    _refuse_ragged_rows(path, full, width)
    return {number: full.get(number, [""] * width)[:width] for number in numbers}


def _named(path: Path, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Name the columns. The first filled one may lack a name: pandas and R number the rows there."""
    first_named = next(place for place, name in enumerate(names) if name)
    for place in range(first_named, len(names)):
        filled = frame[place][frame[place] != ""]
        if not names[place] and len(filled):
            raise InputError(
                f"{path}, row {filled.index[0]}: {filled.iloc[0]!r} stands in column {place + 1}, which has no name "
                "in the header. Name the column, or quote the cells that hold the delimiter."
            )
    if first_named and ROW_NAMES not in names and not frame[0].str.fullmatch("[0-9]*").all():
        names = [ROW_NAMES, *names[1:]]
    named = [place for place, name in enumerate(names) if name]
    return frame[named].set_axis([names[place] for place in named], axis=1)


def _tidy_cell(cell: str) -> str:
    # Fixed-width exports pad a cell with NULs.
    return unicodedata.normalize("NFC", cell.rstrip("\0").strip())


def _without_blank_end(row: list[str]) -> list[str]:
    return next((row[:length] for length in range(len(row), 0, -1) if row[length - 1]), [])


def _refuse_swallowed_rows(path: Path, rows: NumberedRows, delimiter: str, width: int) -> None:
    """Two stray quote marks are valid CSV: they make one cell of all the rows between them."""
    broken = [(number, cell) for number, row in rows.items() for cell in row if "\n" in cell]
    like_rows: list[tuple[int, str]] = []
    for number, cell in broken:
        lines = [line for line in delimiter.join(rows[number]).split("\n") if line.strip()]
        if len(lines) > 1 and statistics.median_low(line.count(delimiter) + 1 for line in lines) >= width:
            like_rows.append((number, cell))
    for number, cell in like_rows:
        # Among many notes of several lines, a few have as many commas as a row.
        if cell.lstrip(" ").startswith((delimiter, "\n")) or 2 * len(like_rows) > len(broken):
            raise InputError(
                f'{path}, row {number}: a quote mark (") opens a cell that runs over {len(cell.splitlines()):,} '
                f"lines, which look like rows. {_QUOTE_REMEDY} "
                "If they are one cell, remove its line breaks or save the table as Parquet."
            )


def _refuse_ragged_rows(path: Path, rows: NumberedRows, width: int) -> None:
    """Nothing shows which cell a short row lacks. A delimiter at a row's end is forgiven where it can hide nothing."""
    filled = {number: len(_without_blank_end(row)) for number, row in rows.items()}
    if len(rows) > 1 and max(filled.values()) > width and all(len(row) == width + 1 for row in rows.values()):
        raise InputError(
            f"{path}: every row has one cell more than the header. If the first cell is the row's name (R's "
            "write.table does that), put a delimiter at the start of the header. If not, name the column that lacks "
            "a name."
        )
    usual = max(width, statistics.mode(map(len, rows.values()))) if rows else width
    may_end_blank = any(length < width for length in filled.values())
    for number, row in rows.items():
        if filled[number] > width:
            raise InputError(
                f"{path}, row {number}: {row[filled[number] - 1]!r} stands in column {filled[number]}, and the header "
                f"has {width}. Quote the cells that hold the delimiter, or name every column."
            )
        if (len(row) < usual and filled[number] < width) or (len(row) > usual and may_end_blank):
            raise InputError(
                f"{path}, row {number}: it has {len(row)} cells in place of {usual}, so its values may stand in the "
                "wrong columns. Write the delimiter of each blank cell, and quote the cells that hold the delimiter."
            )
