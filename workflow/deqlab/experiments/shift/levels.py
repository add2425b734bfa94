"""Levels: numbers that grade a shift, or names of domains."""

import datetime
import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator


def _as_level(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float | str | datetime.date):
        raise ValueError(f"must be a number or a domain's name, not {str(value).lower()}")
    try:
        number = float(str(value))
    except ValueError:
        return str(value)
    return number if math.isfinite(number) or not isinstance(value, str) else value


Level = Annotated[float | str, BeforeValidator(_as_level)]


def ordered(levels: Iterable[Any]) -> list[Any]:
    return sorted(set(levels), key=lambda level: (isinstance(level, str), level))


def shown(level: float | str) -> str:
    return level if isinstance(level, str) else f"{level:g}"


def as_task_takes(levels: Iterable[float | str], domains: Sequence[str] | None) -> list[Any]:
    """Return the levels in order: as numbers, or as names of `domains`, among which 2019 finds "2019"."""
    if domains is None:
        for name in (level for level in levels if isinstance(level, str)):
            raise ValueError(f"this task's levels are numbers, not names such as {name!r}")
        return ordered(levels)
    return ordered(_domain(level, domains) for level in levels)


def _domain(level: float | str, domains: Sequence[str]) -> str:
    matches = [name for name in domains if _as_level(name) == level]
    if len(matches) > 1:
        raise ValueError(f"{shown(level)} could be any of the domains {', '.join(matches)}. Rename them.")
    # The task may know another spelling, and else lists its domains.
    return matches[0] if matches else shown(level)


def columns(level: float | str, domains: Sequence[str]) -> dict[str, Any]:
    """Return a row's `level`. A domain goes by its place in `domains`, and has its name in `domain`."""
    return {"level": float(domains.index(level)), "domain": level} if isinstance(level, str) else {"level": level}
