# ---
# jupyter:
#   deqlab:
#     title: Scores
#     description: Each model's test score at each level, with every seed.
#     section: block
#     per_experiment: true
#     order: 10
#     needs: [metrics]
# ---

# %% [markdown]
# One experiment's test score at every level, with every seed.

# %%
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select, solvers_of

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write
experiment: str = ""


# %%
def every_seed(axes: Axes, rows: pd.DataFrame, series: tuple[int, int], **style: Any) -> None:
    """Draw the mean over seeds, and each seed faintly behind it. `series` is its index, and their number."""
    table = rows.pivot_table("value", "level", "seed")
    places, (index, total) = table.index.to_numpy(float), series
    faint: dict[str, Any] = {"linewidth": 0.5}
    if rows.domain.notna().any() or len(places) == 1:
        places = places + min(0.12, 0.6 / total) * (index - (total - 1) / 2)
        faint, style = {"linestyle": "", "marker": "."}, style | {"linestyle": ""}
    # One line with a break after each seed makes a far smaller file than a line for each.
    broken = np.vstack([table.to_numpy(float), np.full(table.shape[1], np.nan)]).T.ravel()
    axes.plot(np.tile([*places, np.nan], table.shape[1]), broken, color=style["color"], alpha=0.3, zorder=1, **faint)
    axes.plot(places, table.mean(axis=1), markersize=3.5, **style)


# %%
results = Results(tables)
styles, design = plots.variant_styles(results.experiments()), results.experiment(experiment)

# Scores of rules that need no model.
references = {"floor_accuracy": "input returned unchanged", "lookup_accuracy": "looking up the last letters"}
panels = {"as trained": results.table("metrics", experiment=experiment, probe="native")}
budgets = results.table("budgets", experiment=experiment)
if len(budgets):
    solver, budget = solvers_of(budgets)[0], budgets.budget.max()
    panels[f"budget {budget:,}, {captions.PROBES[solver]}"] = select(budgets, probe=solver, budget=budget)
figure = plots.blank_figure(4.5, 1.1 + 1.25 * len(panels))
grid = figure.subplots(len(panels), 1, sharex=True, squeeze=False)[:, 0]
for axes, (title, rows) in zip(grid, panels.items(), strict=True):
    scores = select(rows, metric=design.headline).dropna(subset="value")
    present = [variant for variant in design.variants if variant in set(scores.variant)]
    for index, variant in enumerate(present):
        # The first model is drawn on top, and thinner, so that one with the same scores still shows.
        style = styles[variant] | {"zorder": 3 - index / len(present), "linewidth": 1.6 if index else 1.1}
        every_seed(axes, select(scores, variant=variant), (index, len(present)), **style)
    for metric, label in references.items():
        plots.seed_band(axes, select(rows, metric=metric), "level", "value", color="0.4", linestyle=":", label=label)
    axes.set(ylabel=plots.wrapped(captions.words(design.headline), 20), title=title if len(panels) > 1 else "")
    if captions.is_share(design.headline):
        plots.share_axis(axes, axes.get_ylabel(), full=scores.value.min() < 0.2)
    plots.level_axis(axes, design)
    axes.label_outer()

# %%
plots.save(figure, output, "Faint: each seed. The dashed line marks the shift.")
