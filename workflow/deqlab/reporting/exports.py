"""The files that a reader can take from the page. It carries each within itself, and `exports/` has a copy."""

import base64
import gzip
import re
from collections.abc import Iterable
from pathlib import PurePath

import pandas as pd

from deqlab.io.spreadsheet import csv_text

_MEDIA_TYPES = {".csv": "text/csv", ".gz": "application/gzip", ".pdf": "application/pdf", ".svg": "image/svg+xml"}


def data_uri(content: bytes | str, suffix: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
    return f"data:{_MEDIA_TYPES.get(suffix, 'text/plain')};base64,{encoded}"


def packed_uri(content: bytes) -> str:
    """Return compressed content, which the page's script unpacks. An SVG shrinks to about an eighth."""
    return data_uri(gzip.compress(content, mtime=0), ".gz")


class Exports:
    """The page links to a file only through `offer`, so that `files` holds just what it offers."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def offer(self, name: str, content: str | pd.DataFrame) -> dict[str, str]:
        """Return the attributes of a link to the file. A name that is taken gets a number."""
        wanted, count = PurePath(re.sub(r"[^\w.-]", "_", name)), 1
        name = wanted.name
        while name in self.files:
            count += 1
            name = f"{wanted.stem}-{count}{wanted.suffix}"
        # Without the byte-order mark, spreadsheets misread σ.
        self.files[name] = content.encode() if isinstance(content, str) else csv_text(content).encode("utf-8-sig")
        return {"download": name, "href": data_uri(self.files[name], wanted.suffix)}


def markdown(paragraphs: Iterable[tuple[str, str]]) -> str:
    """Write titled paragraphs, in which a user's text stays text."""
    escaped = ([re.sub(r"([\\`*_<>\[\]$~&])", r"\\\1", " ".join(text.split())) for text in own] for own in paragraphs)
    return "# Methods\n" + "".join(f"\n**{title}.** {text}\n" for title, text in escaped)
