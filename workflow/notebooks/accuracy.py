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
figure, grid = plots.panels(2, len(experiments), height=2.3)
findings = []
for (top, bottom), experiment in zip(grid.T, experiments, strict=True):
    native = results.table("metrics", experiment=experiment.experiment, probe="native")
    accuracy, tokens, floor = (select(native, metric=name) for name in ("accuracy", "token_accuracy", "floor_accuracy"))
    plots.variant_bands(top, accuracy, "level", "value", styles, within=(0, 1))
    for variant, rows in tokens.groupby("variant"):
        top.plot(rows.groupby("level").value.mean(), color=styles[variant]["color"], linestyle="-.", linewidth=0.8)
    if len(tokens):
        top.plot([], color="0.4", linestyle="-.", linewidth=0.8, label="per token")
    plots.seed_band(top, floor, "level", "value", color="0.4", linestyle=":", label="source unchanged")
    top.set_title(plots.literal(experiment.title))
    plots.share_axis(top, "accuracy")

    differences = plots.paired_differences(accuracy, "fixed").eval("value = 100 * value")
    bottom.axhline(0, color=styles["fixed"]["color"])
    plots.variant_bands(bottom, differences, "level", "value", styles, within=(-100, 100))
    bottom.set_ylabel("minus fixed (points)")
    bottom.sharex(top)
    for axes in (top, bottom):
        plots.level_axis(axes, experiment)
    shifted = select(accuracy, in_distribution=False)
    findings.append(f"{experiment.title}: {captions.by_variant(shifted, experiment.variants, percent=True)}.")

# %%
plots.save(
    figure,
    output,
    "Top: test accuracy at each level; on sequences, the share that is wholly right. Bottom: each variant minus the "
    f"fixed-depth network of the same seed. {captions.BANDS} {captions.BOUNDARY} "
    f"Averaged over the shifted levels, on {' '.join(findings)}",
)
