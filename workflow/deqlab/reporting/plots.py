"""The style, the panels and the axes that all figures share. An `experiment` is a row of the table `experiments`."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import Any, TypeVar

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter
from matplotlib.transforms import Bbox

from deqlab.analysis.intervals import Interval
from deqlab.io.files import atomic, write_text
from deqlab.reporting.captions import dataset_text, is_share, labels_of, words

T = TypeVar("T")

# By the number of columns: the figure's width in inches, and a factor on its panels' height.
_SIZES = {1: (5.6, 1.25), 2: (8.2, 1.2), 3: (10.2, 1), 4: (11, 1)}
_PRINTED_COLUMNS = 3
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
_USUAL_VARIANTS = {"deq": 0, "fixed": 1, "stochastic": 2}
# Okabe and Ito's colours without their yellow, then others.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#222222", "#d55e00", "#56b4e9"),
    *("#6a3d9a", "#999933", "#999999", "#8c564b", "#e7298a", "#66c21e", "#882255"),
)
_MARKERS = "os^Dv<>PX"
_DOMAIN_SPREAD = 0.6
_FEW_BANDS = 4
_WIDE_RANGE = 16
_PNG_DPI = 150
_MARGIN_INCHES = 0.04


class _ReportFigure(Figure):
    """A figure whose legend and layout are left to `save`."""


def blank_figure(width: float, height: float) -> Figure:
    """Return an empty figure in the report's style, with `width` by `height` inches for its panels."""
    sns.set_theme(context="paper", style="ticks", font_scale=1.05, rc=_THEME)
    return plt.figure(figsize=(max(width, 4.5), height + 0.35), layout="constrained", FigureClass=_ReportFigure)


def panel_rows(rows: Sequence[Sequence[T]], height: float = 2.3) -> tuple[Figure, list[tuple[Axes, T]]]:
    """Return a figure with a panel for each item and no empty one, and each panel's axes with its item.

    Args:
        rows: The items. A short row is stretched and a long one wrapped. Rows of one item each stand side by side.
        height: That of a row, in inches.
    """
    rows = [row for row in rows if row]
    if rows and all(len(row) == 1 for row in rows):
        rows = [[row[0] for row in rows]]
    rows = [part for row in rows for part in _split_evenly(row)]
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


def _split_evenly(row: Sequence[T]) -> list[Sequence[T]]:
    parts = np.array_split(range(len(row)), math.ceil(len(row) / max(_SIZES)))
    return [[row[index] for index in part] for part in parts]


def panel_grid(
    rows: Sequence[Sequence[T]], height: float = 1.85, share_y: bool = False
) -> tuple[Figure, list[tuple[Axes, T]]]:
    """Return what `panel_rows` does, with the rows as they are given, and so narrow that three columns print unshrunk.

    Args:
        rows: The items. Rows of more than three, or of several lengths, are left to `panel_rows`.
        height: That of a row, in inches.
        share_y: Give all panels one y axis.
    """
    rows = [row for row in rows if row]
    if len({len(row) for row in rows}) != 1 or len(rows[0]) > _PRINTED_COLUMNS:
        return panel_rows(rows)
    figure = blank_figure(0.3 + 2.3 * len(rows[0]), height * len(rows))
    grid = figure.subplots(len(rows), len(rows[0]), sharey=share_y, squeeze=False)
    return figure, [cell for line, row in zip(grid, rows, strict=True) for cell in zip(line, row, strict=True)]


def pair_panels(table: pd.DataFrame) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """Return a figure with a titled panel for each data set and architecture in `table`, and each panel's rows."""
    figure, cells = panel_grid(
        [[rows for _, rows in part.groupby("architecture")] for _, part in table.groupby("dataset")], height=2.1
    )
    for axes, rows in cells:
        axes.set_title(wrapped(f"{dataset_text(rows.dataset.iloc[0])}\n{words(rows.architecture.iloc[0])}", 26))
    return figure, cells


