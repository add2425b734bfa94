# ---
# jupyter:
#   deqlab:
#     title: The main comparisons
#     description: Each main comparison's difference, with its interval.
#     section: answer
#     order: 10
#     needs: [metrics]
# ---

# %% [markdown]
# The hypotheses, or what depth and the equilibrium add under each shift, as intervals on one scale.

# %%
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from deqlab.reporting import plots
from deqlab.reporting.comparisons import main_comparisons, mean_scores
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

comparisons = main_comparisons(results)
panels = comparisons or mean_scores(results)
series: dict[str, dict[str, Any]] = {
    "what depth adds": {"color": "#d55e00", "marker": "s", "label": "what depth adds: deep − depth 1"},
    "what the equilibrium adds": {
        "color": "#0072b2",
        "marker": "o",
        "label": "what the equilibrium adds: DEQ − fixed depth",
    },
}
grouped = [
    [(plots.wrapped(name, 22), list(group)) for name, group in groupby(bars, lambda bar: bar.label)]
    for bars in panels.values()
]
# A row is as tall as its bars or the lines of its name.
heights = [[max(len(bars), name.count("\n") + 1) + 0.6 for name, bars in rows] for rows in grouped]
figure = (
    plots.blank_figure(4.5, sum(0.15 * sum(row_heights) + 0.5 for row_heights in heights))
    if panels
    else plots.panel_rows([])[0]
)
if panels:
    figure.subplots(len(panels), 1, height_ratios=list(map(sum, heights)))
for axes, title, rows, row_heights in zip(figure.axes, panels, grouped, heights, strict=True):
    tops = np.cumsum([0, *row_heights])
    middles = (tops[:-1] + tops[1:]) / 2
    for middle, (_, bars) in zip(middles, rows, strict=True):
        for index, bar in enumerate(bars):
            y = middle + index - (len(bars) - 1) / 2
            style = series.get(bar.contrast) or styles[bar.variant]
            axes.plot([bar.low, bar.high], [y, y], color=style["color"], linewidth=1.5)
            fill = style["color"] if bar.decided else "white"
            axes.plot(bar.mean, y, style["marker"], color=style["color"], markersize=4.5, markerfacecolor=fill)
            end = np.nanmax([bar.mean, bar.high])
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0}
            axes.annotate(bar.text, (end, y), (5, 0), textcoords="offset points", va="center", size=8.5, bbox=backing)
    for top in tops[1:-1]:
        axes.axhline(top, color="0.9", linewidth=0.6, zorder=0)
    if comparisons:
        axes.axvline(0, color="0.3", linewidth=0.8, zorder=0)
    for name in (name for name in series if name in {bar.contrast for bar in panels[title]}):
        axes.plot([], [], markersize=4.5, **series[name])
    left, right = axes.get_xlim()
    axes.set(xlim=(left, right + 0.14 * (right - left)), ylim=(tops[-1], 0), xlabel=plots.wrapped(title, 40))
    axes.set_yticks(middles, [name for name, _ in rows])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))

# %%
caption = "Each model's mean test score, with a 95% interval over seeds."
if comparisons:
    caption = "Bars are 95% intervals, and a hollow mark decides nothing."
if any(bar.contrast for bars in comparisons.values() for bar in bars):
    caption += " The fixed depth has the DEQ's budget of iterations, and its gradient."
plots.save(figure, output, caption)
