"""Levels: numbers that grade a shift, or names of domains."""

import datetime
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from deqlab.core.errors import InputError
from deqlab.tasks.names import as_number, named_by

_LARGEST_EXACT = 2**53


def _as_level(value: Any) -> Any:
    """Text stays text: only the task knows whether "02700" is a number or a name."""
    if isinstance(value, bool) or not isinstance(value, int | float | str | datetime.date):
        raise ValueError(f"must be a number or a domain's name, not {str(value).lower()}")
    if isinstance(value, float) or (isinstance(value, int) and abs(value) <= _LARGEST_EXACT):
        return float(value)
    return str(value)


Level = Annotated[float | str, BeforeValidator(_as_level)]


def ordered(levels: Iterable[Any]) -> list[Any]:
    """Sort numbers by value, in quotes or not, and other names after them."""
    return sorted(set(levels), key=lambda level: (as_number(level) is None, as_number(level) or 0, str(level)))


def among(level: Any, levels: Iterable[Any]) -> bool:
    """Say whether a config lists `level`. The number 2019 is also "2019", but "1.1" is not "1.10"."""
    return level is not None and any(
        other in (level, as_number(level)) or as_number(other) == level for other in levels
    )


def shown(level: float | str) -> str:
    return level if isinstance(level, str) else repr(float(level)).removesuffix(".0")


def as_task_takes(levels: Iterable[float | str], domains: Sequence[str] | None) -> list[Any]:
    """Return the levels in order: as numbers, or as names of `domains`, among which 2019 finds "2019"."""
    spellings: dict[Any, str] = {}
    taken = set()
    for level in levels:
        value = _number(level) if domains is None else _domain(level, domains)
        taken.add(value)
        # `among` would take them for two, and a training level for a shifted one.
        if isinstance(level, str) and spellings.setdefault(value, level) != level:
            raise InputError(f"{spellings[value]!r} and {level!r} are one level. Spell it one way.")
    return sorted(taken)


def _number(level: float | str) -> float:
    number = as_number(level)
    if number is None:
        raise InputError(f"this task's levels are numbers, not names such as {level!r}")
    return number


def _domain(level: float | str, domains: Sequence[str]) -> str:
    matches = named_by(level, domains)
    if len(matches) > 1:
        raise InputError(f"{shown(level)} could be any of the domains {', '.join(matches)}. Put its name in quotes.")
    # The task may know another spelling, and else lists its domains.
    return matches[0] if matches else shown(level)


def columns(level: float | str, domains: Sequence[str]) -> dict[str, Any]:
    """Return a row's `level`. A domain goes by its place in `domains`, and has its name in `domain`."""
    return {"level": float(domains.index(level)), "domain": level} if isinstance(level, str) else {"level": level}
