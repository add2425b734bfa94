# ---
# jupyter:
#   deqlab:
#     title: Iterations
#     description: The solver's mean iteration count and the share of solves that converge, at each level.
#     section: shift
#     order: 50
#     needs: [equilibria]
# ---

# %% [markdown]
# Solver iterations at every level: Figure 2 of Liang et al.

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
figure, grid = plots.panels(2, len(experiments), height=2.2)
findings = []
for (top, bottom), experiment in zip(grid.T, experiments, strict=True):
    native = results.table("metrics", experiment=experiment.experiment, probe="native")
    converged = select(native, metric="converged")
    iterations = select(native[native.variant.isin(converged.variant)], metric="iterations")
    plots.variant_bands(top, iterations, "level", "value", styles)
    plots.variant_bands(bottom, converged, "level", "value", styles, within=(0, 1))
    top.set(title=plots.literal(experiment.title), ylabel="mean iterations")
    plots.share_axis(bottom, "solves that converge")
    for axes in (top, bottom):
        plots.level_axis(axes, experiment)
    for variant, rows in iterations.groupby("variant"):
        ends = [
            f"{captions.over_seeds(select(rows, level=level))} at {captions.level_text(experiment, level)} "
            f"({select(converged, variant=variant, level=level).value.mean():.0%} converged)"
            for level in (rows.level.min(), rows.level.max())
        ]
        findings.append(f"{experiment.title}, {variant}: from {ends[0]} to {ends[1]}.")

# %%
plots.save(
    figure,
    output,
    "Calls of the cell per sample, and the share of solves that stop before the cap. "
    f"Where that share is low, the mean measures the cap. {captions.BANDS} {captions.BOUNDARY} {' '.join(findings)}",
)
