# ---
# jupyter:
#   deqlab:
#     title: One input, over the iterations
#     description: A model's state or answer as it iterates.
#     section: details
#     order: 30
#     needs: [states]
#     per_experiment: true
# ---

# %% [markdown]
# One test input at a few levels, and what a model has made of it after more and more iterations.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write
experiment: str = ""

# %%
results = Results(tables)
design, states = results.experiment(experiment), results.table("states", experiment=experiment)
lines, columns = states.level.nunique(), states.iteration.nunique()
figure = plots.blank_figure(0.9 * columns + 0.3, 0.9 * max(lines, 1))
if states.empty:
    figure.text(0.5, 0.5, "The model's training diverged.", ha="center")
    caption = "There is no model to picture."
else:
    grid = figure.subplots(lines, columns, squeeze=False)
    for line, (level, rows) in zip(grid, states.groupby("level"), strict=True):
        for axes, row in zip(line, rows.sort_values("iteration").itertuples(), strict=True):
            plots.show_picture(axes, row)
            if level == states.level.min():
                axes.set_title(f"after {row.iteration:,}" if row.iteration else "input")
        label = plots.literal(captions.level_text(design, level))
        line[0].text(-0.06, 0.5, label, ha="right", va="center", transform=line[0].transAxes)
    figure.supylabel(plots.literal(design.level_name), size="medium")
    model = captions.label_of(design, states.variant.iloc[0])
    caption = f"The first test input of each level, and the first seed of the model “{model}” after so many iterations."

# %%
plots.save(figure, output, caption)
