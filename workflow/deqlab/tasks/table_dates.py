"""Dates that were saved as numbers. As a feature, a date would tell a model the row's period, and so its domain."""

import re

import pandas as pd

from deqlab.core.errors import InputError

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


def as_dates(values: pd.Series, name: str, source: str) -> pd.Series | None:
    """Return the column as text if it holds dates, or None if it holds numbers. Refuse one that may hold either."""
    known = values.dropna()
    is_named, is_whole = bool(_DATE_NAME.search(_words(name))), bool((known % 1 == 0).all())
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


def _words(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _text(dates: pd.Series, like: pd.Series) -> pd.Series:
    return dates.astype("string").reindex(like.index).fillna("")
