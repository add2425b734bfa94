"""Figures and their panels."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

T = TypeVar("T")

# By the number of columns: the figure's width in inches, and a factor on its panels' height.
_SIZES = {1: (5.6, 1.25), 2: (8.2, 1.2), 3: (10.2, 1), 4: (11, 1)}
_THEME = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    # Matplotlib measures text in the first. A browser that lacks it takes the next.
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    # As text, a title is drawn in the reader's fonts, and so in any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "deqlab",
    # Many journals refuse the default, Type 3.
    "pdf.fonttype": 42,
}


def blank_figure(width: float, height: float) -> Figure:
    sns.set_theme(context="paper", style="ticks", font_scale=1.05, rc=_THEME)
    return plt.figure(figsize=(max(width, 4.5), height + 0.35), layout="constrained")


def panels(rows: int, columns: int, width: float = 3.3, height: float = 2.5) -> tuple[Figure, Any]:
    """Return a figure and its axes as a (rows, columns) array."""
    figure = blank_figure(width * columns, height * rows)
    return figure, figure.subplots(rows, columns, squeeze=False)


def panel_rows(rows: Sequence[Sequence[T]], height: float = 2.3) -> tuple[Figure, list[tuple[Axes, T]]]:
    """Return a figure with a panel for each item, and no empty one.

    A short row is stretched and a long one wrapped. Rows of one item each stand side by side.
    """
    rows = [row for row in rows if row]
    if all(len(row) == 1 for row in rows):
        rows = [[row[0] for row in rows]]
    rows = [part for row in rows for part in _wrapped(row)]
    lengths = {len(row) for row in rows}
    width, stretch = _SIZES[max(lengths, default=1)]
    figure = blank_figure(width, stretch * height * max(len(rows), 1))
    if not rows:
        figure.text(0.5, 0.5, "No finished model has these measurements.", ha="center")
        return figure, []
    if len(lengths) == 1:
        grid = list(figure.subplots(len(rows), len(rows[0]), squeeze=False))
    else:
        lines = figure.add_gridspec(len(rows), 1)
        grid = [lines[index].subgridspec(1, len(row)).subplots(squeeze=False)[0] for index, row in enumerate(rows)]
    return figure, [cell for line, row in zip(grid, rows, strict=True) for cell in zip(line, row, strict=True)]


def make_room_for_turned_ticks(figure: Figure) -> None:
    """Make the figure taller, so that long names under an axis do not squeeze its panel."""
    tallest: dict[float, float] = {}
    for axes in figure.axes:
        row = round(axes.get_position().y0, 2)
        heights = [label.get_window_extent().height for label in axes.get_xticklabels() if label.get_rotation()]
        tallest[row] = max([tallest.get(row, 0), *heights])
    figure.set_figheight(figure.get_figheight() + sum(tallest.values()) / figure.dpi)


def _wrapped(row: Sequence[T]) -> list[Sequence[T]]:
    if not row:
        return []
    length = math.ceil(len(row) / math.ceil(len(row) / max(_SIZES)))
    return [row[start : start + length] for start in range(0, len(row), length)]
