# ---
# jupyter:
#   deqlab:
#     title: Equilibria
#     description: The share of spurious equilibria, path independence, and the spectral radius.
#     section: diagnostics
#     order: 10
#     needs: [equilibria]
# ---

# %% [markdown]
# Path independence, stability, and spurious equilibria.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
experiments = results.experiments(having=results.table("metrics", probe="native", metric="converged"))
styles = plots.variant_styles(results.experiments())
has_gram = len(results.table("detection", metric="spurious_share")) > 0
figure, grid = plots.panels(2 + has_gram, len(experiments), height=2.1)
findings = []
for column, experiment in zip(grid.T, experiments, strict=True):
    detection = results.table("detection", experiment=experiment.experiment)
    metrics = results.table("metrics", experiment=experiment.experiment)
    column[0].set_title(plots.literal(experiment.title))
    plots.variant_bands(column[0], select(metrics, metric="alignment"), "level", "value", styles, within=(-1, 1))
    column[0].set(ylabel="alignment (cosine)", ylim=(min(0.9, column[0].get_ylim()[0]), 1.005))
    # Rows that an earlier release computed have no radius.
    radius, spurious = select(metrics, metric="spectral_radius"), select(detection, metric="spurious_share")
    plots.variant_bands(column[1], radius, "level", "value", styles)
    column[1].axhline(1, color="0.4", linewidth=0.8)
    column[1].set(ylabel="spectral radius", visible=len(radius) > 0)
    if has_gram:
        plots.variant_bands(column[2], spurious, "level", "value", styles, within=(0, 1))
        column[2].axhline(0.05, color="0.4", linestyle=":", label="the claim's limit")
        column[2].set_visible(len(spurious) > 0)
        plots.share_axis(column[2], "spurious equilibria", full=False)
    for axes in column:
        plots.level_axis(axes, experiment)
    for variant, rows in select(detection, level=experiment.spurious_level).groupby("variant"):
        if len(outliers := select(rows, metric="outlier_share")):
            findings.append(
                f"{experiment.title}, {variant} at {captions.level_text(experiment, experiment.spurious_level)}: "
                f"{captions.over_seeds(outliers, percent=True)}, and a mean deviation of "
                f"{captions.over_seeds(select(rows, metric='deviation_without_outliers'))} without them."
            )

# %%
caption = (
    "Alignment is the cosine between the fixed point from zero and that from another example's fixed point. "
    "The spectral radius is the size of the largest eigenvalue of the cell's Jacobian at the final state: below 1, "
    f"plain iteration would stay there. {captions.BANDS}"
)
if has_gram:
    caption += (
        " Spurious equilibria are converged samples whose final Gram deviation exceeds the 99th percentile of held-out "
        "in-distribution data. A seed counts towards the claim only if at least 100 of its samples converge. "
        "The paper instead counts samples over 0.1 standard deviations from the mean deviation, and "
        f"reports 1.2%, with a mean of 0.0058 without them. That count is, on {' '.join(findings)}"
    )
plots.save(figure, output, caption)
