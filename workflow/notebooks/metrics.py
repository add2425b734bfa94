# ---
# jupyter:
#   deqlab:
#     title: Further metrics
#     description: The task's further metrics, and those that a hypothesis names, at each level.
#     section: shift
#     order: 15
#     needs: [own_metrics]
# ---

# %% [markdown]
# The task's further metrics, and those that a hypothesis names, at each level.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

native = results.table("metrics", probe="native")
figure, cells = plots.panel_rows(
    [
        [
            (experiment, metric, rows)
            for experiment in results.experiments()
            for metric in experiment.own_metrics
            if len(rows := select(native, experiment=experiment.experiment, metric=metric))
        ]
    ]
)
for axes, (experiment, metric, rows) in cells:
    plots.metric_bands(axes, rows, "level", metric, styles)
    plots.level_axis(axes, experiment)
    axes.set_title(plots.wrapped(experiment.title))

# %%
plots.save(figure, output, f"{captions.BANDS} {captions.BOUNDARY}")