def literal(text: str) -> str:
    """Keep matplotlib from reading a user's `text` as mathematics, or a leading underscore as "no legend"."""
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


def wrapped(text: str, width: int = 30) -> str:
    """Return a user's `text` in lines of at most `width` characters, which matplotlib does not read as mathematics."""
    return literal("\n".join(textwrap.fill(line, width) for line in text.splitlines()))


def variant_styles(experiments: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """Return the label, colour and marker of each variant of the `experiments`, as keywords for matplotlib."""
    experiments = list(experiments)
    labels = {name: label for each in experiments for name, label in labels_of(each).items()}
    # The DEQs of all experiments share the figure of iterations.
    kinds = (pair for each in experiments for pair in zip(each.variants, each.policies, strict=True))
    panels = [*(list(each.variants) for each in experiments), [name for name, kind in kinds if kind == "equilibrium"]]
    places = {name: place for name, place in _USUAL_VARIANTS.items() if name in labels}
    for name in (name for name in labels if name not in _USUAL_VARIANTS):
        # Once the colours run out, take one that no variant in the same panel has.
        beside = {places[other] % len(_COLOURS) for each in panels if name in each for other in each if other in places}
        free = (place for place in count() if place not in places.values())
        places[name] = next(each for each in free if each % len(_COLOURS) not in beside or len(beside) == len(_COLOURS))
    return {name: {"label": literal(labels[name]), **series_style(places[name])} for name in labels}


def series_style(index: int) -> dict[str, Any]:
    """Return the colour of the series with this `index`, and the marker that tells it apart without colour."""
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def seed_band(
    axes: Axes,
    rows: pd.DataFrame,
    x: str,
    y: str,
    within: tuple[float, float] = (0, np.inf),
    series: tuple[int, int] = (0, 1),
    quartiles: bool = False,
    **style: Any,
) -> None:
    """Draw a mean over seeds, with its 95% t interval.

    Args:
        axes: The panel.
        rows, x, y: Rows with a column `seed`, and the columns to draw.
        within: The possible range, to which the interval is cut.
        series: This one's index among those in the panel, and their number.
        quartiles: Shade the middle half of the seeds instead. If one seed sets the mean, its interval fills the panel.
        style: Keywords for matplotlib.
    """
    if rows.empty:
        return
    index, total = series
    seeds = rows.groupby([x, "seed"])[y].mean().groupby(level=0)
    intervals = {place: Interval.of(part) for place, part in seeds}
    mean, low, high = np.array([(interval.mean, interval.low, interval.high) for interval in intervals.values()]).T
    places, low, high = np.array(list(intervals)), low.clip(*within), high.clip(*within)
    if quartiles:
        low, high = seeds.quantile(0.25).to_numpy(), seeds.quantile(0.75).to_numpy()
    named = x == "level" and "domain" in rows and rows.domain.notna().any()
    if named or len(places) == 1:
        # Domains have no order, so nothing joins them. Each series stands a little beside the last.
        offset = named * min(0.12, _DOMAIN_SPREAD / total) * (index - (total - 1) / 2)
        style |= {"linestyle": "", "marker": style.get("marker") or "x"}
        (line,) = axes.plot(places + offset, mean, markersize=4, **style)
        # Not `errorbar`, which cannot draw a mean that lies outside the quartiles.
        axes.vlines(places + offset, low, high, color=line.get_color(), linewidth=line.get_linewidth())
        return
    (line,) = axes.plot(places, mean, markersize=3.5, **style)
    axes.fill_between(places, low, high, color=line.get_color(), alpha=0.15 if total <= _FEW_BANDS else 0.07, lw=0)


def variant_bands(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, styles: dict[str, dict[str, Any]], **style: Any
) -> None:
    """Draw a `seed_band` for each variant in `rows`, in its entry of `styles`, which `variant_styles` returns."""
    present = [variant for variant in styles if (rows.variant == variant).any()]
    for index, variant in enumerate(present):
        seed_band(axes, rows[rows.variant == variant], x, y, series=(index, len(present)), **styles[variant] | style)


def step_bands(axes: Axes, rows: pd.DataFrame, y: str, styles: dict[str, dict[str, Any]], **style: Any) -> None:
    """Draw `variant_bands` of `y` against `step`, each up to the depth that all its seeds reach."""
    depths = rows.groupby(["variant", "seed"]).step.transform("max").groupby(rows.variant).transform("min")
    variant_bands(axes, rows[rows.step <= depths], "step", y, styles, marker="", **style)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set_xlabel("iterate or layer")


def level_axis(axes: Axes, experiment: Any) -> None:
    """Label the x axis of `axes` with the levels of `experiment`, and mark where its training levels end."""
    is_trained_on = {
        level: level in experiment.train_levels for level in [*experiment.train_levels, *experiment.shifted_levels]
    }
    levels = sorted(is_trained_on)
    is_wide = 0 < _WIDE_RANGE * levels[0] <= levels[-1]
    for left, right in pairwise(levels):
        if is_trained_on[left] != is_trained_on[right]:
            middle = math.sqrt(left * right) if is_wide else (left + right) / 2
            axes.axvline(middle, color="0.45", linestyle="--", linewidth=0.9)
    level_ticks(axes, levels, experiment.domains)
    if is_wide:
        doubling_axis(axes)
    axes.set_xlabel(literal(experiment.level_name))


def doubling_axis(axes: Axes) -> None:
    """Give `axes` a logarithmic x axis, with ticks at powers of two."""
    axes.set_xscale("log", base=2)
    axes.xaxis.set(major_locator=LogLocator(2, numticks=6), minor_locator=NullLocator(), major_formatter="{x:g}")


def level_ticks(axes: Axes, levels: Iterable[float], domains: Sequence[str]) -> None:
    """Put ticks on the x axis of `axes` that suit the `levels`, or else the names of the `domains`, if any."""
    if not len(domains):
        whole = all(level % 1 == 0 for level in levels)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=whole, steps=[1, 2, 5, 10]))
        return
    names = [name if len(name) <= 20 else name[:12] + "…" + name[-7:] for name in domains]
    turned: dict[str, Any] = {"rotation": 90} if len(names) > 8 else {"rotation": 40, "ha": "right"}
    crowded = len(names) * max(map(len, names)) > 24
    size = min(9.0, 130 / len(names))
    axes.set_xticks(range(len(names)), list(map(literal, names)), fontsize=size, **(turned if crowded else {}))
    axes.set_xlim(-0.5, len(names) - 0.5)


