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
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())
experiments = results.experiments(having=results.table("snapshots"))
figure, grid = plots.panels(2, len(experiments), height=2.2)
for column, experiment in zip(grid.T, experiments, strict=True):
    rows = results.table("snapshots", experiment=experiment.experiment)
    for axes, familiar in zip(column, (True, False), strict=True):
        plots.metric_bands(axes, select(rows, in_distribution=familiar), "update", experiment.headline, styles)
        title = f"{experiment.title}: {'training' if familiar else 'shifted'} levels"
        axes.set(title=plots.literal(title), xlabel="update")
        axes.autoscale(axis="y")

# %%
plots.save(
    figure,
    output,
    "The test score of the weights as they were during training, averaged over the levels. "
    f"Stopping at the best point under shift would be tuning on test data. {captions.BANDS}",
)
