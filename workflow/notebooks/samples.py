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
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
samples = results.table("samples")
experiments = results.experiments(having=samples)
if len(experiments) > 1:
    samples = select(samples, example=0)
lines, columns = samples.example.nunique(), samples.groupby("experiment")["level"].nunique().max()
figure = plots.blank_figure(0.85 * columns, (0.85 * lines + 0.5) * len(experiments) - 0.35)
for part, experiment in zip(figure.subfigures(len(experiments), squeeze=False)[:, 0], experiments, strict=True):
    rows = select(samples, experiment=experiment.experiment).sort_values(["example", "level"])
    part.suptitle(plots.wrapped(f"{experiment.title}, by {experiment.level_name}", 60), size=10)
    grid = part.subplots(rows.example.nunique(), rows.level.nunique(), squeeze=False)
    for axes, row in zip(grid.flat, rows.itertuples(), strict=False):
        plots.show_picture(axes, row)
        if row.example == 0:
            weight = "bold" if row.level in experiment.train_levels else "normal"
            axes.set_title(plots.wrapped(captions.level_text(experiment, row.level), 10), weight=weight)

# %%
plots.save(figure, output, "The first test images at each level, with the training levels in bold.")
