# ---
# jupyter:
#   deqlab:
#     title: Deviation at further levels
#     description: Mean Gram deviations at further levels, with the share of examples that deviate.
#     section: gram
#     order: 20
#     needs: [gram]
# ---

# %% [markdown]
# The paper's mean deviation at further levels, with the share behind it: Figure 4 of Liang et al.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
experiments = results.experiments(having=results.table("gram"))
styles = plots.variant_styles(results.experiments())
columns = min(4, max(1, *(len(experiment.gram_levels) for experiment in experiments)))
figure, grid = plots.panels(2 * len(experiments), columns, width=2.55, height=1.85)
findings = []
for index, experiment in enumerate(experiments):
    levels = list(experiment.gram_levels[-columns:])
    for column, (top, bottom) in enumerate(grid[2 * index : 2 * index + 2].T):
        if column >= len(levels):
            top.set_visible(False)
            bottom.set_visible(False)
            continue
        rows = results.table("gram", experiment=experiment.experiment, level=levels[column])
        plots.step_bands(top, rows, "deviation", styles)
        plots.step_bands(bottom, rows, "share_deviating", styles, within=(0, 1))
        title = f"{experiment.title}\n{experiment.level_name} = {captions.level_text(experiment, levels[column])}"
        top.set(title=plots.literal(title), xlabel="", ylabel="" if column else "mean deviation")
        # One seed's outlier can make a band many times as tall as every mean.
        if (largest := rows.groupby(["variant", "step"]).deviation.mean().max()) > 0:
            top.set_ylim(-0.05 * largest, 1.6 * largest)
        plots.share_axis(bottom, "" if column else "examples that deviate", full=False)
    shares = results.table("gram", experiment=experiment.experiment).query("level in @levels").share_deviating
    if len(shares):
        findings.append(f"{experiment.title}: {captions.percentage(shares.mean())}.")

# %%
plots.save(
    figure,
    output,
    "The plain mean deviation, which the paper plots, above the share of examples that deviate at all. "
    f"When that share is small, the mean rests on a handful of examples. {captions.BANDS} "
    "The upper axes are scaled to the means, and cut off wider bands. "
    f"Averaged over these panels, that share is, on {' '.join(findings)}",
)
