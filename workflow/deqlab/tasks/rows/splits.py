"""Which rows of a table or of arrays are for training, validation and testing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from deqlab.seeding import numpy_stream
from deqlab.tasks.task import Split

Indices = NDArray[np.intp]
# Each domain's rows, by split.
Splits = dict[str, dict[Split, Indices]]

_SPLITS: tuple[Split, ...] = ("train", "validation", "test")


def _check_rule(rule: Any) -> Any:
    names_a_column = isinstance(rule, dict) and list(rule) in (["group"], ["time"]) and None not in rule.values()
    if not (names_a_column or rule in (None, "random")):
        raise ValueError("must be one of {group: <column>}, {time: <column>} and random")
    return rule


SplitRule = Annotated[dict[Literal["group", "time"], str] | Literal["random"] | None, BeforeValidator(_check_rule)]


@dataclass(frozen=True)
class Shares:
    """`validation` is a share of what `test` leaves."""

    validation: float
    test: float

    def counts(self, total: int) -> tuple[int, int]:
        test = max(1, round(self.test * total))
        return max(1, round(self.validation * (total - test))), test


def split_at_random(domains: Mapping[str, Indices], units: Indices, strata: NDArray[Any], shares: Shares) -> Splits:
    """Keep the rows of a unit on one side, in all domains. The shares are of units, stratified by their first rows."""
    sides, splits = np.full(units.max() + 1, -1), {}
    for name, rows in domains.items():
        # A stream for each domain, so that a domain which shares no unit with it cannot affect it.
        rng = numpy_stream("domain split", name)
        first_rows = rows[np.sort(np.unique(units[rows], return_index=True)[1])]
        order = _stratified(rng.permutation(first_rows[sides[units[first_rows]] < 0]), strata)
        n_validation, n_test = shares.counts(len(order))
        test, validation, train = np.split(order, [n_test, n_test + n_validation])
        for side, part in enumerate((train, validation, test)):
            sides[units[part]] = side
        order = np.concatenate([order, np.setdiff1d(rows, order)])
        train, validation, test = (order[sides[units[order]] == side] for side in range(len(_SPLITS)))
        splits[name] = dict(zip(_SPLITS, (rng.permutation(train), validation, rng.permutation(test)), strict=True))
    return splits


def _stratified(rows: Indices, strata: NDArray[Any]) -> Indices:
    """Spread each class evenly along the order, so that every stretch of it has the same mix."""
    position = np.empty(len(rows))
    for members in rows_by_value(strata[rows])[1]:
        position[members] = (np.arange(len(members)) + 0.5) / max(1, len(members))
    return rows[np.argsort(position, kind="stable")]


def split_by_time(domains: Mapping[str, Indices], times: Indices, shares: Shares) -> Splits:
    """Test on the latest rows, and validate on those before. All domains are cut at the same two times."""
    distinct, counts = np.unique(times[np.concatenate(list(domains.values()))], return_counts=True)
    n_validation, n_test = shares.counts(counts.sum())
    from_here_on = counts[::-1].cumsum()[::-1]
    test_start = np.abs(from_here_on - n_test).argmin()
    validation_start = max(0, min(test_start - 1, np.abs(from_here_on - n_test - n_validation).argmin()))
    sides = np.searchsorted(distinct[[validation_start, test_start]], times, side="right")
    splits = {}
    for name, rows in domains.items():
        # Whatever takes only the first few examples must not get only the earliest.
        shuffled = numpy_stream("domain split", name).permutation(rows)
        splits[name] = {split: shuffled[sides[shuffled] == side] for side, split in enumerate(_SPLITS)}
    return splits


def without_seen(splits: Splits, keys: list[Indices]) -> Splits:
    """Leave out each validation or test row that shares one of its `keys` with a row of an earlier split.

    A set that would be left empty stays whole. The preflight then counts its overlap.
    """
    kept = {name: dict(parts) for name, parts in splits.items()}
    earlier = np.empty(0, dtype=np.intp)
    for split in _SPLITS:
        domains = [parts for parts in kept.values() if split in parts]
        for parts in domains:
            seen = np.any([np.isin(key[parts[split]], key[earlier]) for key in keys], axis=0)
            if not seen.all():
                parts[split] = parts[split][~seen]
        earlier = np.concatenate([earlier, *(parts[split] for parts in domains)])
    return kept


def time_blocks(splits: Splits, times: Indices) -> NDArray[np.int64]:
    """Number stretches of time, as the method of batch means does: √n blocks for the n times of each set.

    Neighbours in time are not independent, so a block is the unit of a confidence interval.
    """
    blocks, first = np.full(len(times), -1, dtype=np.int64), 0
    for rows in (rows for parts in splits.values() for rows in parts.values()):
        distinct, ranks = np.unique(times[rows], return_inverse=True)
        count = math.ceil(math.sqrt(len(distinct)))
        blocks[rows] = first + ranks * count // len(distinct)
        first += count
    return blocks


def rows_by_value(values: NDArray[Any]) -> tuple[NDArray[Any], list[Indices]]:
    """Return the sorted distinct values, and the rows of each."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return distinct, np.split(np.argsort(codes, kind="stable"), counts.cumsum()[:-1])
