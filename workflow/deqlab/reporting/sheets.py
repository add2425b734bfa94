"""A table on the page, and the files that a reader can take from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    # At the start of a row, these would belong to the line break before it.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    | {symbol: f"${symbol}$" for symbol in "<>|"}
    | {"−": "$-$", "–": "--", "±": r"$\pm$", "≤": r"$\le$", "÷": r"$\div$", "√": r"$\surd$", "†": r"$\dagger$"}
    | {"σ": r"$\sigma$"}
)


@dataclass(frozen=True)
class Sheet:
    """`rows` are the cells as shown, of which the first `keys` name the row. `data` has the unrounded numbers."""

    name: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    data: pd.DataFrame
    keys: int = 1

    @staticmethod
    def of(name: str, title: str, cells: Mapping[str, Sequence[str]], data: pd.DataFrame, keys: int = 1) -> "Sheet":
        """Build it from each column's heading and cells."""
        return Sheet(name, title, list(cells), list(zip(*cells.values(), strict=True)), data, keys)

    def parts(self, most: int) -> list[tuple[list[str], list[list[str]]]]:
        """Return its headings and rows in pieces that fit a page: the keys, and at most `most` further columns."""
        values = range(self.keys, len(self.columns))
        width = math.ceil(len(values) / math.ceil(len(values) / most))
        pieces = ([*range(self.keys), *values[start : start + width]] for start in range(0, len(values), width))
        return [
            ([self.columns[index] for index in piece], [[row[index] for index in piece] for row in self.rows])
            for piece in pieces
        ]

    def latex(self) -> str:
        head, *body = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (self.columns, *self.rows)
        )
        alignment = "l" * self.keys + "r" * (len(self.columns) - self.keys)
        lines = [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{self.title.translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"
