# ---
# jupyter:
#   deqlab:
#     title: Under shift against in distribution
#     description: Each model's score under shift against its score in distribution, along training.
#     section: shift
#     order: 50
#     needs: [snapshots]
# ---

# %% [markdown]
# Does a model that fits the training levels better also do better under shift?

# %%
from matplotlib.ticker import MaxNLocator

from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, over_seeds, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

scores = [
    (experiment, results.table("snapshots", experiment=experiment.experiment, metric=experiment.headline))
    for experiment in results.experiments()
]
figure, cells = plots.panel_rows([[(each, rows) for each, rows in scores if rows.in_distribution.nunique() == 2]], 2.8)
for axes, (experiment, rows) in cells:
    for variant in (name for name in experiment.variants if name in set(rows.variant)):
        of_variant = select(rows, variant=variant)
        unshifted, shifted = (
            [over_seeds(part) for _, part in select(of_variant, in_distribution=inside).groupby("update")]
            for inside in (True, False)
        )
        colour, x, y = styles[variant]["color"], unshifted[-1], shifted[-1]
        axes.plot([at.mean for at in unshifted], [at.mean for at in shifted], ".-", color=colour, lw=0.8, alpha=0.5)
        axes.errorbar(x.mean, y.mean, y.high - y.mean, x.high - x.mean, linestyle="", markersize=6, **styles[variant])
    metric = plots.literal(captions.words(experiment.headline))
    axes.set(title=plots.wrapped(experiment.title), xlabel=f"{metric} in distribution", ylabel=f"{metric} under shift")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if captions.is_share(experiment.headline):
            axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")

# %%
plots.save(
    figure,
    output,
    "Each thin line follows one model's mean over seeds along its training. The large mark is its last snapshot, with "
    "95% t intervals.",
)
