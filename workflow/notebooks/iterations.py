# ---
# jupyter:
#   deqlab:
#     title: Iterations
#     description: The solver's mean iteration count and the share of solves that converge, at each level.
#     section: iterations
#     order: 10
#     needs: [equilibria]
# ---

# %% [markdown]
# Solver iterations at every level. On the built-in tasks, this is Figure 2 of Liang et al.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

converged = results.table("metrics", probe="native", metric="converged")
experiments = results.experiments(having=converged)
figure, cells = plots.panel_rows(
    [[(own, metric) for own in experiments] for metric in ("iterations", "converged")], 2.2
)
for axes, (experiment, metric) in cells:
    rows = results.table("metrics", experiment=experiment.experiment, probe="native", metric=metric)
    solving = rows[rows.variant.isin(select(converged, experiment=experiment.experiment).variant)]
    plots.metric_bands(axes, solving, "level", metric, styles)
    label = "mean iterations" if metric == "iterations" else "solves that converge"
    axes.set(title=plots.wrapped(experiment.title), ylabel=label)
    plots.level_axis(axes, experiment)

# %%
plots.save(
    figure,
    output,
    "How often a DEQ applies its cell to an input, and the share of inputs on which it stops before its limit. "
    f"Where that share is low, the mean measures the limit. {captions.BANDS} {captions.BOUNDARY}",
)
