# %% [markdown]
# Accuracy at every level: Figure 1 of Liang et al.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
experiments = results.experiments()
styles = plots.variant_styles(experiments)
has_tokens = len(results.table("metrics", metric="token_accuracy")) > 0
shown = {"accuracy": "accuracy"} | ({"token_accuracy": "token accuracy"} if has_tokens else {})
figure, grid = plots.panels(len(shown), len(experiments))
findings = []
for column, experiment in zip(grid.T, experiments, strict=True):
    native = results.table("metrics", experiment=experiment.experiment, probe="native")
    column[0].set_title(plots.literal(experiment.title))
    for axes, (metric, label) in zip(column, shown.items(), strict=True):
        rows = select(native, metric=metric)
        plots.variant_bands(axes, rows, "level", "value", styles, within=(0, 1))
        floor = select(native, metric=f"floor_{metric}")
        plots.seed_band(axes, floor, "level", "value", color="0.4", linestyle=":", label="source left unchanged")
        plots.level_axis(axes, experiment)
        plots.share_axis(axes, label)
        axes.set_visible(metric == "accuracy" or len(rows) > 0)
    shifted = select(native, metric="accuracy", in_distribution=False)
    findings.append(f"{experiment.title}: {captions.by_variant(shifted, experiment.variants, percent=True)}.")

# %%
plots.save(
    figure,
    output,
    f"Test accuracy at each level; on sequences, the share that is wholly right. {captions.BANDS} {captions.BOUNDARY} "
    f"Averaged over the shifted levels, on {' '.join(findings)}",
)