def metric_bands(
    axes: Axes, rows: pd.DataFrame, x: str, metric: str, styles: dict[str, dict[str, Any]], **style: Any
) -> None:
    """Draw one metric of each variant, as its mean over seeds with a 95% t interval, and label the y axis.

    Args:
        axes: The panel.
        rows, x, metric: Rows of a table such as `metrics`, the column for the x axis, and the metric to draw.
        styles: What `variant_styles` returns.
        style: Further keywords for matplotlib.
    """
    within = (0, 1) if is_share(metric) else (-np.inf, np.inf)
    variant_bands(axes, rows[rows.metric == metric], x, "value", styles, within=within, **style)
    if is_share(metric):
        share_axis(axes, literal(words(metric)))
    else:
        axes.set_ylabel(literal(words(metric)))


def share_axis(axes: Axes, label: str, full: bool = True) -> None:
    """Give `axes` a y axis in percent with this `label`: from 0 to 100, if it is `full`."""
    axes.set_ylabel(label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if full:
        axes.set_ylim(-0.03, 1.03)


def show_picture(axes: Axes, row: Any) -> None:
    """Draw on `axes` the picture in a `row` that has the columns `pixels` and `shape`."""
    pixels = np.array(row.pixels).reshape(row.shape).transpose(1, 2, 0).clip(0, 1)
    axes.imshow(pixels if pixels.shape[2] == 3 else pixels.mean(2), cmap="gray", vmin=0, vmax=1)
    axes.set_axis_off()


def save(figure: Figure, output: str, caption: str) -> None:
    """Write the figure's files. One that this module made gets a legend for all panels, and any other stays as it is.

    Args:
        figure: Any matplotlib figure.
        output: The path of the PNG. The PDF, the SVG and the caption go beside it.
        caption: What the page says under the figure, after its title.
    """
    area = None
    if isinstance(figure, _ReportFigure):
        _finish(figure)
    else:
        _add_fallback_fonts(figure)
        area = _area_with_overhang(figure)
    png = Path(output)
    with atomic(png) as temporary:
        figure.savefig(temporary, dpi=max(figure.dpi, _PNG_DPI), bbox_inches=area)
    for suffix, date in ((".pdf", "CreationDate"), (".svg", "Date")):
        with atomic(png.with_suffix(suffix)) as temporary:
            figure.savefig(temporary, dpi=max(figure.dpi, 110), bbox_inches=area, metadata={date: None})
    write_text(png.with_suffix(".txt"), caption)


def _finish(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in (axes for axes in figure.axes if not axes.get_legend()):
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries and not figure.legends:
        _legend(figure, entries)
    _add_fallback_fonts(figure)
    _make_room_for_turned_ticks(figure)
    _settle_layout(figure)


def _area_with_overhang(figure: Figure) -> Bbox | None:
    """Return the area to save, in inches, if a label or a legend reaches past the figure's edge."""
    figure.draw_without_rendering()
    drawn, own = figure.get_tightbbox(), figure.bbox_inches
    if own.contains(*drawn.p0) and own.contains(*drawn.p1):
        return None
    return Bbox.union([own, drawn.padded(_MARGIN_INCHES)])


def _settle_layout(figure: Figure) -> None:
    """Lay the figure out once. While it has a layout engine, even "none", matplotlib draws each file twice."""
    engine, dpi = figure.get_layout_engine(), figure.dpi
    if engine:
        figure.set_dpi(_PNG_DPI)
        engine.execute(figure)
        figure.set_dpi(dpi)
        figure.set_layout_engine(None)


def _legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Use as few rows as fit the figure's width, and make the figure taller for each beyond the first."""
    for rows in range(1, len(entries) + 1):
        columns = math.ceil(len(entries) / rows)
        legend = figure.legend(
            list(entries.values()), list(entries), loc="outside upper center", ncols=columns, frameon=False
        )
        if columns == 1 or legend.get_window_extent().width <= figure.bbox.width:
            break
        legend.remove()
    figure.set_figheight(figure.get_figheight() + 0.2 * (rows - 1))


def _make_room_for_turned_ticks(figure: Figure) -> None:
    """Make the figure taller, so that long names under an axis do not squeeze its panel."""
    tallest: dict[float, float] = {}
    for axes in figure.axes:
        row = round(axes.get_position().y0, 2)
        heights = [label.get_window_extent().height for label in axes.get_xticklabels() if label.get_rotation()]
        tallest[row] = max([tallest.get(row, 0), *heights])
    figure.set_figheight(figure.get_figheight() + sum(tallest.values()) / figure.dpi)


def _add_fallback_fonts(figure: Figure) -> None:
    """Give each text the installed fonts that its characters need."""
    default = get_font(findfont(FontProperties())).get_charmap()
    for text in figure.findobj(Text):
        missing = set(map(ord, text.get_text().replace("\n", ""))) - default.keys()
        if missing:
            text.set_fontfamily([*text.get_fontfamily(), *_families_with(missing)])


def _families_with(characters: set[int]) -> list[str]:
    families = []
    upright = {font.name: font.fname for font in fontManager.ttflist if font.style == "normal"}
    for name in sorted(upright, key=lambda name: ("Sans" not in name, name)):
        # Matplotlib's last resort has a box for every character.
        if characters and not name.startswith("Last Resort"):
            covered = characters & get_font(upright[name]).get_charmap().keys()
            families += [name] * bool(covered)
            characters = characters - covered
    return families
