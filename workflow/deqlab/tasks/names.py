"""Names that people typed: of columns, classes and folders."""

import re
import unicodedata
from collections.abc import Sequence

_SHOWN = 20


def name_key(name: str) -> str:
    """Return what all spellings of a name share, whatever their letter case, accents' encoding and spaces."""
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


def value_key(value: str) -> str:
    """Return what all spellings of a category share. Single letters may well be classes in both cases."""
    return name_key(unicodedata.normalize("NFKC", value)).removesuffix(".") if len(value) > 1 else value


def natural_key(name: str) -> list[str | int]:
    """Sort p2 before p10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", name_key(name)))]


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + rest
