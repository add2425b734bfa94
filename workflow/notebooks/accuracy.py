# ---
# jupyter:
#   deqlab:
#     title: Test scores
#     description: Test accuracy at each level of shift, and each variant's difference from its baseline.
#     section: shift
#     order: 10
#     needs: [metrics]
# ---

# %% [markdown]
# Accuracy at every level: Figure 1 of Liang et al.

# %%
import math

from deqlab.analysis.claims import is_share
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
    metric, baseline = experiment.headline, experiment.baseline
    native = results.table("metrics", experiment=experiment.experiment, probe="native")
    accuracy, tokens, floor = (select(native, metric=name) for name in (metric, "token_accuracy", "floor_accuracy"))
    plots.metric_bands(top, accuracy, "level", metric, styles)
    for variant, rows in tokens.groupby("variant"):
        top.plot(rows.groupby("level").value.mean(), color=styles[variant]["color"], linestyle="-.", linewidth=0.8)
    if len(tokens):
        top.plot([], color="0.4", linestyle="-.", linewidth=0.8, label="per token")
    plots.seed_band(top, floor, "level", "value", color="0.4", linestyle=":", label="source unchanged")
    top.set_title(plots.literal(experiment.title))

    scale, limit, unit = (100, 100, " (points)") if is_share(metric) else (1, math.inf, "")
    differences = plots.paired_differences(accuracy, baseline)
    bottom.axhline(0, color=styles[baseline]["color"])
    differences = differences.assign(value=scale * differences.value)
    plots.variant_bands(bottom, differences, "level", "value", styles, within=(-limit, limit))
    bottom.set_ylabel(f"minus {baseline}{unit}")
    bottom.sharex(top)
    for axes in (top, bottom):
        plots.level_axis(axes, experiment)
    shifted = select(accuracy, in_distribution=False)
    findings.append(f"{experiment.title}: {captions.metric_by_variant(shifted, experiment.variants, metric)}.")

# %%
plots.save(
    figure,
    output,
    "Top: the test score at each level; on sequences, accuracy is the share that is wholly right. Bottom: each variant "
    f"minus the baseline of the same seed. {captions.BANDS} {captions.BOUNDARY} "
    f"Averaged over the shifted levels, on {' '.join(findings)}",
)
