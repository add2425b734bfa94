"""The look that all figures share."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from deqlab.analysis.claims import is_share
from deqlab.analysis.intervals import Interval
from deqlab.io.files import atomic, write_text
from deqlab.reporting.captions import dataset_text, labels_of, words
from deqlab.reporting.fonts import add_fallbacks
from deqlab.reporting.layout import blank_figure as blank_figure
from deqlab.reporting.layout import make_room_for_turned_ticks
from deqlab.reporting.layout import panel_rows as panel_rows
from deqlab.reporting.layout import panels as panels

PALETTE = sns.color_palette("colorblind")
_USUAL_VARIANTS = {"deq": 0, "fixed": 1, "stochastic": 2}
# Okabe and Ito's colours without their yellow, then others.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#222222", "#d55e00", "#56b4e9"),
    *("#6a3d9a", "#999933", "#999999", "#8c564b", "#e7298a", "#66c21e", "#882255"),
)
_MARKERS = "os^Dv<>PX"
_DOMAIN_SPREAD = 0.6
_FEW_BANDS = 4
FEW_SEEDS = 5
_WIDE_RANGE = 16


def literal(text: str) -> str:
    """Keep matplotlib from reading a user's text as mathematics, or a leading underscore as "no legend"."""
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


def wrapped(text: str, width: int = 30) -> str:
    """Return a user's text in lines that fit over one panel."""
    return literal("\n".join(textwrap.fill(line, width) for line in text.splitlines()))


