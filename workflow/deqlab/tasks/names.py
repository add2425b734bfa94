"""Comparing, sorting and listing the names that people type: of columns, classes and folders."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from deqlab.core.errors import InputError

_SHOWN = 20


def name_key(name: str) -> str:
    """Return what all spellings of a name share, whatever their letter case, accents' encoding and spaces."""
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


def value_key(value: str) -> str:
    """Return what all spellings of a category share. Single letters may well be classes in both cases."""
    return name_key(unicodedata.normalize("NFKC", value)).removesuffix(".") if len(value) > 1 else value


def words_of(name: str) -> str:
    """Return "visit date" for VisitDate and visit_date."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def natural_key(name: str) -> list[str | int]:
    """Sort p2 before p10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", name_key(name)))]


def listed(names: Sequence[str]) -> str:
    """Join names for a message, and cut a long list short."""
    rest = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + rest


def as_number(name: str | float) -> float | None:
    """Return the finite number that a name spells, if any."""
    try:
        number = float(name)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def named_by(wanted: str | float, names: Sequence[str]) -> list[str]:
    """Return the `names` that a config's value may mean. YAML reads 02700 as 2700 unless it stands in quotes."""
    if wanted in names:
        return [str(wanted)]
    number = as_number(wanted)
    return [] if number is None else [name for name in names if as_number(name) == number]


def lookalikes(names: Iterable[str]) -> list[str]:
    """Return each group of names that may be spellings of one, as `'Oslo' / 'oslo'`."""
    groups: dict[str, list[str]] = {}
    for name in sorted(names):
        groups.setdefault(value_key(name), []).append(repr(name))
    return [" / ".join(group) for group in groups.values() if len(group) > 1]


def class_indices(present: Sequence[str], classes: Sequence[str], source: str) -> list[int]:
    """Return the index in `classes` of each class that is `present` in `source`. `classes` may list further ones."""
    places = {name: place for place, name in enumerate(classes)}
    if len(places) < len(classes):
        raise InputError("`classes` lists a class more than once. Put names that look like numbers in quotes.")
    taken: dict[int, str] = {}
    for name in present:
        matches = [name] if name in places else named_by(name, classes)
        if len(matches) != 1 or places[matches[0]] in taken:
            raise InputError(f"{source} has the class {name!r}, which `classes` must list. It has: {listed(present)}")
        taken[places[matches[0]]] = name
    return list(taken)


def are_numbers(names: Sequence[str]) -> bool:
    return all(as_number(name) is not None for name in names)


def ambiguous_class_order(names: list[str], source: str) -> str | None:
    """Say why weights from elsewhere may number the classes otherwise. Most tools sort them, as text or as numbers."""
    by_number = sorted(names, key=float) if are_numbers(names) else names
    if names == sorted(names) == by_number:
        return None
    return (
        f"the classes of {source} would be numbered in the order {listed(names)}, and these weights may use another. "
        "List them under the task's `classes`, in the order of the model's outputs."
    )
