"""Names that people typed: of columns, classes and folders."""

import unicodedata
from collections.abc import Sequence

_SHOWN = 20


def name_key(name: str) -> str:
    """Return what all spellings of a name share, whatever their letter case, accents' encoding and spaces."""
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + rest