def variant_styles(experiments: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """Give each variant its label, and one colour and marker, the same in every panel."""
    panels = [labels_of(experiment) for experiment in experiments]
    labels = {name: label for own in panels for name, label in own.items()}
    places = {name: place for name, place in _USUAL_VARIANTS.items() if name in labels}
    for name in (name for name in labels if name not in _USUAL_VARIANTS):
        # Once the colours run out, take one that no variant in the same panel has.
        beside = {places[other] % len(_COLOURS) for own in panels if name in own for other in own if other in places}
        free = (place for place in count() if place not in places.values())
        places[name] = next(own for own in free if own % len(_COLOURS) not in beside or len(beside) == len(_COLOURS))
    return {
        name: {
            "label": literal(labels[name]),
            "color": _COLOURS[places[name] % len(_COLOURS)],
            "marker": _MARKERS[places[name] % len(_MARKERS)],
        }
        for name in labels
    }


def seed_band(
    axes: Axes,
    rows: pd.DataFrame,
    x: str,
    y: str,
    within: tuple[float, float] = (0, np.inf),
    series: tuple[int, int] = (0, 1),
    **style: Any,
) -> None:
    """Draw the mean of `y` over seeds, with its 95% t interval cut to the possible range `within`.

    `series` is this one's index among those in the panel, and their number.
    """
    if rows.empty:
        return
    index, total = series
    intervals = {place: Interval.of(own) for place, own in rows.groupby([x, "seed"])[y].mean().groupby(level=0)}
    mean, low, high = np.array([(found.mean, found.low, found.high) for found in intervals.values()]).T
    places, low, high = np.array(list(intervals)), low.clip(*within), high.clip(*within)
    named = x == "level" and "domain" in rows and rows.domain.notna().any()
    if named or len(places) == 1:
        # Domains have no order, so nothing joins them. Each series stands a little beside the last.
        offset = named * min(0.12, _DOMAIN_SPREAD / total) * (index - (total - 1) / 2)
        style |= {"linestyle": "", "marker": style.get("marker") or "x"}
        axes.errorbar(places + offset, mean, np.abs([low - mean, high - mean]), markersize=4, **style)
        return
    (line,) = axes.plot(places, mean, markersize=3.5, **style)
    axes.fill_between(places, low, high, color=line.get_color(), alpha=0.15 if total <= _FEW_BANDS else 0.07, lw=0)


def variant_bands(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, styles: dict[str, dict[str, Any]], **style: Any
) -> None:
    present = [variant for variant in styles if (rows.variant == variant).any()]
    for index, variant in enumerate(present):
        seed_band(axes, rows[rows.variant == variant], x, y, series=(index, len(present)), **styles[variant] | style)


def paired_differences(rows: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Return the other variants' rows, less the value of `baseline` at the same seed and level."""
    theirs = rows[rows.variant == baseline][["seed", "level", "value"]]
    paired = rows[rows.variant != baseline].merge(theirs, on=["seed", "level"], suffixes=("", "_baseline"))
    return paired.assign(value=paired.value - paired.value_baseline)


def step_bands(axes: Axes, rows: pd.DataFrame, y: str, styles: dict[str, dict[str, Any]], **style: Any) -> None:
    """Draw Gram curves, each up to the depth that all its seeds reach."""
    depths = rows.groupby(["variant", "seed"]).step.transform("max").groupby(rows.variant).transform("min")
    variant_bands(axes, rows[rows.step <= depths], "step", y, styles, marker="", **style)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set_xlabel("iterate or layer")


def seed_lines(axes: Axes, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """Draw a line for each seed or, for more than `FEW_SEEDS`, their median and their whole range."""
    if rows.seed.nunique() > FEW_SEEDS:
        found = rows.groupby(x)[y].agg(["min", "median", "max"])
        (line,) = axes.plot(found.index, found["median"], linewidth=1, **style)
        axes.fill_between(found.index, found["min"], found["max"], color=line.get_color(), alpha=0.15, lw=0, zorder=-99)
        return
    for _, own in rows.groupby("seed"):
        axes.plot(own[x], own[y], linewidth=0.8, alpha=0.8, **style)


def every_seed(axes: Axes, rows: pd.DataFrame, x: str, y: str, series: tuple[int, int] = (0, 1), **style: Any) -> None:
    """Draw the mean of `y` over seeds, and each seed faintly behind it. `series` is as for `seed_band`."""
    table = rows.pivot_table(y, x, "seed")
    places, (index, total) = table.index.to_numpy(float), series
    faint: dict[str, Any] = {"linewidth": 0.5}
    if ("domain" in rows and rows.domain.notna().any()) or len(places) == 1:
        places = places + min(0.12, _DOMAIN_SPREAD / total) * (index - (total - 1) / 2)
        faint, style = {"linestyle": "", "marker": "."}, style | {"linestyle": ""}
    # One line with a break after each seed makes a far smaller file than a line for each.
    broken = np.vstack([table.to_numpy(float), np.full(table.shape[1], np.nan)]).T.ravel()
    axes.plot(np.tile([*places, np.nan], table.shape[1]), broken, color=style["color"], alpha=0.3, zorder=1, **faint)
    axes.plot(places, table.mean(axis=1), markersize=3.5, **style)


def pair_panels(table: pd.DataFrame) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """Return a figure with a titled panel for each data set and architecture, and each panel's rows."""
    figure, cells = panel_rows(
        [[rows for _, rows in own.groupby("architecture")] for _, own in table.groupby("dataset")], height=2.5
    )
    for axes, rows in cells:
        axes.set_title(wrapped(f"{dataset_text(rows.dataset.iloc[0])}, {words(rows.architecture.iloc[0])}", 34))
    return figure, cells


def level_axis(axes: Axes, experiment: Any) -> None:
    """Label the x axis with the experiment's levels, and mark where its training levels end."""
    familiar = {
        level: level in experiment.train_levels for level in [*experiment.train_levels, *experiment.shifted_levels]
    }
    levels = sorted(familiar)
    is_wide = 0 < _WIDE_RANGE * levels[0] <= levels[-1]
    for left, right in pairwise(levels):
        if familiar[left] != familiar[right]:
            middle = math.sqrt(left * right) if is_wide else (left + right) / 2
            axes.axvline(middle, color="0.45", linestyle="--", linewidth=0.9)
    level_ticks(axes, levels, getattr(experiment, "domains", ()))
    if is_wide:
        doubling_axis(axes)
    axes.set_xlabel(literal(experiment.level_name))


def doubling_axis(axes: Axes) -> None:
    axes.set_xscale("log", base=2)
    axes.xaxis.set(major_locator=LogLocator(2, numticks=6), minor_locator=NullLocator(), major_formatter="{x:g}")


def level_ticks(axes: Axes, levels: Iterable[float], domains: Sequence[str]) -> None:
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
    """Draw one metric of each variant, and label the y axis."""
    within = (0, 1) if is_share(metric) else (-np.inf, np.inf)
    variant_bands(axes, rows[rows.metric == metric], x, "value", styles, within=within, **style)
    if is_share(metric):
        share_axis(axes, literal(words(metric)))
    else:
        axes.set_ylabel(literal(words(metric)))


def share_axis(axes: Axes, label: str, full: bool = True) -> None:
    axes.set_ylabel(label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if full:
        axes.set_ylim(-0.03, 1.03)


def show_picture(axes: Axes, row: Any) -> None:
    pixels = np.array(row.pixels).reshape(row.shape).transpose(1, 2, 0).clip(0, 1)
    axes.imshow(pixels if pixels.shape[2] == 3 else pixels.mean(2), cmap="gray", vmin=0, vmax=1)
    axes.set_axis_off()


def save(figure: Figure, output: str, caption: str) -> None:
    """Add one legend for all panels, and write the PNG `output`, with its PDF, SVG and caption beside it."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        _legend(figure, entries)
    add_fallbacks(figure)
    make_room_for_turned_ticks(figure)
    png = Path(output)
    with atomic(png) as temporary:
        figure.savefig(temporary, dpi=150)
    # The layout is settled, and solving it again would take as long as drawing.
    figure.set_layout_engine("none")
    for suffix, date in ((".pdf", "CreationDate"), (".svg", "Date")):
        with atomic(png.with_suffix(suffix)) as temporary:
            figure.savefig(temporary, dpi=110, metadata={date: None})
    write_text(png.with_suffix(".txt"), caption)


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
