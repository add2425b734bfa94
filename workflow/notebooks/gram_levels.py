# ---
# jupyter:
#   deqlab:
#     title: Deviation at further levels
#     description: Mean Gram deviations at further levels, with the share of examples that deviate.
#     section: diagnostics
#     order: 40
#     needs: [gram]
# ---

# %% [markdown]
# The plain mean deviation at further levels, with the share behind it: Figure 4 of Liang et al.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

lines, findings = [], []
for experiment in results.experiments(having=results.table("gram")):
    gram = results.table("gram", experiment=experiment.experiment)
    gram = gram[gram.level.isin(experiment.gram_levels[-4:])]
    levels = sorted(set(gram.level))
    lines += [[(experiment, level, column) for level in levels] for column in ("deviation", "share_deviating")]
    if levels:
        findings.append(f"{captions.percentage(gram.share_deviating.mean())} on {experiment.title}")
figure, cells = plots.panel_rows(lines, height=2)
for axes, (experiment, level, column) in cells:
    rows = select(results.table("gram"), experiment=experiment.experiment, level=level)
    place = captions.place_text(experiment, level)
    axes.set_title(plots.wrapped(f"{experiment.title}, {place}"))
    if column == "share_deviating":
        plots.step_bands(axes, rows, column, styles, within=(0, 1))
        plots.share_axis(axes, "examples that deviate", full=False)
        continue
    plots.step_bands(axes, rows, column, styles)
    axes.set_ylabel("mean deviation")
    # One seed's outlier can make a band many times as tall as every mean.
    largest = rows.groupby(["variant", "step"]).deviation.mean().max()
    if largest > 0:
        axes.set_ylim(-0.05 * largest, 1.6 * largest)

# %%
caption = (
    "The plain mean of the Gram deviations, and the share of examples that deviate at all. When that share is small, "
    f"the mean rests on a handful of examples. {captions.BANDS} The means' axes cut off wider bands."
)
if findings:
    caption += f" Averaged over these panels, that share is {captions.listing(findings)}."
plots.save(figure, output, caption)
