"""Dates, as text or saved as numbers. As a feature, a date would tell a model the row's period, and so its domain."""

import re
import warnings

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from deqlab.core.errors import InputError
from deqlab.tasks.names import words_of

_DATE_NAME = re.compile(r"(?<![a-z])(date|datetime|timestamp|datum|fecha|dob|birthday|birthdate)(?![a-z])")
_SPREADSHEET_EPOCH = "1899-12-30"
# Each way to count time: its unit and its origin.
_COUNTS = {
    "a spreadsheet's day numbers": ("D", _SPREADSHEET_EPOCH),
    "seconds since 1970": ("s", "1970"),
    "milliseconds since 1970": ("ms", "1970"),
}
# Numbers that all fall in these years are suspect. In a column that is named like a date, a wider span is.
_LIKELY, _POSSIBLE = ("2000", "2036"), ("1920", "2100")
# A count since 1970 that is smaller than this is more probably some other number.
_EARLIEST_SINCE_1970 = "1980"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_PERIOD = r"([0-9]{4})[-_ ]?[QqWwMm]([0-9]{1,2})"
_DAY = rf"[0-9]{{1,4}}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,4}}|(?:[0-9]{{1,2}}[-. ]+)?{_MONTH}[-., ]+[0-9]+"
_WRITTEN = (
    rf"(?:[a-z]+,? )?(?:{_DAY})(?:\D.*)?"
    rf"|(?:19|20)[0-9]{{2}}[-/][01][0-9]|[01]?[0-9]/(?:19|20)[0-9]{{2}}|{_PERIOD}|[0-9]{{1,2}}:[0-9]{{2}}:[0-9]{{2}}.*"
)
# Those that pandas does not guess.
_FORMATS = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%y", "%b %Y", "%b-%y", "%m/%Y", "%m.%Y")
_SAMPLE = 200


def as_dates(values: pd.Series, name: str, source: str) -> pd.Series | None:
    """Return the column as text if it holds dates, or None if it holds numbers. Refuse one that may hold either."""
    known = values.dropna()
    is_named, is_whole = bool(_DATE_NAME.search(words_of(name))), bool((known % 1 == 0).all())
    if known.nunique() < 2:
        return None
    if is_whole and known.between(19000101, 20991231).all():
        dates = pd.to_datetime(known.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        if dates.notna().all():
            return _text(dates, values)
    for form, (unit, origin) in _COUNTS.items():
        first, last = _POSSIBLE if is_named else _LIKELY
        span = (first if origin == _SPREADSHEET_EPOCH else max(first, _EARLIEST_SINCE_1970), last)
        if known.between(*((pd.Timestamp(year) - pd.Timestamp(origin)) / pd.Timedelta(1, unit) for year in span)).all():
            dates = pd.to_datetime(known, unit=unit, origin=origin)
            if is_named:
                return _text(dates, values)
            if is_whole:
                raise InputError(
                    f"{source}, column {name!r}: its numbers may be dates saved as {form}, as {known.iloc[0]:.0f} for "
                    f"{dates.iloc[0]:%Y-%m-%d}. List the column under `ignore` if so, and under `numeric` if not."
                )
    return None


def look_like_dates(cells: pd.Series, name: str, in_doubt: bool) -> bool:
    """`in_doubt` is the answer for numbers that may be dates or quantities."""
    if cells.dtype.kind not in "iuf":
        sample = cells.dropna().drop_duplicates().head(_SAMPLE).astype("string")
        return 2 * int(sample.str.fullmatch(_WRITTEN, case=False).sum()) > len(sample)
    try:
        return as_dates(cells.astype(float), name, "") is not None
    except InputError:
        return in_doubt


def order_of_dates(cells: pd.Series, place: str) -> NDArray[np.intp] | None:
    """Return the rank of each date that is written as text, or None if the cells are not all dates of one format."""
    if cells.str.fullmatch(_PERIOD).all():
        return _ranks(cells.str.extract(_PERIOD).astype(int) @ [100, 1])
    with warnings.catch_warnings(action="ignore"):
        guessed = {guess_datetime_format(cell, first) for cell in cells.head(_SAMPLE) for first in (False, True)}
    # Nobody writes the day between the year and the month.
    formats = ["ISO8601", *_FORMATS, *sorted(form for form in guessed if form and not re.match("%Y.?%d", form))]
    readings = [pd.to_datetime(cells, format=form, errors="coerce", utc=True) for form in formats]
    orders = [_ranks(dates) for dates in readings if dates.notna().all()]
    if any((order != orders[0]).any() for order in orders):
        raise InputError(
            f"{place}: in dates such as {cells.iloc[0]!r}, the day or the month may come first. "
            "Write them as 2024-01-31."
        )
    return orders[0] if orders else None


def _ranks(values: pd.Series) -> NDArray[np.intp]:
    return pd.factorize(values, sort=True)[0]


def _text(dates: pd.Series, like: pd.Series) -> pd.Series:
    return dates.astype("string").reindex(like.index).fillna("")
