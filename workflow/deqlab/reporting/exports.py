"""The page's tables, and the files that a reader can take from it. `exports/` has a copy of each."""

import base64
import gzip
import math
import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import pandas as pd

_MEDIA_TYPES = {".csv": "text/csv", ".gz": "application/gzip", ".pdf": "application/pdf", ".svg": "image/svg+xml"}
_FORMULA = re.compile(r"[\t\r]|\s*([=@]|[+-](?![\d.]+\Z))")
_GREEK = {
    letter: "$\\" + unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda") + "$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
    # At the start of a row, these would belong to the line break before it.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    | {symbol: f"${symbol}$" for symbol in "<>|"}
    | {"−": "$-$", "–": "--", "±": r"$\pm$", "≤": r"$\le$", "≥": r"$\ge$", "√": r"$\surd$", "ℓ": r"$\ell$"}
    | _GREEK
)
# About as many characters fit on a line of an article, in the table's usual type and in the next smaller.
_LINE = 75
_SIZES = {r"\footnotesize": _LINE, r"\scriptsize": 83}
# A page of an article holds 57 lines of that type, without the caption and the rules.
_PAGE_LINES = 48


@dataclass(frozen=True)
class PageTable:
    """`rows` are the cells as shown, of which the first `keys` name the row. `data` has the unrounded numbers."""

    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    data: pd.DataFrame
    keys: int = 1

    @staticmethod
    def of(
        name: str, title: str, cells: Mapping[str, Sequence[str]], data: pd.DataFrame | None = None, keys: int = 1
    ) -> "PageTable":
        """Build it from each column's heading and cells. Without `data`, its CSV file has the cells."""
        data = pd.DataFrame(cells) if data is None else data
        return PageTable(name, title, list(cells), list(zip(*cells.values(), strict=True)), data, keys)

    def latex(self) -> str:
        """A table that is taller than a page continues in further floats of the same number."""
        label = re.sub(r"[^A-Za-z0-9_.-]", lambda other: f"{ord(other[0]):x}", self.name)
        needed, title = sum(self._least_widths()), self.title.translate(_LATEX)
        size = next((size for size, line in _SIZES.items() if needed <= line), r"\tiny")
        lines = [r"% Needs \usepackage{array,booktabs}. Scripts other than Latin need a font that has them."]
        for index, rows in enumerate(self._pages()):
            head, *body = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (self.columns, *rows))
            caption = [rf"\caption{{{title}}}", rf"\label{{tab:{label}}}"]
            if index:
                caption = [r"\addtocounter{table}{-1}", rf"\caption[]{{{title} (continued)}}"]
            lines += [
                r"\begin{table}",
                rf"\centering{size}\setlength{{\tabcolsep}}{{3pt}}",
                *caption,
                rf"\begin{{tabular}}{{{self._alignment()}}}",
                *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
                r"\end{tabular}",
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"

    def _pages(self) -> list[list[Sequence[str]]]:
        """Divide the rows into parts that fit a page with the headings."""
        widths = self._wrapped_widths()

        def height(row: Sequence[str]) -> int:
            cells = zip(row, widths, strict=False)
            return max(
                [1, *(len(textwrap.wrap(cell, int(width) - 2 or 1, break_long_words=False)) for cell, width in cells)]
            )

        pages: list[list[Sequence[str]]] = [[]]
        for row in self.rows:
            if pages[-1] and sum(map(height, [self.columns, *pages[-1], row])) > _PAGE_LINES:
                pages.append([])
            pages[-1].append(row)
        return pages

    def _columns(self) -> list[tuple[str, ...]]:
        return list(zip(self.columns, *self.rows, strict=True))

    def _least_widths(self) -> list[float]:
        """A column cannot be narrower than its longest word, with the gap beside it."""
        return [max(map(_width, " ".join(column).split()), default=0) + 2 for column in self._columns()]

    def _wrapped_widths(self) -> list[float]:
        """A table that is wider than the line shares it out among its columns. One that fits has no such widths."""
        lengths = [max(map(_width, column)) + 2 for column in self._columns()]
        if sum(lengths) <= _LINE:
            return []
        least = self._least_widths()
        wishes = [math.sqrt(length - width + 1) for length, width in zip(lengths, least, strict=True)]
        slack = max(0, _LINE - sum(least)) / sum(wishes)
        return [width + slack * wish for width, wish in zip(least, wishes, strict=True)]

    def _alignment(self) -> str:
        widths = self._wrapped_widths()
        if not widths:
            return "l" * self.keys + "r" * (len(self.columns) - self.keys)
        return "".join(
            rf">{{\raggedright\arraybackslash}}p{{\dimexpr{width / sum(widths) - 0.001:.3f}\linewidth-6pt}}"
            for width in widths
        )


def _width(text: str) -> float:
    """In characters, of which a capital takes more."""
    return len(text) + 0.6 * sum(map(str.isupper, text))


def data_uri(content: bytes | str, suffix: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
    return f"data:{_MEDIA_TYPES.get(suffix, 'text/plain')};base64,{encoded}"


def packed_uri(content: bytes) -> str:
    """Return compressed content, which the page's script unpacks. An SVG shrinks to about an eighth."""
    return data_uri(gzip.compress(content, mtime=0), ".gz")


class Exports:
    """The page links to a file only through `offer`, so that `files` holds just what it offers.

    It carries each download, but for those whose paths from the page are `linked`.
    """

    def __init__(self, linked: Collection[str] = ()) -> None:
        self.files: dict[str, bytes] = {}
        self.linked = linked
        self._carried: dict[str, int] = {}

    def address(self, path: str, content: bytes) -> str:
        """Return the address of a link to the file at this `path` from the page."""
        if path in self.linked:
            return quote(path)
        uri = data_uri(content, PurePath(path).suffix)
        self._carried[path] = len(uri)
        return uri

    def largest(self, n_bytes: int) -> set[str]:
        """Return the fewest of the carried files that take up so much of the page, or else all."""
        paths = set()
        for path in sorted(self._carried, key=self._carried.__getitem__, reverse=True):
            if n_bytes > 0:
                paths.add(path)
                n_bytes -= self._carried[path]
        return paths

    def offer(self, name: str, content: str | pd.DataFrame) -> dict[str, str]:
        """Return the attributes of a link to the file. A name that is taken gets a number."""
        wanted, count = PurePath(re.sub(r"[^\w.-]", "_", name)), 1
        name = wanted.name
        while name in self.files:
            count += 1
            name = f"{wanted.stem}-{count}{wanted.suffix}"
        # Without the byte-order mark, spreadsheets misread σ.
        self.files[name] = content.encode() if isinstance(content, str) else csv_text(content).encode("utf-8-sig")
        return {"download": name, "href": self.address(f"exports/{name}", self.files[name])}


def markdown(paragraphs: Iterable[tuple[str, str]]) -> str:
    """Write titled paragraphs, in which a user's text stays text."""
    escaped = (
        [re.sub(r"([\\`*_<>\[\]$~&])", r"\\\1", " ".join(text.split())) for text in paragraph]
        for paragraph in paragraphs
    )
    return "# Methods\n" + "".join(f"\n**{title}.** {text}\n" for title, text in escaped)


def csv_text(rows: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula, such as the label `=2+3`, gets an apostrophe before it."""
    texts = rows.select_dtypes(exclude=["number", "bool"])
    safe = rows.assign(**{column: texts[column].map(_as_text) for column in texts})
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
