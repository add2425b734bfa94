# %% [markdown]
# Spurious equilibria and path independence.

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
figure, grid = plots.panels(2, len(experiments), height=2.2)
findings = []
for (top, bottom), experiment in zip(grid.T, experiments, strict=True):
    detection = results.table("detection", experiment=experiment.experiment)
    plots.variant_bands(top, select(detection, metric="spurious_share"), "level", "value", styles, within=(0, 1))
    top.axhline(0.05, color="0.4", linestyle=":", label="the claim's limit")
    top.set_title(plots.literal(experiment.title))
    plots.share_axis(top, "spurious equilibria", full=False)
    alignment = results.table("metrics", experiment=experiment.experiment, metric="alignment")
    plots.variant_bands(bottom, alignment, "level", "value", styles, within=(-1, 1))
    bottom.set(ylabel="alignment (cosine)", ylim=(min(0.9, bottom.get_ylim()[0]), 1.005))
    for axes in (top, bottom):
        plots.level_axis(axes, experiment)
    for variant, rows in select(detection, level=experiment.spurious_level).groupby("variant"):
        if len(outliers := select(rows, metric="outlier_share")):
            findings.append(
                f"{experiment.title}, {variant} at {experiment.spurious_level:g}: "
                f"{captions.over_seeds(outliers, percent=True)}, and a mean deviation of "
                f"{captions.over_seeds(select(rows, metric='deviation_without_outliers'))} without them."
            )

# %%
plots.save(
    figure,
    output,
    "Top: the share of converged samples whose final deviation exceeds the 99th percentile of held-out in-distribution "
    "data. Bottom: the cosine between the fixed point from zero and from another example's fixed point. "
    f"{captions.BANDS} A seed counts towards the claim only if at least 100 of its samples converge. "
    "The paper instead counts samples over 0.1 standard deviations from the mean deviation, and "
    f"reports 1.2%, with a mean of 0.0058 without them. That count is, on {' '.join(findings)}",
)
