"""The look that all figures share."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from deqlab.analysis.claims import is_share
from deqlab.analysis.intervals import Interval
from deqlab.io.files import atomic, write_text

PALETTE = sns.color_palette("colorblind")
_USUAL_VARIANTS = ("deq", "fixed", "stochastic")
# The palette's fourth colour is too like its second for lines that overlap.
_VARIANT_COLOURS = [PALETTE[index] for index in (0, 1, 2, 4, 3, 5, 6, 7, 8, 9)]
_MARKERS = "os^Dv<>P"
_DODGE = 0.07


def panels(rows: int, columns: int, width: float = 3.3, height: float = 2.5) -> tuple[Figure, Any]:
    """Return a figure and its axes as a (rows, columns) array."""
    sns.set_theme(
        context="paper", style="ticks", font_scale=1.05, rc={"axes.spines.top": False, "axes.spines.right": False}
    )
    size = (max(width * columns, 4.5), height * rows + 0.35)
    return plt.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained")


def literal(text: str) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def variant_styles(experiments: Iterable[Any]) -> dict[str, dict[str, Any]]:
    """Give each variant one colour and marker, the same in every panel."""
    names = dict.fromkeys([*_USUAL_VARIANTS, *(name for experiment in experiments for name in experiment.variants)])
    return {
        name: {
            "label": name,
            "color": _VARIANT_COLOURS[index % len(PALETTE)],
            "marker": _MARKERS[index % len(_MARKERS)],
        }
        for index, name in enumerate(names)
    }


def seed_band(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, within: tuple[float, float] = (0, np.inf), **style: Any
) -> None:
    """Draw the mean of `y` over seeds, with its 95% t interval cut to the possible range `within`."""
    if rows.empty:
        return
    per_seed = rows.groupby([x, "seed"])[y].mean().unstack()
    intervals = dict(zip(per_seed.index, map(Interval.of, per_seed.to_numpy()), strict=True))
    mean, low, high = np.array([(found.mean, found.low, found.high) for found in intervals.values()]).T
    if x == "level" and "domain" in rows and rows.domain.notna().any():
        # Domains have no order, so nothing joins them. Each series stands a little beside the last.
        places = np.array(list(intervals)) + _DODGE * ((len(axes.containers) + 1) // 2) * (-1) ** len(axes.containers)
        errors = np.abs([low.clip(*within) - mean, high.clip(*within) - mean])
        axes.errorbar(
            places, mean, errors, markersize=3.5, **{**style, "linestyle": "", "marker": style.get("marker") or "x"}
        )
        return
    (line,) = axes.plot(list(intervals), mean, markersize=3.5, **style)
    axes.fill_between(list(intervals), low.clip(*within), high.clip(*within), color=line.get_color(), alpha=0.15, lw=0)


def variant_bands(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, styles: dict[str, dict[str, Any]], **style: Any
) -> None:
    for variant, own in styles.items():
        seed_band(axes, rows[rows.variant == variant], x, y, **own | style)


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
    for _, own in rows.groupby("seed"):
        axes.plot(own[x], own[y], linewidth=0.8, alpha=0.8, **style)


def pair_panels(table: pd.DataFrame) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """Return a figure with a titled panel for each data set and architecture, and each panel's rows."""
    datasets, architectures = sorted(set(table.dataset)), sorted(set(table.architecture))
    figure, grid = panels(len(datasets), len(architectures), height=2.6)
    cells = []
    for (dataset, architecture), rows in table.groupby(["dataset", "architecture"]):
        axes = grid[datasets.index(dataset), architectures.index(architecture)]
        axes.set_title(f"{dataset}, {architecture}")
        cells.append((axes, rows))
    return figure, cells


def level_axis(axes: Axes, experiment: Any) -> None:
    """Label the x axis with the experiment's levels, and mark where its training levels end."""
    familiar = {
        level: level in experiment.train_levels for level in [*experiment.train_levels, *experiment.shifted_levels]
    }
    levels = sorted(familiar)
    for left, right in pairwise(levels):
        if familiar[left] != familiar[right]:
            axes.axvline((left + right) / 2, color="0.45", linestyle="--", linewidth=0.9)
    if len(domains := getattr(experiment, "domains", ())):
        name_ticks(axes, domains)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=all(level % 1 == 0 for level in levels), steps=[1, 2, 5, 10]))
    axes.set_xlabel(literal(experiment.level_name))


def name_ticks(axes: Axes, names: Sequence[str]) -> None:
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right"} if len(names) * max(map(len, names)) > 32 else {}
    axes.set_xticks(range(len(names)), list(map(literal, names)), **slanted)
    axes.set_xlim(-0.5, len(names) - 0.5)


def metric_bands(
    axes: Axes, rows: pd.DataFrame, x: str, metric: str, styles: dict[str, dict[str, Any]], **style: Any
) -> None:
    """Draw one metric of each variant, and label the y axis."""
    within = (0, 1) if is_share(metric) else (-np.inf, np.inf)
    variant_bands(axes, rows[rows.metric == metric], x, "value", styles, within=within, **style)
    if is_share(metric):
        share_axis(axes, literal(metric))
    else:
        axes.set_ylabel(literal(metric))


def wrapped_panels(count: int, columns: int = 3, **size: float) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` panels, in rows of at most `columns`."""
    figure, grid = panels(math.ceil(max(count, 1) / columns), min(max(count, 1), columns), **size)
    for axes in grid.flat[count:]:
        axes.set_visible(False)
    return figure, list(grid.flat[:count])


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
    """Add one legend for all panels, and write the PNG `output` with its PDF and caption beside it."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        inches = sum(0.75 + 0.075 * len(label) for label in entries)
        columns = math.ceil(len(entries) / math.ceil(inches / figure.get_figwidth()))
        figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=columns, frameon=False)
    with atomic(Path(output)) as png, atomic(Path(output).with_suffix(".pdf")) as pdf:
        figure.savefig(png, dpi=150)
        # The layout is settled, and solving it again would take as long as drawing.
        figure.set_layout_engine("none")
        figure.savefig(pdf, metadata={"CreationDate": None})
    write_text(Path(output).with_suffix(".txt"), caption)
