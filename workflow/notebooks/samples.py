# ---
# jupyter:
#   deqlab:
#     title: Inputs
#     description: Test inputs at each level.
#     section: inputs
#     order: 60
#     needs: [samples]
# ---

# %% [markdown]
# Test inputs at every level.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results, select

# %% tags=["parameters"]
tables: str
output: str

# %%
results = Results(tables)
samples = results.table("samples")
experiments = results.experiments(having=samples)
lines = [
    (experiment, example)
    for experiment in experiments
    for example in sorted(set(select(samples, experiment=experiment.experiment).example))
]
figure, grid = plots.panels(len(lines), samples.groupby("experiment")["level"].nunique().max(), width=0.85, height=0.85)
for axes in grid.flat:
    axes.set_axis_off()
for line, (experiment, example) in zip(grid, lines, strict=True):
    for axes, row in zip(
        line, select(samples, experiment=experiment.experiment, example=example).itertuples(), strict=False
    ):
        plots.show_picture(axes, row)
        if example == 0:
            axes.set_title(
                plots.literal(captions.level_text(experiment, row.level)),
                fontweight="bold" if row.level in experiment.train_levels else "normal",
            )

# %%
blocks = "; ".join(f"{experiment.title}, by {experiment.level_name}" for experiment in experiments)
plots.save(figure, output, f"The first test images at each level, with the training levels in bold: {blocks}.")
