# ---
# jupyter:
#   deqlab:
#     title: Test scores
#     description: Test accuracy at each level of shift, and each variant's difference from its baseline.
#     section: shift
#     order: 10
#     needs: [metrics]
#     without: [blurry_mnist, copy, rewrite]
# ---

# %% [markdown]
# The test score at every level, for the experiments that `liang_1` leaves out.

# %%
import math

import pandas as pd

from deqlab.reporting import captions, plots, redrawn
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write


# %%
def paired_differences(rows: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Return the other variants' rows, less the value of `baseline` at the same seed and level."""
    reference = rows[rows.variant == baseline][["seed", "level", "value"]]
    paired = rows[rows.variant != baseline].merge(reference, on=["seed", "level"], suffixes=("", "_baseline"))
    return paired.assign(value=paired.value - paired.value_baseline)


# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

experiments = redrawn.other_experiments(results, having=results.table("metrics"))
native = {each.experiment: results.table("metrics", experiment=each.experiment, probe="native") for each in experiments}
lines = [[(each, native[each.experiment], None) for each in experiments]]
# The panels of a row share their baseline: the one that most experiments have.
rest = [each for each in experiments if len(each.variants) > 1]
while rest:
    baseline = max((each.baseline for each in rest), key=lambda name: sum(name in each.variants for each in rest))
    paired = [
        (each, paired_differences(select(native[each.experiment], metric=each.headline), baseline), baseline)
        for each in rest
    ]
    lines.append([panel for panel in paired if len(panel[1])])
    rest = [each for each in rest if baseline not in each.variants]
figure, cells = plots.panel_rows(lines)
for axes, (experiment, rows, baseline) in cells:
    metric = experiment.headline
    if baseline:
        scale, limit, unit = (
            (100, 100, "points") if captions.is_share(metric) else (1, math.inf, captions.words(metric))
        )
        axes.axhline(0, color=styles[baseline]["color"])
        plots.variant_bands(
            axes, rows.assign(value=scale * rows.value), "level", "value", styles, within=(-limit, limit)
        )
        axes.set_ylabel(plots.wrapped(f"minus {captions.label_of(experiment, baseline)} ({unit})", 27))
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
