# ---
# jupyter:
#   deqlab:
#     title: Further shifts
#     description: The same models under each further shift.
#     section: shift
#     order: 20
#     needs: [shifts]
# ---

# %% [markdown]
# The same models under each further shift.

# %%
from deqlab.reporting import captions, plots
from deqlab.reporting.results import Results

# %% tags=["parameters"]
tables: str = ""  # the folder of the run's tables
output: str = ""  # the PNG to write

# %%
results = Results(tables)
styles = plots.variant_styles(results.experiments())

panels = []
for experiment in results.experiments():
    for shift, level_name in zip(experiment.shifts, experiment.shift_level_names, strict=True):
        for metric in (experiment.headline, *experiment.own_metrics):
            rows = results.table("shifts", experiment=experiment.experiment, shift=shift, metric=metric)
            if len(rows):
                panels.append((f"{experiment.title}, {captions.words(shift)}", level_name, metric, rows))
figure, cells = plots.panel_rows([panels])
for axes, (title, level_name, metric, rows) in cells:
    plots.metric_bands(axes, rows, "level", metric, styles)
    plots.level_ticks(axes, rows.level, rows.sort_values("level").domain.dropna().unique())
    axes.set(title=plots.wrapped(title), xlabel=plots.literal(level_name))

# %%
plots.save(figure, output, f"The same trained models on other test data. {captions.BANDS}")
