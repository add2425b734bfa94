"""Columns that show that rows may depend on each other: identifiers, times and row numbers.

Only the user knows what a column means, so these signs lead to a question, and never to a split.
"""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deqlab.core.errors import InputError
from deqlab.seeding import numpy_stream
from deqlab.tasks.names import words_of
from deqlab.tasks.rows.dates import look_like_dates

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


class Dependence:
    """The columns other than the target and the domain. Each holds numbers or text, with NA for a blank cell."""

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
        times = [name for name in names if self._says_time(name, name in inputs)]
        for name in sorted(names, key=_is_identifier, reverse=True):
            if name not in times and self._may_be_groups(name, name in inputs):
                cells = self.frame[name].dropna()
                sign = f"may say whose rows belong together: it has {cells.nunique():,} values in {len(cells):,} rows"
                raise InputError(ask_for_split(self.source, name, sign, "group"))
        # Only now, since the inputs also drift along the numbers of groups.
        times = times or [name for name in names if name not in inputs and self._inputs_drift_along(name, inputs)]
        if times:
            raise InputError(ask_for_split(self.source, times[0], "may be the time of each row", "time"))

    def first_that_settles_the_target(self, inputs: Collection[str]) -> str | None:
        """Return an input whose many values each have their own target, as a patient's code or exact height does."""
        distinct = ~self.frame[list(inputs)].duplicated()
        for name in inputs:
            cells = self.frame[name][distinct]
            # A target may be any function of a quantity. A number that names a group also comes in runs.
            in_runs = cells.dtype.kind not in "iuf" or (cells != cells.shift()).sum() < 2 * cells.nunique()
            if in_runs and _count_repeated(cells) >= _MIN_GROUPS and _settles(self.targets[distinct], cells):
                return name
        return None

    def numbers_the_rows(self, name: str) -> bool:
        """Say whether a column is named like an identifier, and has a number of its own for nearly every row."""
        return _is_identifier(name) and _is_whole(self.frame[name]) and self._distinct_share(name) > 0.9

    def gives_the_target_away(self, name: str, groups: NDArray[Any] | None = None) -> bool:
        """Say whether a column only counts, and the rows were counted in the order of their targets."""
        cells = self.frame[name]
        if not _is_whole(cells) or not (_is_identifier(name) or self._counts(name)):
            return False
        # That the rows of one group follow each other does no harm once the split keeps them together.
        once = ~cells.duplicated() if groups is None else ~pd.Series(groups[self.rows]).duplicated()
        return _is_smooth(self.targets[once], cells[once])

    def _may_be_groups(self, name: str, is_input: bool) -> bool:
        cells = self.frame[name]
        is_measurement = cells.dtype.kind == "f" and not _is_whole(cells)
        # One value that repeats is a filler, such as "none".
        return _count_repeated(cells) > 1 and (_is_identifier(name) or not (is_input or is_measurement))

    def _says_time(self, name: str, is_input: bool) -> bool:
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
        if cells.dtype.kind not in "iuf" or not (self._counts(name) or _is_sorted(cells, 1)):
            return False
        drifts = [_is_smooth(self.frame[each], cells) for each in inputs if self.frame[each].dtype.kind in "iuf"]
        return 2 * sum(drifts) > len(drifts)

    def _counts(self, name: str) -> bool:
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


def _settles(values: pd.Series, cells: pd.Series) -> bool:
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
