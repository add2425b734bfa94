"""CSV text as rows of cells. A row whose cells may have slipped into other columns is refused."""

import csv
import io
import statistics
import unicodedata
from itertools import islice
from pathlib import Path

from deqlab.core.errors import InputError
from deqlab.tasks.names import listed, name_key

_DELIMITERS = ",;\t|"
_HEAD_LINES = 100
_LONGEST_CELL = 2**31 - 1
_QUOTE_REMEDY = 'Remove the mark, or write the cell in quotes with the mark doubled: """" for a ditto mark.'

# Each row's cells, by the number that a spreadsheet shows for it.
NumberedRows = dict[int, list[str]]


def read_rows(
    path: Path, text: str, known_column: str, keep_blank_rows: bool = False
) -> tuple[str, list[str], NumberedRows]:
    """Return the delimiter, the header up to its last name, and the filled rows below it with as many cells.

    With `keep_blank_rows`, a row of blank cells counts too, as it does for pandas. An empty line never does.
    """
    csv.field_size_limit(_LONGEST_CELL)
    delimiter, above, header = _find_header(path, text, known_column)
    header = header[: _filled_length(header)]
    if len(header) == 1:
        # One column has no delimiter, so a comma belongs to its cell.
        delimiter = next((unused for unused in _DELIMITERS if unused not in text), delimiter)
    # The added blank line comes out as a row of its own unless a quote is still open.
    reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=delimiter, skipinitialspace=True)
    *below, last = islice(reader, above, None)
    if last:
        raise InputError(f'{path}, row {above + len(below) + 1}: a quote mark (") is never closed. {_QUOTE_REMEDY}')
    rows = dict(enumerate(below, above + 1))
    _refuse_swallowed_rows(path, rows, delimiter, len(header))
    blank_rows = {number for number, row in rows.items() if len(row) >= min(2, len(header)) and not _filled_length(row)}
    # Joined files repeat their header.
    rows = {number: row for number, row in rows.items() if _filled_length(row) and not _repeats(row, header)}
    # A line such as `Source: our survey` is far too short for an example, and counts as a row without a value.
    known_place = list(map(name_key, header)).index(name_key(known_column))
    longest_note = max(1, min(known_place, len(header) // 2))
    full = {number: row for number, row in rows.items() if len(row) > longest_note or len(row) == len(header)}
    if keep_blank_rows:
        # To pass over a short line would shift all rows below it, so only those at the end are notes.
        end = max(full, default=0)
        full = {number: row for number, row in rows.items() if number <= end or len(row) > 1}
    _refuse_long_rows(path, full, len(header), delimiter)
    _refuse_slipped_rows(path, full, len(header))
    blank = [""] * len(header)
    numbers = sorted(full.keys() | blank_rows) if keep_blank_rows else list(rows)
    return delimiter, header, {number: full.get(number, blank)[: len(header)] for number in numbers}


def _find_header(path: Path, text: str, known_column: str) -> tuple[str, int, list[str]]:
    """Return the delimiter, the number of rows above the header, and the header."""
    lines = list(islice(io.StringIO(text), _HEAD_LINES))
    rows = [
        (delimiter, above, list(map(_tidy, row)))
        for delimiter in _DELIMITERS
        for above, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    ]
    if not any(any(row) for *_, row in rows):
        raise InputError(f"{path} is empty.")
    # A title above the header may mention the column too, but fills fewer cells.
    headers = [row for row in rows if name_key(known_column) in map(name_key, row[2])]
    delimiter, above, header = max(headers or rows, key=lambda row: (sum(map(bool, row[2])), -row[1]))
    if not headers:
        raise InputError(f"{path} has no column {known_column!r}. Its header seems to be: {listed(header)}")
    # Where row names have no heading, a row whose class is named like its column fills one cell more than the header.
    filled = sum(map(bool, header))
    first = next(row for row in headers if row[0] == delimiter and sum(map(bool, row[2])) >= filled - 1)
    return first if _filled_length(first[2]) > 2 else (delimiter, above, header)


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def _filled_length(row: list[str]) -> int:
    """Return the number of cells up to the last one that is not blank."""
    return next((length for length in range(len(row), 0, -1) if row[length - 1].strip()), 0)


def _repeats(row: list[str], header: list[str]) -> bool:
    return len(row) >= len(header) and all(_tidy(cell) == name for cell, name in zip(row, header, strict=False))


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


def _refuse_long_rows(path: Path, rows: NumberedRows, width: int, delimiter: str) -> None:
    long = [number for number, row in rows.items() if _filled_length(row) > width]
    if not long:
        return
    if len(rows) > 1 and all(len(row) == width + 1 for row in rows.values()):
        raise InputError(
            f"{path}: every row has one cell more than the header. If its first cell, as {rows[long[0]][0]!r}, is the "
            f"row's name (R's write.table does that), put {delimiter!r} at the start of the header. "
            "If not, name the column that lacks a name."
        )
    place = _filled_length(rows[long[0]])
    raise InputError(
        f"{path}, row {long[0]}: {rows[long[0]][place - 1].strip()!r} stands in column {place}, and the header has "
        f"{width}. Quote the cells that hold the delimiter, or name every column."
    )


def _refuse_slipped_rows(path: Path, rows: NumberedRows, width: int) -> None:
    """Nothing shows which cell a short row lacks. A delimiter at a row's end is forgiven where it can hide nothing."""
    usual = max(width, statistics.mode(map(len, rows.values()))) if rows else width
    may_end_blank = any(_filled_length(row) < width for row in rows.values())
    for number, row in rows.items():
        if len(row) < usual and _filled_length(row) < width:
            raise InputError(
                f"{path}, row {number}: it has {len(row)} cells in place of {usual}, so its values may stand in the "
                "wrong columns. Put in the delimiter of each blank cell."
            )
        if len(row) > usual and may_end_blank:
            raise InputError(
                f"{path}, row {number}: it has {len(row)} cells in place of {usual}, so its values may stand in the "
                "wrong columns. Quote the cells that hold the delimiter, or remove the one at the row's end."
            )
