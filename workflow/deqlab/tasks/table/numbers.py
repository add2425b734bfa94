"""Numbers as people and spreadsheets write them: 1,234.5, 1.234,5, 1 234,5, 12%, $5 and (5)."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from deqlab.core.errors import InputError

Decimal = Literal[".", ","]

_UNIT = r"[%$€£¥₹]"
_GAPS = " '’\u00a0\u202f\u2009"
# NFKC would also turn 5² into 52.
_FROM_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_PLAIN = rf"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}"
_WITH_UNIT = r"[<>~≈≤≥]?\s*[+-]?[0-9][0-9.,]*\s*[a-zA-Zµ°/²³]*"
_DOTTED_DATE = r"[0-9]{1,4}\.[0-9]{1,2}\.[0-9]{1,4}"
# So few values, such as 1st, 2nd and 3rd, lose nothing as categories.
_FEW = 10
# Among numbers, these stand for a missing one. Among words they may be words.
_NO_NUMBER = ("-", "--", "–", "—", ".", "none", "nan")


def read_numbers(
    columns: Mapping[str, pd.Series],
    decimal: Decimal | None,
    delimiter: str | None,
    source: str,
    usual: Decimal | None = None,
) -> tuple[dict[str, pd.Series], Decimal | None]:
    """Return the columns that hold numbers, as floats with NaN for blanks, and the decimal mark if they show one.

    Text columns are left out. The `usual` mark decides where the columns themselves do not.
    """
    numbers: dict[str, pd.Series] = {}
    undecided: dict[str, dict[Decimal, pd.Series]] = {}
    seen: set[Decimal] = set()
    for name, cells in columns.items():
        readings = _readings(cells, decimal, f"{source}, column {name!r}")
        if len(readings) == 1:
            seen |= readings.keys()
        if len(readings) == 2 and not readings["."].equals(readings[","]):
            undecided[name] = readings
        elif readings:
            numbers[name] = next(iter(readings.values()))
    seen = seen or ({usual} if usual else set())
    for name, readings in undecided.items():
        example = columns[name][readings["."].fillna(0) != readings[","].fillna(0)]
        # Where commas are decimal, spreadsheets separate cells with semicolons.
        marks = seen or ({"."} if "." in example.iloc[0] and delimiter != ";" else set())
        if len(marks) != 1:
            raise InputError(
                f"{source}, column {name!r}, row {example.index[0]}: the mark in {example.iloc[0]!r} may be decimal "
                'or separate thousands. Set `decimal` to "." or ",".'
            )
        numbers[name] = readings[next(iter(marks))]
    return numbers, next(iter(seen)) if len(seen) == 1 else None


def are_measurements(texts: pd.Series) -> bool:
    """Say whether most of a text column's distinct values are numbers, and too many to be categories."""
    bare = _undecorated(texts.drop_duplicates())
    count = int((bare.str.fullmatch(_pattern(".")) | bare.str.fullmatch(_pattern(","))).sum())
    return count > _FEW and 2 * count > len(bare)


def first_ambiguous_negative(cells: pd.Series) -> str | None:
    """Return a cell such as 2- or (2), if all such cells are as likely to be grades as an accountant's negatives."""
    signed = cells[cells.str.fullmatch(r".*[0-9][-−–]|\(.*\)")]
    return signed.iloc[0] if len(signed) and signed.str.fullmatch(r"\(?[0-9]{1,2}[-−–)]").all() else None


def ungrouped(names: pd.Series, decimal: Decimal) -> pd.Series:
    """Where names are whole numbers, drop the thousands separators that a spreadsheet adds: 2 019 is 2019."""
    separators = f"[{',' if decimal == '.' else '.'}{_GAPS}]"
    are_whole = names.str.fullmatch(rf"(?:-?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{separators}[0-9]{{3}})+))?").all()
    return names.str.replace(separators, "", regex=True) if are_whole else names


def _readings(cells: pd.Series, decimal: Decimal | None, place: str) -> dict[Decimal, pd.Series]:
    """Return the column's values under each decimal mark that fits all of its cells."""
    if cells.dtype.kind in "iuf":
        values = _finite(cells.astype(float), place)
        return {".": values, ",": values}
    filled = cells[(cells != "") & ~cells.str.lower().isin(_NO_NUMBER)]
    # Most columns need none of the slow rewriting.
    bare = filled if filled.str.fullmatch(_PLAIN).all() else _undecorated(filled)
    marks: tuple[Decimal, ...] = (decimal,) if decimal else (".", ",")
    fitting = {mark: bare.str.fullmatch(_pattern(mark)) for mark in marks}
    whole = [mark for mark, fits in fitting.items() if fits.all()]
    if whole:
        _refuse_mixed_units(filled, place)
        return {mark: _finite(_floats(bare, mark), place).reindex(cells.index) for mark in whole}
    fits = max(fitting.values(), key=lambda fits: fits.sum())
    if not fits.any() and filled.nunique() <= _FEW:
        return {}
    if 2 * (fits | bare.str.fullmatch(_WITH_UNIT) & ~bare.str.fullmatch(_DOTTED_DATE)).sum() > len(filled):
        odd = filled[~fits]
        raise InputError(
            f"{place}, row {odd.index[0]}: {odd.iloc[0]!r} is not a number like the column's others, or has a unit. "
            "Correct it, list it under `missing`, or list the column under `categorical` or `ignore`."
        )
    return {}


def _pattern(decimal: Decimal) -> str:
    separator = "," if decimal == "." else "."
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{separator}{_GAPS}][0-9]{{3}})+"
    if decimal == ".":
        # Indian grouping, as in 12,34,567.
        grouped += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    return rf"[+-]?(?:(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}"


def _undecorated(cells: pd.Series) -> pd.Series:
    cells = cells.str.translate(_FROM_FULL_WIDTH)
    cells = cells.str.replace(rf"[{_GAPS}]*{_UNIT}[{_GAPS}]*", "", regex=True).str.replace("[−–]", "-", regex=True)
    # Accountants' negatives, and the marks that keep a spreadsheet from converting a cell.
    for pattern, plain in ((r"^\((.*)\)$", r"-\1"), (r"^(.*[0-9])-$", r"-\1"), (r'^="(.*)"$', r"\1"), ("^'", "")):
        cells = cells.str.replace(pattern, plain, regex=True)
    return cells


def _floats(cells: pd.Series, decimal: Decimal) -> pd.Series:
    plain = cells.str.replace(rf"[^0-9eE+{decimal}-]", "", regex=True).str.replace(",", ".", regex=False)
    return plain.astype(float)


def _finite(values: pd.Series, place: str) -> pd.Series:
    infinite = values[np.isinf(values)]
    if len(infinite):
        raise InputError(f"{place}, row {infinite.index[0]}: the value is infinite. Correct it, or leave it blank.")
    return values


def _refuse_mixed_units(cells: pd.Series, place: str) -> None:
    if not cells.str.contains(_UNIT).any():
        return
    units = cells.str.extract(f"({_UNIT})", expand=False).fillna("")
    other = cells[units != units.iloc[0]]
    if len(other):
        raise InputError(
            f"{place}, row {other.index[0]}: {other.iloc[0]!r} has another unit than {cells.iloc[0]!r}. Use one."
        )
