"""Columns that show that rows may depend on each other: identifiers, dates, times and row numbers.

Only the user knows what a column means, so these signs lead to a question, and never to a split. A column with at
least three values may be

- a group, if it is no input and repeats words or whole numbers; if it is named like `patient_id` and repeats values;
  or if it repeats ten or more values, each of which nearly always comes with one target;
- a time, if it holds dates other than dates of birth; if it is named like `day` or `year`, and as an input is also
  sorted or has the target drift along it; or if it counts the rows and is no input, while most inputs drift along it.
"""

import json
import re
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from deqlab.core.errors import InputError
from deqlab.seeding import numpy_stream
from deqlab.tasks.names import words_of

_INDIVIDUAL = "patient|subject|participant|person|user|customer|client|speaker|animal|device|session|household|family"
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|guid|identifier|mrn)|id .*|pid|index|idx|unnamed 0"
    rf"|({_INDIVIDUAL}|row|record|case|sample|serial) ?(id|no|nr|num|number|code|key|name)|{_INDIVIDUAL}|row"
)
_TIME = re.compile(r"(.* )?(date|datetime|time|timestamp|timestep|day|week|month|quarter|year|period)|t|step|frame")
_BIRTH = re.compile(r"birth|\bdob\b|\bborn\b")
# One for each split.
_MIN_VALUES = 3
_MIN_GROUPS = 10
# Neighbours are alike if they differ by less than this share of what any two rows do.
_ALIKE = 0.25
# The sum of differences that chance must be expected to give before their absence is a sign.
_MIN_EXPECTED = 10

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


class DependenceCheck:
    """Looks for those signs in the columns other than the target and the domain: numbers or text, with NA if blank."""

    def __init__(
        self, source: str, columns: Mapping[str, pd.Series], targets: NDArray[Any], domains: NDArray[Any] | None
    ) -> None:
        frame = pd.DataFrame({name: cells.reset_index(drop=True) for name, cells in columns.items()})
        domain_codes = pd.factorize(np.zeros(len(targets)) if domains is None else domains)[0]
        # Copies of a row stay on one side anyway, and would make every column look like an identifier.
        distinct = ~pd.concat([frame, pd.Series(domain_codes)], axis=1).duplicated().to_numpy()
        self.source, self.frame = source, frame[distinct].reset_index(drop=True)
        self.targets, self.domains = pd.Series(targets[distinct]), domain_codes[distinct]
        self.rows = np.flatnonzero(distinct)

    def refuse_random_split(self, names: Collection[str], inputs: Collection[str]) -> None:
        """Raise if one of the columns `names` may hold groups or times."""
        # Fewer values could not fill the splits.
        names = [name for name in names if self.frame[name].groupby(self.domains).nunique().max() >= _MIN_VALUES]
        times = [name for name in names if self._may_be_time(name, name in inputs)]
        for name in sorted(names, key=_is_identifier, reverse=True):
            if name not in times and self._may_be_groups(name, name in inputs):
                cells = self.frame[name].dropna()
                sign = f"may say whose rows belong together: it has {cells.nunique():,} values in {len(cells):,} rows"
                raise InputError(ask_for_split(self.source, name, sign, "group"))
        # Only now, since the inputs also drift along the numbers of groups.
        times = times or [name for name in names if name not in inputs and self._inputs_drift_along(name, inputs)]
        if times:
            raise InputError(ask_for_split(self.source, times[0], "may be the time of each row", "time"))

    def first_that_determines_target(self, inputs: Collection[str]) -> str | None:
        """Return an input whose many values each come with one target, as a patient's code or exact height does."""
        distinct = ~self.frame[list(inputs)].duplicated()
        for name in inputs:
            cells = self.frame[name][distinct]
            # A target may be any function of a quantity. A number that names a group also comes in runs.
            in_runs = cells.dtype.kind not in "iuf" or (cells != cells.shift()).sum() < 2 * cells.nunique()
            if in_runs and _count_repeated(cells) >= _MIN_GROUPS and _determines(self.targets[distinct], cells):
                return name
        return None

    def is_row_number(self, name: str) -> bool:
        """Say whether a column is named like an identifier, and has another number in nearly every row."""
        return _is_identifier(name) and _is_whole(self.frame[name]) and self._distinct_share(name) > 0.9

    def leaks_target(self, name: str, groups: NDArray[Any] | None = None) -> bool:
        """Say whether a column only counts, and the rows were counted in the order of their targets."""
        cells = self.frame[name]
        if not _is_whole(cells) or not (_is_identifier(name) or self._is_counter(name)):
            return False
        # That the rows of one group follow each other does no harm once the split keeps them together.
        once = ~cells.duplicated() if groups is None else ~pd.Series(groups[self.rows]).duplicated()
        return _is_smooth(self.targets[once], cells[once])

    def _may_be_groups(self, name: str, is_input: bool) -> bool:
        cells = self.frame[name]
        is_measurement = cells.dtype.kind == "f" and not _is_whole(cells)
        # One value that repeats is a filler, such as "none".
        return _count_repeated(cells) > 1 and (_is_identifier(name) or not (is_input or is_measurement))

    def _may_be_time(self, name: str, is_input: bool) -> bool:
        cells = self.frame[name]
        if _BIRTH.search(words_of(name)) or (_is_identifier(name) and cells.dtype.kind in "iuf"):
            return False
        if look_like_dates(cells, name, in_doubt=not is_input):
            return True
        if not _TIME.fullmatch(words_of(name)):
            return False
        # As an input it may well be a duration, or the day of the week.
        is_number = cells.dtype.kind in "iuf"
        return not is_input or (is_number and (_is_sorted(cells, 0.9) or _is_smooth(self.targets, cells)))

    def _inputs_drift_along(self, name: str, inputs: Collection[str]) -> bool:
        cells = self.frame[name]
        if cells.dtype.kind not in "iuf" or not (self._is_counter(name) or _is_sorted(cells, 1)):
            return False
        drifts = [_is_smooth(self.frame[each], cells) for each in inputs if self.frame[each].dtype.kind in "iuf"]
        return 2 * sum(drifts) > len(drifts)

    def _is_counter(self, name: str) -> bool:
        """Say whether a column's whole numbers all differ, and either rise along the file or leave no gap."""
        cells = self.frame[name]
        if not _is_whole(cells) or self._distinct_share(name) < 1:
            return False
        return _is_sorted(cells, 0.9) or cells.max() - cells.min() < cells.count()

    def _distinct_share(self, name: str) -> float:
        """Each domain may count from 1 again."""
        return float(self.frame[name].groupby(self.domains).nunique().sum() / self.frame[name].count())


