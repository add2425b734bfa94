# ---
# jupyter:
#   deqlab:
#     title: Along training
#     description: The test score at snapshots along training, in distribution and under shift.
#     section: shift
#     order: 40
#     needs: [snapshots]
# ---

# %% [markdown]
# The test score at snapshots along training, in distribution and under shift.

# %%
from matplotlib.ticker import MaxNLocator

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

snapshots = results.table("snapshots")
figure, cells = plots.panel_rows(
    [
        [
            (experiment, place, rows)
            for experiment in results.experiments()
            if len(rows := select(snapshots, experiment=experiment.experiment, in_distribution=place == "training"))
        ]
        for place in ("training", "shifted")
    ]
)
for axes, (experiment, place, rows) in cells:
    plots.metric_bands(axes, rows, "update", experiment.headline, styles)
    axes.set(title=plots.wrapped(f"{experiment.title}\n{place} levels"), xlabel="update")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.autoscale(axis="y")

# %%
plots.save(
    figure,
    output,
    "The test score of the weights as they were during training, averaged over the levels. "
    f"Stopping at the best point under shift would be tuning on test data. {captions.BANDS}",
)
