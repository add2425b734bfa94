# ---
# jupyter:
#   deqlab:
#     title: Training
#     description: Training loss against the update, and how the backward solves converge.
#     section: diagnostics
#     order: 30
#     needs: [curves]
# ---

# %% [markdown]
# Training curves.

# %%
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from deqlab.reporting import plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
FEW_SEEDS = 5


def seed_lines(axes: Axes, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """Draw a line for each seed or, for more than `FEW_SEEDS`, their median and their whole range."""
    if rows.seed.nunique() > FEW_SEEDS:
        spread = rows.groupby(x)[y].agg(["min", "median", "max"])
        (line,) = axes.plot(spread.index, spread["median"], linewidth=1, **style)
        axes.fill_between(
            spread.index, spread["min"], spread["max"], color=line.get_color(), alpha=0.15, lw=0, zorder=-99
        )
        return
    for _, of_seed in rows.groupby("seed"):
        axes.plot(of_seed[x], of_seed[y], linewidth=0.8, alpha=0.8, **style)


# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

labels = {
    ("pretrain", "loss"): "pretraining loss",
    ("train", "loss"): "training loss",
    ("train", "backward_iterations"): "backward iterations",
    ("train", "backward_converged"): "backward solves\nthat converge",
}
curves = results.table("curves")
figure, cells = plots.panel_rows(
    [
        [
            (experiment, phase, column, rows)
            for experiment in results.experiments()
            if len(rows := select(curves, experiment=experiment.experiment, phase=phase).dropna(subset=column))
        ]
        for phase, column in labels
    ],
    height=2,
)
for axes, (experiment, phase, column, rows) in cells:
    seed_lines(axes, rows[rows.variant.isna()], "step", column, color="0.55", label="shared pretraining")
    for order, variant in enumerate(experiment.variants):
        style = styles[variant] | {"marker": "" if rows.step.nunique() > 1 else ".", "zorder": -order}
        seed_lines(axes, select(rows, variant=variant), "step", column, **style)
    axes.set(title=plots.wrapped(experiment.title), xlabel="update", ylabel=labels[phase, column])
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    if column == "backward_converged":
        plots.share_axis(axes, labels[phase, column])
    elif column == "loss" and 0 < 10 * rows.loss.min() < rows.loss.max():
        axes.set_yscale("log")

# %%
caption = "The task's loss, averaged over windows of updates, with one line for each seed."
if curves.groupby("experiment").seed.nunique().max() > FEW_SEEDS:
    caption += f" More than {FEW_SEEDS} seeds are drawn as their median and their whole range."
if any("stochastic" in experiment.policies for experiment in results.experiments()):
    caption += " At random depth, the loss includes the shallow draws."
if curves.backward_converged.notna().any():
    caption += " A DEQ's exact gradient needs a second, backward solve, and is inexact where that does not converge."
plots.save(figure, output, caption)
