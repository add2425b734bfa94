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
# The test score at every level. On the built-in tasks, this is Figure 1 of Liang et al.

# %%
import math

from deqlab.analysis.claims import is_share
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

experiments = results.experiments(having=results.table("metrics"))
native = {own.experiment: results.table("metrics", experiment=own.experiment, probe="native") for own in experiments}
lines = [[(own, native[own.experiment], None) for own in experiments]]
# The panels of a row share their baseline: the one that most experiments have.
rest = [own for own in experiments if len(own.variants) > 1]
while rest:
    baseline = max((own.baseline for own in rest), key=lambda name: sum(name in own.variants for own in rest))
    paired = [
        (own, plots.paired_differences(select(native[own.experiment], metric=own.headline), baseline), baseline)
        for own in rest
    ]
    lines.append([panel for panel in paired if len(panel[1])])
    rest = [own for own in rest if baseline not in own.variants]
figure, cells = plots.panel_rows(lines)
for axes, (experiment, rows, baseline) in cells:
    metric = experiment.headline
    if baseline:
        scale, limit, unit = (100, 100, "points") if is_share(metric) else (1, math.inf, captions.words(metric))
        axes.axhline(0, color=styles[baseline]["color"])
        plots.variant_bands(
            axes, rows.assign(value=scale * rows.value), "level", "value", styles, within=(-limit, limit)
        )
        axes.set_ylabel(plots.wrapped(f"minus {captions.labels_of(experiment)[baseline]} ({unit})", 27))
    else:
        plots.metric_bands(axes, rows, "level", metric, styles)
        floor = select(rows, metric="floor_accuracy")
        plots.seed_band(axes, floor, "level", "value", color="0.4", linestyle=":", label="input returned unchanged")
    axes.set_title(plots.wrapped(experiment.title))
    plots.level_axis(axes, experiment)

# %%
caption = "Each model's test score at each level"
caption += ", and its difference from the baseline of the same seed." if any(lines[1:]) else "."
if len(results.table("metrics", metric="token_accuracy")):
    caption += " A sequence counts only if all of it is right."
plots.save(figure, output, f"{caption} {captions.BANDS} {captions.BOUNDARY}")