def ask_for_split(source: str, name: str, sign: str, key: str) -> str:
    gain = "to test on groups that were not trained on" if key == "group" else "to test on the latest rows"
    column = name if name.isidentifier() else json.dumps(name, ensure_ascii=False)
    return (
        f"{source}: {name!r} {sign}. A random split would then test on what was in effect trained on. "
        f"Give the task `split: {{{key}: {column}}}` {gain}, or `split: random` if the rows are independent."
    )


def _is_identifier(name: str) -> bool:
    return _IDENTIFIER.fullmatch(words_of(name)) is not None


def _count_repeated(cells: pd.Series) -> int:
    return int((cells.value_counts() > 1).sum())


def _is_whole(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf" and cells.count() > 0 and bool((cells.dropna() % 1 == 0).all())


def _is_sorted(cells: pd.Series, share: float) -> bool:
    """Say whether that `share` of the steps from one value to another go the same way."""
    steps = np.sign(np.diff(cells.dropna().to_numpy(float)))
    return max(int((steps > 0).sum()), int((steps < 0).sum())) >= share * max(1, int((steps != 0).sum()))


def _is_smooth(values: pd.Series, along: pd.Series) -> bool:
    """Say whether rows that are neighbours `along` a column have nearly the same `values`."""
    differences, _, usual = _neighbours(values, along)
    return _are_small(differences, usual)


def _determines(values: pd.Series, cells: pd.Series) -> bool:
    """Say whether rows with the same cell have nearly the same `values`, while those with the next one do not."""
    differences, same_cell, usual = _neighbours(values, cells)
    return _are_small(differences[same_cell], usual) and differences[~same_cell].mean() > usual / 2


def _neighbours(values: pd.Series, along: pd.Series) -> tuple[NDArray[np.float64], NDArray[np.bool_], float]:
    """Return how each row differs from the next `along` a column, whether the two tie, and how any two rows differ."""
    known = (values.notna() & along.notna()).to_numpy()
    # Shuffled, so that ties do not keep the order of a sorted file.
    shuffled = numpy_stream("neighbours").permutation(np.flatnonzero(known))
    places = pd.factorize(along.iloc[shuffled], sort=True)[0]
    order = np.argsort(places, kind="stable")
    values = values.iloc[shuffled]
    are_numbers = values.dtype.kind in "iuf" and values.nunique() > _MIN_GROUPS
    codes = values.rank(pct=True).to_numpy() if are_numbers else pd.factorize(values)[0]

    def differences(sequence: NDArray[Any]) -> NDArray[np.float64]:
        steps = np.diff(sequence)
        return (np.abs(steps) if are_numbers else steps != 0).astype(np.float64)

    return differences(codes[order]), np.diff(places[order]) == 0, differences(codes).sum() / max(1, len(codes) - 1)


def _are_small(differences: NDArray[np.float64], usual: float) -> bool:
    expected = usual * len(differences)
    return bool(expected >= _MIN_EXPECTED and differences.sum() < _ALIKE * expected)


def as_dates(values: pd.Series, name: str, source: str) -> pd.Series | None:
    """Return a column of numbers as text if they are dates, or else None. Refuse one that may hold either.

    As a quantity, a date would tell a model the row's period, and so its domain.
    """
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
    """Say whether a column holds dates. `in_doubt` is the answer for numbers that may be dates or quantities."""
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
